"""One file for each format. Each offers a `Reader`."""
