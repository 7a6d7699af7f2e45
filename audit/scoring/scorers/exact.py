"""The response is the gold answer, apart from space at either end."""

from audit.scoring.matching import matching_scorer

EXACT = matching_scorer("exact", lambda response, gold: response.strip() == gold.strip(), rank=10)
