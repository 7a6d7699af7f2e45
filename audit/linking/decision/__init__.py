"""Decides what may be said of each claim, given its distribution over sources."""
