"""Comparisons of two conditions: what was compared, its statistics, and what else differs between the arms."""
