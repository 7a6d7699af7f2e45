"""The index of every value that a write-up could quote, by name and by value."""
