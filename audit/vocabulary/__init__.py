"""Tokenization of labels, and the word lists that the heuristics use."""
