"""Pure functions on arrays and counts."""
