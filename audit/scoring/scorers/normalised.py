"""The response is the gold answer when case and spacing are ignored."""

from audit.scoring.extraction import same_letters
from audit.scoring.matching import matching_scorer

NORMALISED = matching_scorer("normalised", same_letters, rank=20)
