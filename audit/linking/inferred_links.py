"""The inferred links of an experiment's claims, and the questions that other stages ask of them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from audit.evidence.location import Location
from audit.evidence.quantity import Quantity
from audit.evidence.statement import Source, Statement
from audit.evidence.stored import StoredValue
from audit.linking.decision.decider import LinkDecider
from audit.linking.decision.label_match import LabelMatcher
from audit.linking.decision.link import Link, LinkStatus
from audit.linking.index.batch import Kind
from audit.linking.linker import IterativeLinker
from audit.linking.model import load_link_model
from audit.linking.problem import LinkingProblem
from audit.linking.statements import Backing, StatementBuilder
from audit.reports.claims import OWN_ZONES
from audit.reports.mention import NumberMention
from audit.vocabulary.word_lists import TRIAL_RUN_TOKENS

_MAX_EQUAL_SOURCES = 12


class Candidate(NamedTuple):
    source: Source
    value: float
    probability: float
    """That the claim quotes this source, going by its labels and neighbors and not by its digits."""
    agrees: bool
    is_bindable: bool
    """Whether it agrees, is probable enough to be suggested, and no label conflicts with it."""


class InferredLinks:
    def __init__(self, problem: LinkingProblem, summaries: Mapping[StoredValue, Statement], backing: Backing) -> None:
        self.linker = IterativeLinker(problem, load_link_model())
        self.linker.run()
        self._claims, self._index, self.config = problem.claims, problem.index, problem.config
        self._matcher, self._builder = LabelMatcher(problem), StatementBuilder(problem.index, summaries, backing)
        self._links = LinkDecider(self.linker, self._matcher, summaries).decide()
        self.claim_ids = {
            literal.location: claim for claim, own in enumerate(self._claims) for literal in own.mention.literals
        }

    def build_statements(self) -> Iterator[tuple[NumberMention, list[Statement]]]:
        faults: dict[int | None, Location] = {}
        # Cells come first, so that a sentence can refer to the cell that it repeats.
        for claim in sorted(range(len(self._claims)), key=lambda claim: self._claims[claim].cell is None):
            mention, link = self._claims[claim].mention, self._links[claim]
            if link.repeats is not None and link.repeats not in faults:
                link = Link(LinkStatus.UNLINKED, "repeats a table cell that is unchecked")
            if link.source is not None and link.baseline is None:
                link = replace(
                    link,
                    source=self._find_equivalent_in_rows(claim if link.repeats is None else link.repeats, link.source),
                )
            statements = list(self._builder.build_statements(mention, link, faults.get(link.repeats)))
            for statement in (statement for statement in statements if statement.severity):
                faults.setdefault(claim, statement.cause or statement.location)
                statement.notes = self._describe_alternative(claim, link)
                statement.doubtful = link.repeats is not None and link.alternative is not None
            yield mention, statements

    def list_candidates(self, location: Location) -> list[Candidate]:
        """Return the most probable sources of the number at `location`, and the most probable ones that agree."""
        claim, count = self.claim_ids.get(location, -1), self.config.listed_candidates
        if (distribution := self.linker.distributions.get(claim)) is None:
            return []
        positions = {*distribution.agrees.nonzero()[0][:count].tolist(), *range(min(count, len(distribution.sources)))}
        candidates = []
        for position in sorted(positions):
            source, probability = distribution.sources.item(position), distribution.probabilities.item(position)
            if probability >= self.config.min_listed_probability:
                agrees, value = distribution.agrees.item(position), self._index.values.numbers.item(source)
                is_probable = probability >= self.config.min_suggested_probability
                is_bindable = agrees and is_probable and not self._matcher.find_conflict(claim, source)
                candidates.append(Candidate(self._index.get_source(source), value, probability, agrees, is_bindable))
        return candidates

    def get_source_posteriors(self, location: Location) -> dict[Source, float]:
        """Return the agreeing sources of the number at `location`, each with its probability given the digits too."""
        claim = self.claim_ids.get(location, -1)
        if (distribution := self.linker.distributions.get(claim)) is None:
            return {}
        agreeing = distribution.agreeing_probability
        total = agreeing + self.linker.chances.item(claim) * (1 - agreeing)
        sources, probabilities = (
            values[distribution.agrees][: self.config.value_candidates].tolist()
            for values in (distribution.sources, distribution.probabilities)
        )
        posteriors: dict[Source, float] = defaultdict(float)
        for source, probability in zip(sources, probabilities, strict=True):
            for equivalent in dict.fromkeys(
                map(self._builder.get_deepest_source, (source, self._find_equivalent_in_rows(claim, source)))
            ):
                posteriors[equivalent] += probability / total
        return dict(posteriors)

    def get_indexed_sources(self, location: Location) -> list[Source]:
        """Return the source and baseline of a number as they were linked, before any recomputation from rows."""
        link = self._links[self.claim_ids[location]]
        return [self._index.get_source(source) for source in (link.source, link.baseline) if source is not None]

    def _find_equivalent_in_rows(self, claim: int, source: int) -> int:
        """Return a source from rows with the same value and labels as a stored one, or else `source`."""
        values, mention = self._index.values, self._claims[claim].mention
        number, size = values.numbers.item(source), values.sizes.item(source)
        if number.is_integer() or isinstance(self._builder.get_deepest_source(source), Quantity):
            return source
        equal = values.find_equal(number)
        equal = equal[~values.has_kind(Kind.STORED | Kind.POOLED, equal) & (values.sizes[equal] > 1)]
        if not len(equal) or not (terms := self._matcher.get_matched_terms(claim, source, OWN_ZONES)):
            return source
        # A rate can equal another by chance, so the item count and the verdict must be the same too.
        agrees = values.confirm_literal(mention.first, mention, source)
        equal = equal[((values.sizes[equal] == size) | (size == 0)) & (values.test_sources(mention, equal) == agrees)]
        matching = [
            other
            for other in equal[:_MAX_EQUAL_SOURCES].tolist()
            if not terms & ~self._matcher.get_matched_terms(claim, other)
        ]
        return min(matching, key=lambda other: len(self._matcher.list_unmentioned_tokens(claim, other)), default=source)

    def _describe_alternative(self, claim: int, link: Link) -> tuple[str, ...]:
        """A wrong number is often the right value of another arm, metric or run."""
        index, mention = self._index, self._claims[claim].mention
        if link.alternative is not None:
            return (f"it may instead quote {self._builder.get_deepest_source(link.alternative)}, which agrees",)
        distribution = self.linker.distributions[claim]
        if link.source is None or link.baseline is not None or not mention.is_informative or mention.is_inconsistent:
            return ()
        for other in distribution.sources[distribution.agrees].tolist():
            if index.records[other] == index.records[link.source]:
                kind = "another metric"
            elif index.metrics[other] == index.metrics[link.source]:
                is_trial = TRIAL_RUN_TOKENS.intersection(
                    index.tokens[token] for token in index.get_name_token_ids(other)
                )
                kind = "a trial run" if is_trial else "another arm or group"
            else:
                continue
            return (f"{mention.first.text} is the value of {kind}: {self._builder.get_deepest_source(other)}",)
        return ()
