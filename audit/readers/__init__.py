"""Bytes in, evidence out."""
