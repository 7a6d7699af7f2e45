"""The provenance table and the module maps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from audit.weights.identity import Provenance
from audit.weights.names import layer_and_kind

_MOST_LAYERS = 512
"""A receipt is audited data, and a layer's number in it sets the width of the map."""


class ModuleMap(NamedTuple):
    """Which modules the adapters change, for the conditions that agree in that."""

    conditions: list[str]
    merged: bool
    stacks: dict[str, tuple[range, dict[str, set[int]]]]
    """For each stack of layers: its layers, and those in which each kind of module is changed."""
    outside: list[str]


def provenance_rows(conditions: Sequence[Provenance]) -> dict[Provenance, list[str]]:
    """Conditions that share their weights share a row."""
    sharing = defaultdict(list)
    for found in conditions:
        sharing[replace(found, condition="", path=Path())].append(found.condition)
    return sharing


def module_maps(conditions: Sequence[Provenance]) -> Iterator[ModuleMap]:
    sharing = defaultdict(list)
    for found in conditions:
        if found.established and found.established.modules:
            sharing[found.established.modules, found.established.merged].append(found.condition)
    for (modules, merged), named in sharing.items():
        kinds: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
        outside = []
        for module in sorted(modules):
            stack, layer, kind = layer_and_kind(module)
            if layer is None or layer >= _MOST_LAYERS:
                outside.append(module)
            else:
                kinds[stack][kind].add(layer)
        stacks = {stack: (range(max(map(max, rows.values())) + 1), rows) for stack, rows in kinds.items()}
        yield ModuleMap(named, merged, stacks, outside)
