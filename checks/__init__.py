"""The built-in checks, one a file. They are found through an entry point, as anybody else's are."""
