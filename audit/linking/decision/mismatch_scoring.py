"""Turns the circumstances of a disagreement into log odds and into the evidence for its link."""

import math

from audit.evidence.levels import LinkEvidence
from audit.evidence.statement import Printed
from audit.linking.config import LinkerConfig
from audit.linking.decision.mismatch import MismatchInputs

_MIN_RATE = 0.02


def compute_mismatch_log_odds(inputs: MismatchInputs, config: LinkerConfig) -> float:
    """Return the log odds that the claim is a wrong copy of the rival, against being right about something else."""
    claim, rival, row, column = inputs.claim, inputs.rival, inputs.row, inputs.column
    printed, penalties = claim.mention.first, config.mismatch_penalties
    is_alone = not row.verified and not column.verified
    is_hedged = inputs.is_hedged or claim.has_footnote or bool(printed.bound)
    is_misattributed = (
        inputs.is_value_of_other_run
        and rival.probability >= config.min_misattributed_probability
        and not (is_hedged or row.failing or inputs.unmatched_own_terms)
    )
    # Wrong numbers are often the values of other arms, so agreeing with a source of other labels excuses little.
    has_alternative = inputs.alternative is not None and not is_misattributed
    support = 1 / inputs.chance if has_alternative else 0 if is_misattributed else config.support_of_other_labels
    # Words that the source lacks may select a subgroup. Without them, a subgroup is no rival explanation.
    may_mean_subgroup = is_hedged or (is_alone and inputs.unmatched_context_terms)
    narrower_probability = 0.0 if may_mean_subgroup else inputs.narrower_probability
    elsewhere = max(0.0, 1 - rival.probability - inputs.agreeing_probability - narrower_probability)
    log_odds = math.log(rival.probability / (inputs.agreeing_probability * support + elsewhere + config.min_link_error))
    is_source_current = is_misattributed or (row.informative > 1 and not row.failing)
    gap = abs(rival.expected_number - printed.number)
    penalty = (
        penalties.sentence * (claim.cell is None and bool(inputs.unmatched_own_terms or inputs.unmentioned_tokens))
        + penalties.no_verified_neighbor * is_alone * (1 + min(inputs.unmatched_context_terms, 2))
        + penalties.failing_row_neighbor * min(row.failing, 2)
        + penalties.failing_column * column.failing / (2 + column.verified + column.failing)
        + penalties.unmatched_term * min(inputs.unmatched_own_terms, 3)
        + penalties.unmentioned_token * min(inputs.unmentioned_tokens, 3)
        + penalties.hedge * is_hedged
        + penalties.footnote * (claim.has_footnote or claim.is_cited)
        + (penalties.cell_alternative if claim.cell else penalties.alternative) * has_alternative
        + penalties.distant_value * (gap > config.max_typo_gap * _get_value_range(printed, rival.expected_number))
        + penalties.last_digit * (gap * 10.0**printed.decimals < 1.51 and not printed.total)
        + penalties.uninformative_value * (not claim.mention.is_informative)
        + penalties.statistic * (claim.mention.role not in ("value", "difference", "ratio"))
        + penalties.dated_log * (claim.is_in_dated_log and not is_source_current)
    )
    return log_odds - penalty + config.misattribution_bonus * is_misattributed


def _get_value_range(printed: Printed, expected_number: float) -> float:
    """Return the range that a gap is measured against: that of a rate, or else the size of the number."""
    size = max(abs(printed.number), abs(expected_number))
    return printed.total or (100 if printed.unit == "percent" else 1 if _MIN_RATE <= size <= 1 else size)


def assess_mismatch(inputs: MismatchInputs, config: LinkerConfig) -> LinkEvidence:
    claim, row, column, log_odds = inputs.claim, inputs.row, inputs.column, compute_mismatch_log_odds(inputs, config)
    printed = claim.mention.first
    if claim.cell:
        # A table with one column of values has no row neighbors, and then the row label must identify the source.
        row_agrees = not row.failing and bool(
            row.informative or (row.verified and column.informative > 2) or not inputs.unmentioned_tokens
        )
        min_neighbors = (
            1 if inputs.is_exact and log_odds >= config.min_sentence_error_log_odds else config.min_column_neighbors
        )
        column_agrees = (
            min(column.verified, column.informative + row.informative) >= min_neighbors
            and column.failing <= config.max_failing_share * column.verified
        )
        neighbors_agree = inputs.follows_mapping and row_agrees and column_agrees
        # One agreeing cell does not show that a word of the header, such as `genuine`, changes nothing.
        is_header_explained = not inputs.tolerated_own_terms or column.informative >= config.min_column_neighbors
        is_accounted_for = is_header_explained and not (
            inputs.unmatched_own_terms or inputs.unmentioned_tokens or inputs.has_hedged_heading
        )
    else:
        neighbors_agree = inputs.follows_mapping and bool(row.informative) and not row.failing
        is_accounted_for = not (
            inputs.unmatched_own_terms
            or inputs.unmatched_context_terms
            or inputs.unmentioned_tokens
            or inputs.is_hedged
        )
    # Most integers in tables are settings and ids, so one is doubted only where all its neighbors are results.
    is_result = printed.unit != "integer" or (
        printed.number >= 10 and column.verified >= 2 and not (column.failing or row.failing) and is_accounted_for
    )
    min_error_log_odds = config.min_error_log_odds if claim.cell else config.min_sentence_error_log_odds
    min_error_log_odds -= config.exact_name_bonus * inputs.is_exact
    is_identified = row.verified or column.verified or not inputs.unmatched_own_terms
    return LinkEvidence(
        is_probable=log_odds >= config.min_warning_log_odds
        and is_result
        and bool(is_identified)
        and not claim.is_question,
        labels_accounted_for=is_accounted_for
        and not (claim.has_footnote or printed.bound)
        and log_odds >= min_error_log_odds,
        neighbors_agree=neighbors_agree and printed.unit != "integer",
        has_alternative=inputs.alternative is not None or inputs.is_value_of_other_run,
        is_in_dated_log=claim.is_in_dated_log,
    )
