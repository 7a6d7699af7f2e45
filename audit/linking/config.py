"""The thresholds of the linker.

The decision thresholds and the penalties were chosen on the projects of both corpora that are not set aside, by
trading flagged mutations against false findings. The candidate counts trade time against recall on the same projects.
"""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class MismatchPenalties:
    """What each circumstance subtracts from the natural log odds of a mismatch."""

    sentence: float = 1.0
    """The claim is in a sentence, and its labels and the source's name do not match each other fully."""
    no_verified_neighbor: float = 0.5
    """Once, and again for each of up to two terms of its section that the source lacks."""
    failing_row_neighbor: float = 0.8
    """For each of up to two numbers in its row or sentence that have no source."""
    failing_column: float = 2.8
    """Multiplied by the smoothed share of its column that has no source."""
    unmatched_term: float = 0.4
    """For each of up to three terms of its own labels that the source lacks."""
    unmentioned_token: float = 0.4
    """For each of up to three tokens of the source's name that no label mentions."""
    hedge: float = 0.5
    """It has a `~`, or a word such as `previously`."""
    footnote: float = 4.5
    """It has a footnote mark, or its row cites a publication."""
    alternative: float = 3.0
    """In a sentence, it agrees with another source that fits its labels as well."""
    cell_alternative: float = 1.0
    """The same in a table, where the grid is further evidence."""
    distant_value: float = 1.2
    """It is further from the source than `max_typo_gap`."""
    last_digit: float = 1.5
    """It is off by one unit of its last digit."""
    uninformative_value: float = 2.0
    """It is 0, 1 or 100."""
    statistic: float = 0.7
    """It is a spread, an interval limit or a p-value, each of which has several definitions."""
    dated_log: float = 1.5
    """It is in a dated log, and the rest of its row does not show that the source is still current."""


@dataclass(frozen=True, kw_only=True)
class LinkerConfig:
    # Candidates: how many sources each retrieval method contributes to one claim.
    stored_candidates: int = 16
    computed_candidates: int = 10
    linked_candidates: int = 8
    """Taken from the sources of neighboring claims."""
    grid_candidates: int = 6
    value_candidates: int = 8
    max_agreeing_sources: int = 4000
    """A value that more sources have retrieves none of them."""

    # Iteration: the links of one round are features in the next.
    max_rounds: int = 4
    settled_probability: float = 0.9
    """A claim whose agreeing sources reach this probability in context is not scored again."""
    min_link_change: float = 0.15
    """A claim is scored again only if a neighbor's link weight changed by more."""
    min_link_weight: float = 0.1
    context_mismatch_prior: float = 0.3
    """The weight, as context, of a link to a source that the claim disagrees with."""
    min_nil_probability: float = 0.02
    """Added to the model's probability that a claim has no stored source."""

    # The probability that an unrelated value has the printed digits.
    chance_of_extreme: float = 0.2
    """For 0, 1 and 100."""
    chance_of_one_digit: float = 0.04
    chance_of_two_digits: float = 0.02
    chance_per_digit: float = 0.15
    """The factor for each further significant digit."""
    chance_prior_sources: int = 500
    """Added to the source count when the frequency of a value in the index is estimated."""
    min_chance: float = 1e-4

    # Verification. The odds are those of a copy from an agreeing source, against a coincidence.
    min_ambiguous_odds: float = 2
    min_verified_odds: float = 40
    min_sentence_verified_odds: float = 90
    min_verified_probability: float = 0.4
    """The model's probability of the agreeing sources, before the value is taken into account."""
    min_named_metric_odds: float = 25
    """With the next field, replaces the thresholds above where a sentence names the metric of a stored value."""
    min_named_metric_probability: float = 0.1
    min_share_of_conflicting: float = 0.25
    """The probability, relative to a source that a label conflicts with, of one that may replace it."""
    min_remapped_probability: float = 0.5
    """A cell is verified by an equally named sibling of its best source only if that source is this probable."""
    min_remapped_cells: int = 3
    """The verified cells that must agree under the same renaming."""

    # Mismatch. The log odds are those of a wrong copy of the rival source, against a number about something else.
    min_rival_probability: float = 0.3
    mismatch_penalties: MismatchPenalties = MismatchPenalties()
    support_of_other_labels: float = 3
    """The weight of the agreeing sources whose labels fit worse than the rival's."""
    misattribution_bonus: float = 1.2
    """Added where a sentence names one run and prints exactly the value of another."""
    min_misattributed_probability: float = 0.6
    """The probability of the named run's source that the bonus requires."""
    min_link_error: float = 0.005
    """The probability of a wrong link that is assumed however certain the model is."""
    min_warning_log_odds: float = 1.1
    min_error_log_odds: float = 3.2
    min_sentence_error_log_odds: float = 4.0
    exact_name_bonus: float = 1.2
    """Subtracted from both thresholds where the labels and the source's name match each other exactly."""
    min_column_neighbors: int = 2
    """An error in a table needs this many verified cells in its column, or one if the link is exact and certain."""
    max_failing_share: float = 0.125
    """An error in a table tolerates this many unlinked cells in its column for each verified one."""
    min_other_experiment_cells: int = 2
    """A table under its own heading is about another experiment if this many cells differ from another table's."""
    max_typo_gap: float = 0.125
    """As a share of the range of a rate, or of the size of any other number."""

    # Differences and ratios.
    min_pattern_share: float = 0.6
    """The share of a column of differences that must follow one pattern of operands."""
    max_stored_probability: float = 0.9
    """No operands are searched for a difference that one stored source fits with a higher probability."""
    max_difference_chance: float = 0.15
    """The expected number of coincidences among the pairs of operands that were tried."""

    # Comparisons: which pairs of runs a stated difference may refer to.
    min_pair_probability: float = 0.03
    min_share_of_best_pair: float = 0.02

    # Output.
    listed_candidates: int = 3
    min_listed_probability: float = 0.002
    min_suggested_probability: float = 0.01
    """No binding to a less probable source is suggested."""
