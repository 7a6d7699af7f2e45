"""Decides whether a claim's agreement with a source verifies it."""

from audit.linking.config import LinkerConfig
from audit.linking.decision.label_match import LabelMatcher
from audit.linking.decision.link import LINKED_BY_LABELS, Link, LinkStatus
from audit.linking.index.batch import Kind
from audit.linking.linker import CandidateDistribution, IterativeLinker
from audit.reports.claims import NEAR_ZONES, OWN_ZONES, SENTENCE_ZONES, ZONES

AMBIGUOUS = "matches a source, but the link is ambiguous; add a binding to verify it"

_MAX_SOURCES_TESTED = 4


def compute_agreement_odds(distribution: CandidateDistribution, chance: float, config: LinkerConfig) -> float:
    """Return the odds that the digits were copied from an agreeing source, against agreeing by coincidence."""
    disagreeing = 1 - distribution.agreeing_probability - distribution.nil_probability
    coincidence = distribution.nil_probability + config.min_nil_probability + disagreeing
    return distribution.agreeing_probability / (chance * coincidence)


def verify_claim(linker: IterativeLinker, matcher: LabelMatcher, claim: int) -> Link:
    """Return a verified, ambiguous or unlinked `Link`."""
    distribution, config = linker.distributions[claim], linker.problem.config
    odds = compute_agreement_odds(distribution, linker.chances.item(claim), config)
    if odds < config.min_ambiguous_odds:
        if distribution.nil_probability > 0.5:
            return Link(LinkStatus.UNLINKED, "no stored value matches its labels")
        return Link(LinkStatus.UNLINKED, "ambiguous: several values match its labels, and none of them agrees")
    sources = distribution.sources[distribution.agrees][:_MAX_SOURCES_TESTED].tolist()
    probabilities = distribution.probabilities[distribution.agrees]
    source, conflict = sources[0], matcher.find_conflict(claim, sources[0])
    if conflict:
        close_sources = (
            other
            for other, probability in zip(sources, probabilities, strict=False)
            if probability > config.min_share_of_conflicting * probabilities[0]
        )
        unconflicted = next((other for other in close_sources if not matcher.find_conflict(claim, other)), None)
        if unconflicted is None:
            return Link(LinkStatus.UNLINKED, conflict)
        source = unconflicted
    if matcher.names_missing_file(claim, source):
        return Link(LinkStatus.UNLINKED, "its labels name a result file that is absent or unreadable")
    extremum = matcher.find_extremum(claim, source)
    # The model divides its probability among the steps of a log, but `best` selects one of them.
    is_named_extremum = (
        extremum is not None
        and linker.chances.item(claim) < config.chance_of_two_digits
        and not matcher.get_unmatched_terms(claim, extremum, OWN_ZONES)
    )
    is_probable = is_named_extremum or _is_probable_enough(linker, matcher, claim, source, odds)
    if is_probable and _has_label_or_context(linker, matcher, claim, source):
        return Link(LinkStatus.VERIFIED, LINKED_BY_LABELS, source if extremum is None else extremum)
    return Link(LinkStatus.AMBIGUOUS, AMBIGUOUS, source)


def _is_probable_enough(linker: IterativeLinker, matcher: LabelMatcher, claim: int, source: int, odds: float) -> bool:
    distribution, problem, config = linker.distributions[claim], linker.problem, linker.problem.config
    probability, is_cell = distribution.agreeing_probability, problem.claims[claim].cell is not None
    # A sentence often names the metric and leaves the run implicit. The digits then select among a few values.
    is_stored = problem.index.values.kinds[source] & Kind.STORED
    if not is_cell and is_stored and matcher.count_metric_matches(claim, source, NEAR_ZONES):
        return odds >= config.min_named_metric_odds and probability >= config.min_named_metric_probability
    best_rival = distribution.probabilities[~distribution.agrees][:1].sum()
    min_odds = config.min_verified_odds if is_cell else config.min_sentence_verified_odds
    return bool(odds >= min_odds and probability >= max(best_rival, config.min_verified_probability))


def _has_label_or_context(linker: IterativeLinker, matcher: LabelMatcher, claim: int, source: int) -> bool:
    """A number is never verified by its value alone."""
    own, values = linker.problem.claims[claim], linker.problem.index.values
    # Any stored 8 agrees with `8/35` if its total is unknown, so a sentence must name the count.
    if own.mention.total and not own.cell and not values.sizes[source] and values.numbers[source] > 1:
        return matcher.count_metric_matches(claim, source) > 0
    if matcher.get_matched_terms(claim, source, ZONES if own.cell else SENTENCE_ZONES):
        return True
    groups, weights = linker.problem.graph.groups, linker.states[-1].weights
    return any(weights[groups[relation][claim], 0].sum() > 0.5 for relation in ("row", "column"))
