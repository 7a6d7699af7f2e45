"""What the readers of evaluation harnesses share."""
