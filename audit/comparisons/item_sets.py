"""Decides whether the arms of a comparison cover different items by design."""

import re
from collections.abc import Sequence

from audit.comparisons.comparison import Comparison
from audit.comparisons.identity import sounds_like_base
from audit.comparisons.pairing import DisjointError, Pairing
from audit.evidence import names
from audit.evidence.run import Run
from audit.evidence.stored import ResultFile, StoredValue

_ITEM_SET_TOKENS = names.GROUPS | names.vocabulary(
    "set slice population cohort train test dev val validation holdout heldout iid ood seen unseen easy medium hard"
)
_CONDITIONAL_TOKENS = names.vocabulary("among given conditional conditioned when if precision recall")
_CONTENT_FIELDS = ("question", "prompt", "input", "problem")
_MIN_DISTINCT_SIZE_COUNT = 3


def is_item_difference_expected(comparison: Comparison, files: Sequence[ResultFile], runs: Sequence[Run]) -> bool:
    """Return whether different items in a write-up's `comparison` are disclosed, intended, or only different ids."""
    is_counts_only = not isinstance(comparison.pairing, Pairing | DisjointError)
    return (
        (is_counts_only and not comparison.claims)
        or _are_sizes_stated(comparison)
        or _are_subgroups(comparison)
        or not _CONDITIONAL_TOKENS.isdisjoint(names.split_words(comparison.treatment.metric))
        or _have_same_contents(comparison)
        or _is_size_data_dependent(comparison, files, runs)
    )


def _are_sizes_stated(comparison: Comparison) -> bool:
    sizes = {arm.value.n for arm in (comparison.baseline, comparison.treatment)}
    text = " ".join(f"{assertion.sentence} {assertion.context}" for assertion in comparison.assertions)
    integers = re.findall(r"(?<![\d.])\d+(?![\d%]|\.\d)", re.sub(r"(?<=\d)(?:,|\{,\})(?=\d{3})", "", text))
    return len(sizes) == 2 and {str(size) for size in sizes} <= set(integers)


def _are_subgroups(comparison: Comparison) -> bool:
    """Return whether the arms are named as sets of items, or partition the items of one table."""
    baseline, treatment = comparison.baseline, comparison.treatment
    baseline_tokens, treatment_tokens = (set(names.split_words(arm.name)) for arm in (baseline, treatment))
    label_fields = {names.leaf(field) for field, _ in set(baseline.labels) ^ set(treatment.labels)}
    if baseline.run and treatment.run and baseline.run.table is treatment.run.table:
        is_selected_by_condition = not label_fields.isdisjoint(names.CONDITIONS)
        if isinstance(comparison.pairing, DisjointError) and not is_selected_by_condition:
            return True
    if isinstance(pairing := comparison.pairing, Pairing) and 2 * len(pairing.shared) < pairing.size:
        # One model on a small and a large set of items is a description of it, not a comparison of conditions.
        has_other_weights = any(difference.aspect == "weights" for difference in comparison.differences)
        if not has_other_weights and sounds_like_base(baseline.name) == sounds_like_base(treatment.name):
            return True
    is_named_as_sets = "set" in baseline_tokens & treatment_tokens
    return is_named_as_sets or not _ITEM_SET_TOKENS.isdisjoint((baseline_tokens ^ treatment_tokens) | label_fields)


def _have_same_contents(comparison: Comparison) -> bool:
    """Return whether both runs have the same inputs or gold answers in the same order, whatever their ids."""
    baseline, treatment = comparison.baseline.run, comparison.treatment.run
    if not (baseline and treatment) or len(baseline.rows) != len(treatment.rows):
        return False
    if isinstance(comparison.pairing, Pairing) and len(comparison.pairing.shared) == comparison.pairing.size:
        return False
    for field in filter(None, (*_CONTENT_FIELDS, baseline.roles.gold)):
        left, right = baseline.table.find(field), treatment.table.find(field)
        if left and right and left.owners is None and right.owners is None and len(left.levels) > 1:
            return [left.values[row] for row in baseline.rows] == [right.values[row] for row in treatment.rows]
    return False


def _is_size_data_dependent(comparison: Comparison, files: Sequence[ResultFile], runs: Sequence[Run]) -> bool:
    """Return whether most conditions have a denominator of their own, as a rate over the affected items has."""
    arm = comparison.treatment
    sizes: list[object]
    if isinstance(source := arm.source, StoredValue):
        siblings = (file for file in files if file.path.name == arm.path.name or file.path.parent == arm.path.parent)
        sizes = [
            value.counts
            for file in siblings
            for value in file.values
            if value.counts and value.keys[-1] == source.keys[-1] and len(value.keys) == len(source.keys)
        ]
    else:
        sizes = [
            len(run.rows)
            for run in runs
            if (run.path.name == arm.path.name or run.path.parent == arm.path.parent)
            and source.measure.field in run.table.columns
        ]
    distinct_count = len(set(sizes))
    return distinct_count >= _MIN_DISTINCT_SIZE_COUNT and 2 * distinct_count > len(sizes)
