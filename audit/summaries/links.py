"""Describes the link between a stored summary value and the rows that do not reproduce it."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import numpy as np

from audit.evidence import names
from audit.evidence.evaluate import evaluate
from audit.evidence.experiment import Experiment
from audit.evidence.levels import LinkEvidence
from audit.evidence.quantity import Quantity
from audit.evidence.row_readings import list_filtered_readings
from audit.evidence.table import ItemTable, Where
from audit.summaries.alternatives import AggregationKey, compute_alternative_values, compute_other_field_values
from audit.summaries.meaning import NameMatch, Naming, compare_names, name_of
from audit.summaries.reading import Reading, Trial, decimals_of, precision, tolerance
from audit.summaries.scope import is_structural
from audit.vocabulary.tokenization import tokenize_label
from audit.vocabulary.word_lists import SETTING_TOKENS

_MAX_MISSING_ROW_SHARE = 0.1
_MAX_NEIGHBOR_COUNT = 8
"""The number of agreeing values of a series that an alternative aggregation must reproduce too."""
_MIN_IDENTIFYING_VALUE_COUNT = 3
_MAX_SEARCHES_PER_SERIES = 24
_MAX_ALTERNATIVE_TABLE_COUNT = 64
_HALF_PRECISION_ERROR = 1e-3


class SummaryLinkAssessor:
    """Builds the `LinkEvidence` of each disagreeing `Trial` in one experiment."""

    def __init__(self, experiment: Experiment, readings: Sequence[Reading]) -> None:
        self._experiment, self._readings = experiment, readings
        self._search_results: dict[int, list[bool]] = defaultdict(list)

    def is_plausible(self, trial: Trial, reading: Reading) -> bool:
        """Return whether the labels, sizes and neighbors of the stored value select the rows of `trial.scope`."""
        scope, stored, meaning = trial.scope, trial.stored, reading.meaning
        roles = scope.rows.roles
        if (
            not trial.alone
            or not (reading.established or (scope.own and reading.disagreeing == 1))
            or scope.named_apart
            or not (roles.key or any(scope.rows.table.column(name).kind != "real" for name in roles.outcomes))
        ):
            return False
        stored_counts = (stored.number,) if meaning.counts else stored.counts
        row_count = trial.value.number if meaning.counts else len(scope.rows.table.rows(scope.where))
        # Far fewer rows than the summary counts are a retained sample, not a loss.
        is_complete = not stored_counts or any(
            abs(row_count - count) <= max(1, _MAX_MISSING_ROW_SHARE * count) for count in stored_counts
        )
        if reading.established and stored.location.path == scope.rows.table.location.path:
            return is_complete or _has_only_structural_keys(trial)
        if reading.established:
            is_paired = scope.paired and _has_peers(trial, reading)
            return is_complete and (scope.own or is_paired or self._count_table_agreement(trial) > 0)
        # Without a series, the names alone must identify the field and the rows.
        is_named = meaning.naming is Naming.EXACT and (meaning.counts or meaning.measure.field in roles.outcomes)
        is_whole_run = meaning.counts or all(name in dict(scope.where) for name in roles.conditions)
        return is_named and is_whole_run and is_complete and _has_only_structural_keys(trial)

    def assess_link(self, trial: Trial, reading: Reading) -> LinkEvidence:
        """Return the evidence for a link for which `is_plausible` holds."""
        meaning, scope = reading.meaning, trial.scope
        name = name_of((*scope.shape, *trial.stored.keys[len(scope.shape) :]))
        name_match = compare_names(name, meaning, scope.rows)
        if _is_setting(trial, reading) or _has_coincidental_filter(trial):
            return LinkEvidence()
        if not (name_match.is_exact or _is_field_identified(trial, reading, name_match)):
            return LinkEvidence()
        record_trials = self._trials_by_scope[trial.stored.location.path, scope.rows.table, scope.where]
        disagreeing_tables = {other.scope.rows.table for other in reading.trials if not other.agrees}
        is_systematic = len(disagreeing_tables) > 1
        # A real-valued metric such as F1 or BLEU is often not the mean of its per-item values.
        is_reducer_known = (
            meaning.counts
            or scope.rows.table.column(meaning.measure.field).binary
            or name_match.names_reducer
            or (reading.established and not is_systematic)
        )
        if not is_reducer_known:
            return LinkEvidence()
        # Where rows are missing, the values beside the count are consequences of that and need no other explanation.
        is_consequence = not meaning.counts and any(
            other_reading.meaning.counts
            and not other.agrees
            and self.is_plausible(other, other_reading)
            and self.assess_link(other, other_reading).is_probable
            for other, other_reading in record_trials
        )
        has_alternative = not is_consequence and (
            _is_rounding_error(trial, reading)
            or _has_other_denominator(trial, reading)
            or (meaning.counts and _is_requested_count(trial, record_trials))
            or self._matches_other_table(trial, reading)
            or self._matches_other_aggregation(trial, reading, vary_field=not name_match.is_exact)
        )
        if has_alternative:
            return LinkEvidence(has_alternative=True)
        has_agreeing_neighbor = reading.established or any(other.agrees for other, _ in record_trials)
        # A deleted row changes the count and every mean, so that no neighbor is left to agree.
        is_row_loss = meaning.counts and any(_has_stored_denominator(other) for other, _ in record_trials)
        return LinkEvidence(
            is_probable=True,
            labels_accounted_for=name_match.is_exact,
            neighbors_agree=(has_agreeing_neighbor or is_row_loss) and not is_systematic,
            is_last_digit_error=_is_last_digit_error(trial, reading),
        )

    @cached_property
    def _trials_by_scope(self) -> dict[tuple[Path, ItemTable, Where], list[tuple[Trial, Reading]]]:
        trials = defaultdict(list)
        for reading in self._readings:
            for trial in reading.trials if reading.holds or reading.meaning.naming is Naming.EXACT else ():
                trials[trial.stored.location.path, trial.scope.rows.table, trial.scope.where].append((trial, reading))
        return trials

    @cached_property
    def _agreement_counts(self) -> Counter[tuple[Path, ItemTable]]:
        counts: Counter[tuple[Path, ItemTable]] = Counter()
        for reading in self._readings:
            for trial in reading.trials if reading.holds and not reading.meaning.counts else ():
                if weight := trial.informative - (not trial.agrees):
                    counts[trial.stored.location.path, trial.scope.rows.table] += weight
        return counts

    def _count_table_agreement(self, trial: Trial) -> int:
        """Return the informative values of the summary file that the table reproduces, minus those it does not."""
        return self._agreement_counts[trial.stored.location.path, trial.scope.rows.table]

    def _matches_other_table(self, trial: Trial, reading: Reading) -> bool:
        """Return whether another table gives the stored value, where no label of the value names its table."""
        if trial.scope.own or trial.scope.paired or self._count_table_agreement(trial) > _MAX_NEIGHBOR_COUNT:
            return False
        quantity = reading.quantity(trial)
        tables = [
            rows.table
            for file in self._experiment.files
            for rows in file.item_tables
            if rows.table is not quantity.table and _have_same_fields(rows.table, quantity.table, trial, reading)
        ]
        return any(
            _is_reproduced(trial, reading, evaluate(replace(quantity, table=table)).number)
            for table in tables[:_MAX_ALTERNATIVE_TABLE_COUNT]
        )

    def _matches_other_aggregation(self, trial: Trial, reading: Reading, *, vary_field: bool) -> bool:
        """Return whether one other aggregation gives the stored value and the agreeing values of its series."""
        results = self._search_results[id(reading)]
        if len(results) >= _MAX_SEARCHES_PER_SERIES:
            return all(results)
        results.append(_search_aggregations(trial, reading, vary_field=vary_field))
        return results[-1]


def find_filtered_quantity(trial: Trial, reading: Reading) -> Quantity | None:
    """Return the quantity without failed or abstaining rows, if it gives the stored value and its neighbors."""
    neighbors = [other for other in reading.trials if other.informative and other.scope.rows is trial.scope.rows]
    for filtered in list_filtered_readings(reading.quantity(trial)):
        if all(
            _is_reproduced(other, reading, evaluate(replace(filtered, where=where)).number)
            for other in (trial, *neighbors[:_MAX_NEIGHBOR_COUNT])
            for where in [(*other.scope.where, filtered.where[-1])]
        ):
            return filtered
    return None


def _search_aggregations(trial: Trial, reading: Reading, *, vary_field: bool) -> bool:
    keys = {key for key, is_reproduced in _test_aggregations(trial, reading, vary_field).items() if is_reproduced}
    neighbors = [other for other in reading.trials if other.informative]
    neighbors.sort(key=lambda other: other.scope.rows is not trial.scope.rows)
    for neighbor in neighbors[:_MAX_NEIGHBOR_COUNT]:
        if not keys:
            break
        results = _test_aggregations(neighbor, reading, vary_field)
        # A filter on a level or column that the neighbor's table lacks keeps all of its rows, or none.
        keys = {key for key in keys if results.get(key, key[0] != "equal")}
    return bool(keys)


def _test_aggregations(trial: Trial, reading: Reading, vary_field: bool) -> dict[AggregationKey, bool]:
    quantity = reading.quantity(trial)
    alternatives = compute_alternative_values(quantity, trial.scope.rows, trial.stored.counts)
    if vary_field:
        alternatives |= compute_other_field_values(quantity)
    return {key: _is_reproduced(trial, reading, number) for key, number in alternatives.items()}


def _get_decimal_count(trial: Trial, reading: Reading) -> int:
    """Return the precision of the series in the file of `trial`, as JSON drops trailing zeros."""
    path = trial.stored.location.path
    return precision([other.stored.number for other in reading.trials if other.stored.location.path == path])


def _is_reproduced(trial: Trial, reading: Reading, number: float) -> bool:
    stored_number = trial.stored.number
    error = abs(number * reading.scale - stored_number)
    # The first test is the looser one, and spares most calls of `_get_decimal_count`.
    return error <= tolerance(stored_number, decimals_of(stored_number)) and error <= tolerance(
        stored_number, _get_decimal_count(trial, reading)
    )


def _have_same_fields(left: ItemTable, right: ItemTable, trial: Trial, reading: Reading) -> bool:
    fields = filter(None, [reading.meaning.measure.field, reading.meaning.per, *dict(trial.scope.where)])
    return all(name in left.columns and left.columns[name].kind == right.column(name).kind for name in fields)


def _has_only_structural_keys(trial: Trial) -> bool:
    scope, keys = trial.scope, trial.stored.keys
    outer_keys = scope.shape[: len(keys) - len(name_of(keys))]
    return not scope.unexplained and all(is_structural(key, scope.rows) for key in outer_keys)


def _has_peers(trial: Trial, reading: Reading) -> bool:
    """Return whether two other values in files of the same name agree with tables of their own."""
    name = trial.stored.location.path.name
    peers = (other for other in reading.trials if other.informative and other.stored.location.path.name == name)
    return len({other.scope.rows.table for other in peers}) >= 2


def _is_field_identified(trial: Trial, reading: Reading, name_match: NameMatch) -> bool:
    """Return whether the other values of the series identify the field, where the name does not."""
    # Integers agree by coincidence.
    numbers = {other.stored.number for other in reading.trials if other.informative}
    non_integer_count = sum(not float(number).is_integer() for number in numbers)
    if not name_match.has_unmatched_tokens:
        return non_integer_count > 0
    # A name such as `pass^2` may combine the samples of an item in a way that no `Meaning` expresses.
    rows = trial.scope.rows
    has_several_samples = rows.roles.samples or rows.table.column(reading.meaning.measure.field).owners is not None
    return reading.disagreeing == 1 and non_integer_count >= _MIN_IDENTIFYING_VALUE_COUNT and not has_several_samples


def _has_coincidental_filter(trial: Trial) -> bool:
    """Return whether a numeric label selects rows by a field of another name, as `records=3` does by `budget=3`."""
    for field, level in trial.scope.where:
        label_names = [name for name, other_level in trial.stored.labels if other_level == level]
        is_named = any(set(tokenize_label(name)) & set(tokenize_label(field)) or name == field for name in label_names)
        if level.isdigit() and label_names and not is_named:
            return True
    return False


def _is_setting(trial: Trial, reading: Reading) -> bool:
    """Return whether the value is configuration: a list element, a key under `config`, or a limit that holds."""
    stored, meaning = trial.stored, reading.meaning
    is_list_element = bool(stored.location.pointer) and isinstance(stored.location.pointer[-1], int)
    if is_list_element or any(SETTING_TOKENS.intersection(tokenize_label(key)) for key in stored.keys[:-1]):
        return True
    if meaning.reducer in ("max", "min"):
        return (stored.number > trial.value.number) == (meaning.reducer == "max")
    is_label = meaning.measure.field in trial.scope.rows.roles.labels and names.is_axis(meaning.measure.field)
    return is_label and meaning.reducer == "sum"


def _is_rounding_error(trial: Trial, reading: Reading) -> bool:
    """Return whether the value was truncated, or aggregated before the rows were rounded."""
    if reading.meaning.counts:
        return False
    stored_number, expected = trial.stored.number, trial.value.number * reading.scale
    if 0 < expected - stored_number < 10.0 ** -_get_decimal_count(trial, reading) * (1 - 1e-6):
        return True
    column = trial.scope.rows.table.column(reading.meaning.measure.field)
    if column.kind != "real" or column.binary:
        return False
    numbers = column.numbers[np.isfinite(column.numbers)]
    row_decimals = next((count for count in range(1, 7) if (numbers.round(count) == numbers).all()), None)
    # A few distinct values, such as 0, 0.5 and 1, are exact.
    row_error = 0.5 * 10.0**-row_decimals if row_decimals and len(np.unique(numbers)) > 5 else 0
    row_error *= (trial.value.n or 1) if reading.meaning.reducer == "sum" else reading.scale
    return abs(stored_number - expected) <= max(row_error, _HALF_PRECISION_ERROR * abs(expected))


def _find_denominator(trial: Trial, scale: int, max_denominator: int) -> int | None:
    """Return the reduced denominator of the stored rate, if it has too many digits to match one by coincidence."""
    number = trial.stored.number / scale
    decimal_count = decimals_of(trial.stored.number) + 2 * (scale == 100)
    if decimal_count < 2 * math.log10(max_denominator) + 1:
        return None
    fraction = Fraction(number).limit_denominator(max_denominator)
    return fraction.denominator if abs(fraction - number) <= max(0.5 * 10.0**-decimal_count, 1e-12) else None


def _has_other_denominator(trial: Trial, reading: Reading) -> bool:
    """Return whether the stored rate is a fraction of a subset of the rows, whatever filter selected that subset."""
    row_count = trial.value.n
    if not trial.value.binary or not row_count:
        return False
    denominator = _find_denominator(trial, reading.scale, row_count)
    return denominator is not None and all(count % denominator for count in (row_count, *trial.stored.counts))


def _has_stored_denominator(trial: Trial) -> bool:
    """Return whether the stored rate is a whole number of successes out of a count that is stored beside it."""
    number = trial.stored.number
    error = tolerance(number, precision([number]))
    return trial.value.binary and any(
        abs(number - round(number / scale * count) / count * scale) <= error
        for count in trial.stored.counts
        for scale in (1, 100)
    )


def _is_requested_count(trial: Trial, record_trials: list[tuple[Trial, Reading]]) -> bool:
    """Return whether the count is a round number above the rows, while the rows give every mean beside it."""
    count = int(trial.stored.number)
    is_round = count % 10 == 0 or count.bit_count() == 1
    aggregates = [(other, reading.meaning) for other, reading in record_trials if not reading.meaning.counts]
    # A macro mean can survive the loss of a row, so it does not show that the rows are complete.
    are_means_reproduced = all(other.agrees for other, _ in aggregates) and any(
        other.informative and meaning.reducer == "mean" and not meaning.per for other, meaning in aggregates
    )
    return is_round and count > trial.value.number and are_means_reproduced


def _is_last_digit_error(trial: Trial, reading: Reading) -> bool:
    error = abs(trial.stored.number - trial.value.number * reading.scale)
    return error * 10.0 ** _get_decimal_count(trial, reading) < 1.51
