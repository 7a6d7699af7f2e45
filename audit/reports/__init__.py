"""Parses write-ups into documents, and documents into claims."""
