"""Links bound numbers to their declared sources. Nothing is inferred, so every release gives the same result."""

from collections.abc import Mapping, Sequence

import numpy as np

from audit.evidence.levels import LinkBasis, LinkEvidence
from audit.evidence.quantity import Quantity
from audit.evidence.statement import Source, Statement
from audit.evidence.stored import StoredValue
from audit.linking.bindings.reading import Binding, BrokenBinding
from audit.linking.decision.link import Link, LinkStatus
from audit.linking.index.names import NameTable
from audit.linking.index.row_sources import build_quantity_batch
from audit.linking.index.stored_sources import StoredSourceEnumerator
from audit.linking.index.values import ValueIndex


class BoundSources:
    def __init__(self, summaries: Mapping[StoredValue, Statement], bindings: Sequence[Binding | BrokenBinding]) -> None:
        valid = (binding for binding in bindings if isinstance(binding, Binding))
        self._sources = list(
            dict.fromkeys(source for binding in valid for source in (binding.source, binding.baseline) if source)
        )
        self._ids = {source: source_id for source_id, source in enumerate(self._sources)}
        stored = StoredSourceEnumerator(NameTable(), NameTable(), summaries)
        batches = [
            build_quantity_batch(source) if isinstance(source, Quantity) else stored.build_batch("", [source])
            for source in self._sources
        ]
        self.values = ValueIndex(batches, np.arange(len(batches)))

    def get_source(self, source: int) -> Source:
        return self._sources[source]

    def get_link(self, binding: Binding | BrokenBinding) -> Link:
        if isinstance(binding, BrokenBinding):
            return Link(LinkStatus.UNLINKED, "its binding cannot be followed")
        if binding.source is None:
            return Link(LinkStatus.UNLINKED, "a binding says that it quotes no evidence")
        baseline = self._ids[binding.baseline] if binding.baseline else None
        evidence = LinkEvidence(basis=LinkBasis.BINDING)
        return Link(LinkStatus.VERIFIED, "linked by a binding", self._ids[binding.source], baseline, evidence)
