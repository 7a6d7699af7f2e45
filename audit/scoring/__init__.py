"""Scoring stored responses again."""
