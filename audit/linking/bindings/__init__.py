"""Bindings: the author's declaration of what a number quotes, in the manifest or in a comment."""
