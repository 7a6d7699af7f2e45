"""What changed in the audited repository, and when."""
