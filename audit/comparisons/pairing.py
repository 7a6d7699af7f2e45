"""Matches the items of two runs: by a key that is unique, or by position where rows have no ids."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from audit.errors import AuditError
from audit.evidence import names
from audit.evidence.column import Column, Indexes
from audit.evidence.run import Run
from audit.spelling import counted


class UnpairableError(AuditError):
    """The items of two runs cannot be matched."""


class DisjointError(UnpairableError):
    """Two runs have no item in common."""


@dataclass(frozen=True, eq=False)
class Side:
    """Which item each row of a run belongs to. Items are numbered alike on both sides."""

    run: Run
    items: Indexes
    first_rows: Indexes
    """For each item, the table's first row of it, or -1 if this side lacks it."""


@dataclass(frozen=True, eq=False)
class Pairing:
    key: tuple[str, ...]
    """Empty if the items were paired by position."""
    baseline: Side
    treatment: Side

    @property
    def size(self) -> int:
        return len(self.baseline.first_rows)

    @property
    def shared(self) -> Indexes:
        return np.flatnonzero((self.baseline.first_rows >= 0) & (self.treatment.first_rows >= 0))

    @property
    def method(self) -> str:
        return f"paired by {', '.join(self.key)}" if self.key else "paired by position, as the rows have no ids"

    def only_in(self, side: Side) -> Indexes:
        other = self.treatment if side is self.baseline else self.baseline
        return np.flatnonzero((side.first_rows >= 0) & (other.first_rows < 0))

    def item_name(self, item: int) -> str:
        side = self.baseline if self.baseline.first_rows[item] >= 0 else self.treatment
        return side.run.table.item_name(side.first_rows[item], self.key) or f"item {item + 1}"

    def differing(self, field: str) -> Indexes | None:
        """The shared items for which the two sides store different values of a field. None if one lacks it."""
        ours, theirs = self.baseline.run.table.find(field), self.treatment.run.table.find(field)
        if not (ours and theirs) or ours.owners is not None or theirs.owners is not None:
            return None
        shared, (our_codes, their_codes) = self.shared, _common_codes(ours, theirs)
        unlike = our_codes[self.baseline.first_rows[shared]] != their_codes[self.treatment.first_rows[shared]]
        return np.compress(unlike, shared)


def pair(baseline: Run, treatment: Run, key: Sequence[str] = (), *, repeats_are_samples: bool = False) -> Pairing:
    """Raises UnpairableError if the key is not unique, or if position is all there is and cannot be trusted."""
    key = tuple(baseline.table.column(name).name for name in key) or _shared_key(baseline, treatment)
    if key:
        items = _by_key(baseline, treatment, key)
    else:
        _require_no_ids(baseline, treatment)
        items = _by_position(baseline), _by_position(treatment)
    size = max(int(found.max()) for found in items) + 1
    pairing = Pairing(key, _side(baseline, items[0], size), _side(treatment, items[1], size))
    if key:
        for side in (pairing.baseline, pairing.treatment):
            _require_unique(side, key, repeats_are_samples)
    else:
        _require_same_order(pairing)
    if not len(pairing.shared):
        examples = " and ".join(f"`{run.table.item_name(run.rows[0], key)}`" for run in (baseline, treatment))
        raise DisjointError(f"the two sides have no {', '.join(key)} in common: their first items are {examples}")
    return pairing


def _shared_key(baseline: Run, treatment: Run) -> tuple[str, ...]:
    """Both sides' keys together, as ids may repeat in one file only. A field that selects a side is no part of it."""
    runs = baseline, treatment
    selecting = {field for field, _ in set(baseline.where) ^ set(treatment.where)}
    fields = [name for run in runs for name in run.roles.key if all(other.table.find(name) for other in runs)]
    if not any(run.roles.key and run.roles.key[-1] in fields for run in runs):
        return ()
    return tuple(dict.fromkeys(baseline.table.column(name).name for name in fields if name not in selecting))


def _require_no_ids(baseline: Run, treatment: Run) -> None:
    if baseline.roles.key and treatment.roles.key:
        ours, theirs = (", ".join(run.roles.key) for run in (baseline, treatment))
        raise UnpairableError(f"one side names its items by {ours} and the other by {theirs}; give a shared --key")


def _common_codes(ours: Column, theirs: Column) -> tuple[Indexes, Indexes]:
    if ours is theirs or ours.levels == theirs.levels:
        return ours.codes, theirs.codes
    code_of = {level: code for code, level in enumerate(ours.levels)}
    recoded = np.array([code_of.setdefault(level, len(code_of)) for level in theirs.levels], np.intp)
    return ours.codes, recoded[theirs.codes]


def _by_key(baseline: Run, treatment: Run, key: Sequence[str]) -> tuple[Indexes, Indexes]:
    items = np.zeros(len(baseline.rows) + len(treatment.rows), np.intp)
    for name in key:
        columns = (run.table.grouped([name]).columns[0] for run in (baseline, treatment))
        ours, theirs = _common_codes(*columns)
        codes = np.concatenate([ours[baseline.rows], theirs[treatment.rows]])
        items = np.unique(items * (codes.max() + 1) + codes, return_inverse=True)[1]
    return items[: len(baseline.rows)], items[len(baseline.rows) :]


def _by_position(run: Run) -> Indexes:
    """Rows that are labelled with a seed or a sample number go through the same items once for each."""
    repeats = [name for name in run.roles.labels if names.leaf(name) in names.SAMPLES]
    codes = run.table.grouped(repeats).codes[run.rows]
    sizes = np.unique(codes, return_counts=True)[1]
    if sizes.min() != sizes.max():
        return np.arange(len(codes))
    items = np.empty(len(codes), np.intp)
    items[np.argsort(codes, kind="stable")] = np.tile(np.arange(sizes[0]), len(sizes))
    return items


def _side(run: Run, items: Indexes, size: int) -> Side:
    first_rows = np.full(size, -1, np.intp)
    present, positions = np.unique(items, return_index=True)
    first_rows[present] = run.rows[positions]
    return Side(run, items, first_rows)


def _repeated_rows(side: Side, fields: Sequence[str]) -> Indexes:
    """The rows that share their item, and their levels of these fields, with an earlier row."""
    grouping = side.run.table.grouped(fields)
    identities = side.items * len(grouping) + grouping.codes[side.run.rows]
    return np.delete(side.run.rows, np.unique(identities, return_index=True)[1])


def _require_unique(side: Side, key: Sequence[str], repeats_are_samples: bool) -> None:
    run, roles = side.run, side.run.roles
    if len(side.items) == np.count_nonzero(side.first_rows >= 0):
        return
    repeated = _repeated_rows(side, roles.samples)
    if not len(repeated):
        return

    def separating(fields: Sequence[str]) -> list[str]:
        return [name for name in fields if len(_repeated_rows(side, (*roles.samples, name))) < len(repeated)]

    if lacking := separating(roles.key):
        advice = f"use --key {','.join([*lacking, *key])}"
    elif conditions := separating(roles.conditions):
        advice = f"choose one {conditions[0]} with --where"
    elif repeats_are_samples:
        return
    else:
        others = separating(roles.labels)
        advice = f"add {others[0]} to --key, or fix it with --where" if others else "name a unique key with --key"
        advice += "; if the repeats are samples of one item, write the metric as mean(FIELD) or any(FIELD)"
    place, name = run.table.locate(repeated[0]), run.table.item_name(repeated[0], key)
    which = f"the first of {len(repeated)} repeats" if len(repeated) > 1 else "repeated"
    raise UnpairableError(f"{place}: {', '.join(key)} is not unique: `{name}` is {which}; {advice}")


def _require_same_order(pairing: Pairing) -> None:
    baseline, treatment = pairing.baseline, pairing.treatment
    if len(pairing.shared) != pairing.size:
        ours, theirs = (int(side.items.max()) + 1 for side in (baseline, treatment))
        raise UnpairableError(
            f"the rows have no ids, and {counted(ours, 'item')} cannot be paired by position with {theirs}"
        )
    selecting = {field for side in (baseline, treatment) for field, _ in side.run.where}
    for field in (*baseline.run.roles.groups, *filter(None, [baseline.run.roles.gold])):
        differing = pairing.differing(field) if field not in selecting else None
        if differing is not None and len(differing):
            place = treatment.run.table.locate(treatment.first_rows[differing[0]])
            raise UnpairableError(f"{place}: the rows have no ids, and their `{field}` shows that their order differs")
