"""The model of what an experiment stored."""
