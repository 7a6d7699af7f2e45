"""Correction notes: what to say about each finding, and which numbers may be mended."""
