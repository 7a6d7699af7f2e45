"""What a change did to the experiments of a repository."""
