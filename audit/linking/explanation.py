"""Explains why the most probable source of each claim outranks the runner-up."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from audit.linking.features.context import ContextFeatureExtractor
from audit.linking.linker import IterativeLinker

_MAX_FEATURES = 4
_MIN_CONTRIBUTION = 0.1


def explain_rankings(linker: IterativeLinker) -> Iterator[tuple[int, dict[str, float]]]:
    """Yield each claim with the features that add most to the log odds of its first candidate over its second."""
    claims_by_round: dict[int, list[int]] = defaultdict(list)
    for claim, distribution in linker.distributions.items():
        claims_by_round[distribution.round_index] += [claim] * (len(distribution.sources) > 1)
    for round_index, round_claims in claims_by_round.items():
        state = linker.states[round_index]
        context = ContextFeatureExtractor(state)
        for claims in linker.split_batches(np.array(round_claims, np.intp)):
            batch = linker.generator.generate(claims, state)
            features, keys = linker.extractor.extract(batch, context), batch.owners << 32 | batch.sources
            for owner, claim in enumerate(claims.tolist()):
                winner, rival = keys.searchsorted(owner << 32 | linker.distributions[claim].sources[:2]).tolist()
                contributions = linker.model.attribute_difference(features, batch.owners, winner, rival)
                largest = sorted(contributions.items(), key=lambda item: -item[1])[:_MAX_FEATURES]
                yield claim, {name: round(value, 2) for name, value in largest if value >= _MIN_CONTRIBUTION}
