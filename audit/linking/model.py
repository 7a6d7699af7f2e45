"""The link model: a network with one hidden layer that scores each candidate against "no stored source".

Features and weights are fixed-point integers held in float32. Every sum is then exact, so the scores do not depend
on the processor or on the number of threads. `benchmarks/fit_linker.py` fits the weights.
"""

import json
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from audit.evidence.column import Floats, Indexes
from audit.linking.arrays import Floats32
from audit.linking.features.extractor import FeatureBatch

FEATURE_SCALE, WEIGHT_SCALE = 16, 128
_HIDDEN_DIVISOR = 64
_MAX_FEATURE = 8
_ATTRIBUTION_STEPS = 16


def quantize_features(features: Mapping[str, NDArray[Any]], names: Iterable[str]) -> Floats32:
    """Return a matrix with one row for each of `names`."""
    matrix = np.array([features[name] for name in names], np.float32)
    matrix *= FEATURE_SCALE
    return np.rint(matrix, out=matrix).clip(-_MAX_FEATURE * FEATURE_SCALE, _MAX_FEATURE * FEATURE_SCALE, out=matrix)


class LinkModel:
    def __init__(self, weights: Mapping[str, Any]) -> None:
        """Each feature, and the bias, has one weight for each hidden unit, then one for the linear output."""
        self.pair_features, self.claim_features = list(weights["pair"]), list(weights["claim"])
        self._pair_weights = np.array(list(weights["pair"].values()), np.float32)
        self._claim_weights = np.array(list(weights["claim"].values()), np.float32)
        self._bias = FEATURE_SCALE * np.array(weights["bias"], np.float32)
        self._output_weights = np.array(weights["output"], np.float32)

    def compute_logits(self, features: FeatureBatch, owners: Indexes) -> Floats:
        """Return the log odds of each pair against the hypothesis that its claim quotes no stored source."""
        activations = self._compute_activations(features, owners)
        hidden = np.floor(np.maximum(activations[:, :-1], 0) * np.float32(1 / _HIDDEN_DIVISOR))
        output = (hidden @ self._output_weights).astype(np.float64) * (_HIDDEN_DIVISOR / WEIGHT_SCALE)
        return np.asarray((output + activations[:, -1]) / (FEATURE_SCALE * WEIGHT_SCALE))

    def attribute_difference(
        self, features: FeatureBatch, owners: Indexes, winner: int, rival: int
    ) -> dict[str, float]:
        """Split the difference between two logits of one claim among the features, by integrated gradients."""
        pairs = np.array([rival, winner])
        selected = FeatureBatch({name: values[pairs] for name, values in features.of_pairs.items()}, features.of_claims)
        start, end = self._compute_activations(selected, owners[pairs])[:, :-1]
        steps = (np.arange(_ATTRIBUTION_STEPS)[:, None] + 0.5) / _ATTRIBUTION_STEPS
        active_shares = (start + steps * (end - start) > 0).mean(axis=0)
        gradients = self._pair_weights @ np.append(active_shares * self._output_weights / WEIGHT_SCALE, 1)
        differences = np.diff(quantize_features(selected.of_pairs, self.pair_features)).ravel()
        contributions = gradients * differences / (FEATURE_SCALE * WEIGHT_SCALE)
        return dict(zip(self.pair_features, contributions.tolist(), strict=True))

    def _compute_activations(self, features: FeatureBatch, owners: Indexes) -> Floats32:
        of_claims = quantize_features(features.of_claims, self.claim_features).T @ self._claim_weights + self._bias
        activations: Floats32 = quantize_features(features.of_pairs, self.pair_features).T @ self._pair_weights
        activations += of_claims.take(owners, 0)
        return activations


@cache
def load_link_model() -> LinkModel:
    return LinkModel(json.loads(files(__package__).joinpath("link_model.json").read_bytes()))
