"""One file for each format of write-up. Each turns text into a Document."""
