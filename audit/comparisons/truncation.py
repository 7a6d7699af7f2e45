"""Which responses were cut off by the token cap."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from audit.evidence import names
from audit.evidence.column import Column
from audit.evidence.location import Location
from audit.evidence.run import Run
from audit.evidence.samples import locate, rows_of

Flags = NDArray[np.bool_]

_FLAGS = names.vocabulary(
    "truncated is_truncated was_truncated hit_cap hit_limit hit_max_tokens hit_token_cap cap_contact cap_hit capped "
    "answer_limit length_limit hit_length hit_length_limit max_tokens_reached length_capped cut_off"
)
_REASONS = names.vocabulary("finish_reason stop_reason done_reason")
_AT_CAP = names.vocabulary("length max_tokens max_new_tokens max_length model_length max_output_tokens")
_LENGTHS = names.vocabulary(
    "completion_tokens n_completion_tokens output_tokens n_output_tokens num_output_tokens gen_tokens "
    "generated_tokens n_generated_tokens new_tokens n_sampled_tokens response_tokens n_tokens num_tokens"
)


@dataclass(frozen=True, eq=False)
class Cut:
    """How many of a run's `n` responses hit the cap, and how many of those are not known to have succeeded."""

    run: Run
    name: str
    n: int
    hit: int
    failed: int
    first: Location


def truncation(run: Run) -> tuple[Column, Flags] | None:
    """The field that tells, and for each of its values whether that response hit the cap. None if nothing tells."""
    columns = sorted(run.table.columns.values(), key=lambda column: len(column.steps))
    for column in columns:
        if names.leaf(column.name) in _FLAGS and column.binary:
            return column, column.numbers == 1
    for column in columns:
        if names.leaf(column.name) in _REASONS and column.kind == "text":
            return column, np.array([level.lower() in _AT_CAP for level in column.levels])[column.codes]
    cap = run.setting("max_tokens")
    for column in columns if cap and type(cap.value) is int else ():
        # Lengths beyond the cap show that the field counts something else, such as several turns.
        if (
            cap
            and names.leaf(column.name) in _LENGTHS
            and column.numeric
            and not (column.numbers > cap.value + 1).any()
        ):
            return column, column.numbers >= cap.value
    return None


def truncated_rows(run: Run) -> Flags | None:
    """For each of the run's rows, whether any of its responses hit the cap."""
    found = truncation(run)
    if found is None:
        return None
    column, flags = found
    return np.isin(run.rows, rows_of(column)[flags])


def cuts_by_cohort(runs: Mapping[Run, str]) -> list[list[Cut]]:
    """The runs that say where they hit the cap, with those on the same items together."""
    cohorts: dict[object, list[Cut]] = {}
    for run, name in runs.items():
        if found := truncation(run):
            ids = run.table.column(run.roles.key[-1]) if run.roles.key else None
            items = frozenset(ids.values[row] for row in run.rows.tolist()) if ids else len(run.rows)
            cohorts.setdefault((found[0].name, items), []).append(_cut(run, name, *found))
    return [[cut for cut in cuts if cut.n] for cuts in cohorts.values()]


def _cut(run: Run, name: str, column: Column, flags: Flags) -> Cut:
    owners = rows_of(column)
    own = np.isin(owners, run.rows)
    hit = failed = own & flags
    for outcome in map(run.table.column, run.outcomes[:1]):
        if outcome.owners is None:
            failed = hit & ~(outcome.numbers[owners] > 0)
        elif np.array_equal(outcome.owners, owners):
            failed = hit & ~(outcome.numbers > 0)
    first = locate(run.table, column, int((hit if hit.any() else own).argmax()))
    return Cut(run, name, int(own.sum()), int(hit.sum()), int(failed.sum()), first)
