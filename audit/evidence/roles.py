"""Works out what each field of a table is for, from its values and its name."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from audit.evidence import names
from audit.evidence.column import Column
from audit.evidence.table import ItemTable

_MAX_LEVELS = 200
_MAX_LABEL_LENGTH = 120
_NOT_ITEM_IDS = names.vocabulary(
    "model run experiment candidate token selected label chosen job request pred predicted prediction response output "
    "generated choice picked best argmax retrieved winner winning"
)
_PREDICTIONS = ("prediction", "pred", "predicted", "y_pred", "model_answer")
_AGGREGATE_METRICS = names.vocabulary("accuracy acc auc auroc perplexity ppl loss rate")
_MAX_ROWS_PER_KEY = 10

_MEASURED = names.STATISTICS | names.SUCCESS
_PARTS_OF_ITEMS = names.GROUPS | names.ID_WORDS | names.ITEM_NOUNS


@dataclass(frozen=True)
class Roles:
    """Rows are told apart by `conditions`, `key` and `samples` together, unless `unique` is false."""

    key: tuple[str, ...] = ()
    """What names an item; empty if the rows have no ids."""
    conditions: tuple[str, ...] = ()
    samples: tuple[str, ...] = ()
    """What tells several samples of one item apart."""
    unique: bool = False
    groups: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    """Every field that rows might be split by, conditions and groups included."""
    outcomes: tuple[str, ...] = ()
    """The likeliest first."""
    response: str | None = None
    gold: str | None = None
    aggregated: bool = False
    """Each row sums up many items, and `key` names the row."""
    scorer: str | None = None


def infer_roles(table: ItemTable) -> Roles:
    columns = list(table.columns.values())
    response, gold = _named(columns, names.RESPONSES, text_only=True), _named(columns, names.GOLD)
    if response and names.leaf(response) == "text" and not any(names.leaf(c.name) in names.INPUTS for c in columns):
        # Beside a prediction, and with no other input field, `text` is what was classified.
        response = _named(columns, _PREDICTIONS) or response
    if response is None and gold and names.leaf(gold) != "answer":
        response = _named(columns, ("answer",))
    flat = [c for c in columns if c.owners is None and c.kind not in ("nested", "empty")]
    index = next((column for column in flat if column.name == names.ROW_LABELS), None)
    flat = [
        column for column in flat if column.name not in (response, gold) and not (column is index and _counts(index))
    ]
    labels = [column for column in flat if _could_label(column, table.size)]
    identifier = _identifier(flat, table.size)
    counted = any(names.counts_items(column.name) and column.numeric for column in flat)
    # Beside a count of items, `file` or `task` names what was summed up.
    unnamed = identifier is None or (counted and _words(identifier)[-1] not in names.ID_WORDS and not _has_flags(flat))
    if unnamed and response is None and (summary := _summary_roles(table, flat, counted=counted)):
        return summary

    identifier = identifier or _row_labels(index, labels, table.size)
    parts = _distinguishing(table, identifier, flat, labels)
    samples = tuple(part.name for part in parts if names.leaf(part.name) in names.SAMPLES)
    key = tuple(part.name for part in parts if part.name not in samples and _is_part_of_item(part))
    conditions = tuple(part.name for part in parts if part.name not in samples + key)
    key = (*key, identifier.name) if identifier else ()
    taken = {*key, *conditions, *samples, gold}
    outcomes = _outcomes(columns, taken) or _bare_outcomes(flat, taken, table.size)
    labels = [column for column in labels if column is not identifier and column.name not in outcomes]
    return Roles(
        key=key,
        conditions=conditions,
        samples=samples,
        unique=bool(key) and len(table.grouped((*key, *conditions, *samples))) == table.size,
        groups=_groups(labels, (*conditions, *samples), table.size),
        labels=tuple(dict.fromkeys([*conditions, *(column.name for column in labels)])),
        outcomes=outcomes,
        response=response,
        gold=gold,
    )


def _words(column: Column) -> list[str]:
    return names.leaf(column.name).split("_")


def _named(columns: Iterable[Column], wanted: Sequence[str], *, text_only: bool = False) -> str | None:
    kinds = ("text", "mixed") if text_only else ("text", "mixed", "integer", "real")
    found = [c for c in columns if names.leaf(c.name) in wanted and c.kind in kinds]
    # `expected` inside a list of test cases is not the item's gold answer.
    found = [column for column in found if text_only or column.owners is None]
    best = min(found, key=lambda c: (wanted.index(names.leaf(c.name)), len(c.steps)), default=None)
    return best.name if best else None


def _is_short_text(column: Column) -> bool:
    return column.kind in ("text", "mixed") and max(map(len, map(str, column.values[:50]))) <= _MAX_LABEL_LENGTH


def _could_label(column: Column, size: int) -> bool:
    name = names.leaf(column.name)
    by_name = name in names.SAMPLES or name in names.CONDITIONS or names.is_axis(name)
    if not (_is_short_text(column) or (column.numeric and by_name) or column.kind == "integer"):
        return False
    most = min(_MAX_LEVELS, size // 2) if by_name or not column.numeric else min(8, size // 8)
    if column.has_more_levels_than(max(most, 2 if by_name else 0)) or len(column.levels) < 2:
        return False
    return by_name or not column.binary


def _identifier(columns: Sequence[Column], size: int) -> Column | None:
    def rank(column: Column) -> int:
        words = _words(column)
        if column.kind == "flag" or _NOT_ITEM_IDS.intersection(words):
            return 0
        if words[-1] in names.ID_WORDS:
            if "_".join(words) in names.SAMPLES:  # `sample_id` names the item only if nothing else does
                return 1
            return 2 if words[-1] in ("index", "idx") else 3
        named = words[0] in names.ITEM_NOUNS and words[1:] in ([], ["name"], ["key"], ["number"], ["no"])
        return 1 if named and size >= 8 and len(column.levels) >= 8 else 0

    found = [column for column in columns if rank(column) and (len(column.levels) > 1 or size == 1)]
    # pandas writes whole numbers as 1.0 once their column has had a gap.
    found = [column for column in found if column.kind != "real" or _counts(column)]
    return max(found, key=lambda column: (rank(column), len(column.levels)), default=None)


def _counts(column: Column) -> bool:
    """Whether it holds only whole numbers."""
    if column.numeric:
        return not (np.nan_to_num(column.numbers, posinf=0.5, neginf=0.5) % 1).any()
    return all(map(str.isdigit, column.levels))


def _row_labels(index: Column | None, labels: Sequence[Column], size: int) -> Column | None:
    """A data frame's index names the items, unless it merely runs on through several arms or samples."""
    stacked = any(names.leaf(column.name) in names.CONDITIONS | names.SAMPLES for column in labels)
    return None if index is None or (stacked and len(index.levels) == size) else index


def _is_part_of_item(column: Column) -> bool:
    last = _words(column)[-1]
    if names.leaf(column.name) in names.CONDITIONS:
        return False
    return last in _PARTS_OF_ITEMS


def _distinguishing(
    table: ItemTable, identifier: Column | None, flat: Sequence[Column], labels: Sequence[Column]
) -> list[Column]:
    """The fields that tell apart rows with one id. Without ids, those that are named as conditions."""

    def priority(column: Column) -> int:
        name = names.leaf(column.name)
        if name in names.CONDITIONS or _is_part_of_item(column):
            return int(name not in names.CONDITIONS)
        return 2 if name in names.SAMPLES or names.is_axis(name) else 3

    if identifier is None:
        return _refining(table, (), [column for column in labels if priority(column) == 0])
    others = [c for c in flat if c is not identifier and priority(c) < 3 and c.kind != "real" and c not in labels]
    candidates = sorted([*labels, *others], key=priority)
    parts = _refining(table, (identifier.name,), [c for c in candidates if priority(c) < 3])
    for column in candidates:
        if priority(column) == 3 and _is_crossed(table, (identifier.name, *(part.name for part in parts)), column):
            parts.append(column)
    return parts


def _refining(table: ItemTable, start: tuple[str, ...], candidates: Iterable[Column]) -> list[Column]:
    chosen: list[Column] = []
    for column in candidates:
        so_far = (*start, *(part.name for part in chosen))
        groups = len(table.grouped(so_far))
        if groups < table.size and len(table.grouped((*so_far, column.name))) > groups:
            chosen.append(column)
    return chosen


def _is_crossed(table: ItemTable, so_far: tuple[str, ...], column: Column) -> bool:
    """Whether nearly every item occurs under every level: the mark of a designed factor, which no outcome has."""
    groups = len(table.grouped(so_far))
    return groups < table.size and len(table.grouped((*so_far, column.name))) >= 0.9 * groups * len(column.levels)


def _has_flags(columns: Sequence[Column]) -> bool:
    return any(column.kind == "flag" for column in columns)


def _summary_roles(table: ItemTable, columns: Sequence[Column], *, counted: bool) -> Roles | None:
    """The roles in a table of summaries, or None if its rows look like items."""
    flags = any(c.kind != "real" and names.SUCCESS.intersection(_words(c)) and c.binary for c in columns)
    if not any(column.numeric for column in columns) or (flags and not counted and table.size >= 8):
        return None
    texts = [column for column in columns if _is_short_text(column)]
    named = names.CONDITIONS | names.GROUPS | {"name"}
    texts.sort(key=lambda column: (names.leaf(column.name) not in named, any("/" in level for level in column.levels)))
    axes = [column for column in columns if column.numeric and names.is_axis(column.name)]
    unmeasured = [c for c in columns if c.numeric and _MEASURED.isdisjoint(_words(c))]
    unmeasured = [column for column in unmeasured if not names.counts_items(column.name)]
    others = [c for c in unmeasured if c is columns[0] or (c.kind != "real" and len(c.levels) <= table.size // 2)]
    key = tuple(column.name for column in _refining(table, (), [*texts, *axes, *others]))
    key_count = len(table.grouped(key))
    if key_count < (0.5 if counted else 1) * table.size:
        if not _has_repeated_summaries(table, columns, key):
            return None
        # A number with the name of a measurement, such as `train_fraction`, is a label if it is crossed with the key.
        for column in columns:
            is_candidate = column.numeric and len(column.levels) > 1 and _AGGREGATE_METRICS.isdisjoint(_words(column))
            if is_candidate and _is_crossed(table, key, column):
                key = (*key, column.name)
    labels = [column.name for column in (*texts, *axes) if 1 < len(column.levels) < table.size]
    return Roles(key=key, unique=True, labels=tuple(dict.fromkeys([*key, *labels])), aggregated=True)


def _has_repeated_summaries(table: ItemTable, columns: Sequence[Column], key: Sequence[str]) -> bool:
    """Return whether rows that repeat `key` are summaries: repeated runs of a condition, or a training log."""
    is_keyed_by_run = any(
        names.leaf(name) in names.CONDITIONS | {"name", "step", "global_step", "epoch"} for name in key
    )
    has_aggregate_metric = any(
        column.kind == "real" and not column.binary and _AGGREGATE_METRICS.intersection(_words(column))
        for column in columns
    )
    return is_keyed_by_run and has_aggregate_metric and table.size <= _MAX_ROWS_PER_KEY * len(table.grouped(key))


def _groups(labels: Sequence[Column], taken: Sequence[str], size: int) -> tuple[str, ...]:
    """Fields that sort the items into kinds; those that can be clusters come first."""
    found = [c for c in labels if c.name not in taken and _words(c)[-1] in names.GROUPS and len(c.levels) < size]
    found = [column for column in found if not {"selected", "winning", "error", "failure"}.intersection(_words(column))]
    found.sort(key=lambda column: (_words(column)[-1] in names.STRATA, -len(column.levels)))
    return tuple(column.name for column in found)


def _bare_outcomes(columns: Sequence[Column], taken: set[str | None], size: int) -> tuple[str, ...]:
    """Fields of 0 and 1 whose names say nothing, as in a table with a column for each arm."""
    telling = names.CIRCUMSTANCE | names.GROUPS | names.SAMPLES | names.AXES | names.COUNTS | names.ID_WORDS
    found = [c for c in columns if len(c.steps) == 1 and c.name not in taken and size >= 8 and c.binary]
    found = [column for column in found if not telling.intersection(_words(column))]
    return tuple(column.name for column in found) if any({"0", "1"} <= {*c.levels} for c in found) else ()


def _outcomes(columns: Sequence[Column], taken: set[str | None]) -> tuple[str, ...]:
    ranked = []
    for column in columns:
        if column.name in taken or not column.numeric:
            continue
        words = set(names.split_words(column.name))
        success, circumstance = bool(words & names.SUCCESS), bool(words & names.CIRCUMSTANCE)
        if column.kind == "flag" or (
            (success or words & {"f", "bleu", "rouge"}) and not np.isnan(column.numbers).all()
        ):
            ranked.append((circumstance and not success, not column.binary, column.owners is not None, column.name))
    ranked.sort(key=lambda entry: entry[:3])
    return tuple(entry[3] for entry in ranked if not entry[0])
