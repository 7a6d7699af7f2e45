"""Assembles all features of a batch of candidates."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from audit.linking.blocking import SCORE_PER_TOKEN
from audit.linking.candidates import CandidateBatch
from audit.linking.features.context import ContextFeatureExtractor
from audit.linking.features.kinds import KindFeatureExtractor
from audit.linking.features.labels import LabelFeatureExtractor
from audit.linking.features.locations import LocationFeatureExtractor
from audit.linking.features.pair_tokens import PairTokens
from audit.linking.problem import LinkingProblem


class FeatureBatch(NamedTuple):
    of_pairs: dict[str, NDArray[Any]]
    of_claims: dict[str, NDArray[Any]]


class FeatureExtractor:
    def __init__(self, problem: LinkingProblem) -> None:
        self._index = problem.index
        self._labels, self._kinds = LabelFeatureExtractor(problem), KindFeatureExtractor(problem)
        self._locations = LocationFeatureExtractor(problem)

    def extract(self, batch: CandidateBatch, context: ContextFeatureExtractor) -> FeatureBatch:
        entries = PairTokens(batch, self._index)
        token_features, in_close, in_distant = context.compare_tokens(batch, entries)
        scores = batch.scores.get_scores(batch.owners, batch.sources) / SCORE_PER_TOKEN
        best_scores = np.maximum.reduceat(np.where(batch.is_value_independent, scores, -np.inf), batch.starts)
        gaps = best_scores.take(batch.owners) - scores
        of_pairs = {
            "blocking score below best rival": np.log2(1 + gaps.clip(0)),
            **dict(self._labels.extract_pair_features(batch, entries, in_close, in_distant)),
            **token_features,
            **dict(context.extract_pair_features(batch)),
            **dict(self._kinds.extract_pair_features(batch)),
            **dict(self._locations.extract_pair_features(batch)),
        }
        of_claims = {
            "best blocking score": best_scores.clip(-4, 12) / 4,
            "rivals near the best score": np.log2(np.bincount(batch.owners, batch.is_value_independent & (gaps < 0.5)))
            / 2,
            **dict(self._labels.extract_claim_features(batch.claims)),
            **dict(context.extract_claim_features(batch)),
            **dict(self._kinds.extract_claim_features(batch.claims)),
        }
        return FeatureBatch(of_pairs, of_claims)
