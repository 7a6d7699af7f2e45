"""The entry point of linking: from an experiment's write-ups to a Statement for each number."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property

from audit.evidence.experiment import Experiment
from audit.evidence.location import Location
from audit.evidence.statement import Statement
from audit.evidence.stored import StoredValue
from audit.linking.bindings.bound_sources import BoundSources
from audit.linking.bindings.locator import NumberLocator
from audit.linking.bindings.reading import Binding, BindingReader, BrokenBinding
from audit.linking.config import LinkerConfig
from audit.linking.index.source_index import SourceIndex
from audit.linking.inferred_links import InferredLinks
from audit.linking.problem import LinkingProblem
from audit.linking.statements import Backing, StatementBuilder, judge_unlinked_literal
from audit.reports.document import Document
from audit.reports.extraction import extract_lines
from audit.reports.mention import NumberMention


class ClaimVerifier:
    def __init__(
        self,
        experiment: Experiment,
        documents: Sequence[Document],
        summaries: Mapping[StoredValue, Statement],
        backing: Backing,
        config: LinkerConfig = LinkerConfig(),  # noqa: B008 - it is frozen
    ) -> None:
        self.experiment, self._summaries, self._backing, self._config = experiment, summaries, backing, config
        self._lines = {document: extract_lines(document) for document in documents}
        claims = [claim for lines in self._lines.values() for line in lines for claim in line]
        self._mentions = {claim.mention.first.location: claim.mention for claim in claims}
        self._labels = {label.text for claim in claims for label in claim.labels}
        self.locators = {document.path: NumberLocator(document) for document in documents}
        self.binding_reader = BindingReader(experiment, list(self.locators.values()))

    @cached_property
    def bindings(self) -> list[Binding | BrokenBinding]:
        bindings = list(self.binding_reader.read_all())
        reordered = self._find_reordered([one for one in bindings if isinstance(one, Binding) and one.quote])
        problem = "the numbers that only `occurrence` distinguishes seem to have changed their order"
        return [
            BrokenBinding(one.mention.first.location, one.mention.first.text, problem, one.mention)
            if isinstance(one, Binding) and one.mention in reordered
            else one
            for one in bindings
        ]

    def _find_reordered(self, bindings: list[Binding]) -> set[NumberMention]:
        """Return the mismatching numbers that are right for another mismatching binding of the same quote."""
        wrong_by_quote: dict[Hashable, list[tuple[NumberMention, str | None]]] = defaultdict(list)
        for binding, (statement, *_) in zip(bindings, self.judge_bindings(bindings), strict=True):
            if statement.severity:
                wrong_by_quote[binding.quote].append((binding.mention, statement.right))
        reordered: set[NumberMention] = set()
        for group in wrong_by_quote.values():
            expected_texts = {text for _, text in group}
            reordered.update(mention for mention, _ in group if mention.first.text in expected_texts)
        return reordered

    @cached_property
    def bound_locations(self) -> set[Location]:
        mentions = (binding.mention for binding in self.bindings if binding.mention)
        return {literal.location for mention in mentions for literal in mention.literals}

    @cached_property
    def inferred_links(self) -> InferredLinks | None:
        """None if there are no claims or no sources."""
        index = SourceIndex(self.experiment, self._summaries, self._labels) if self._mentions else None
        if index is None or not len(index.values.finite_sources):
            return None
        return InferredLinks(
            LinkingProblem(self._lines, index, self.experiment, self._config), self._summaries, self._backing
        )

    @cached_property
    def statements(self) -> list[Statement]:
        """One for each literal, in document order. An integer that is not linked is left out, as most are settings."""
        if self.inferred_links:
            inferred = [
                statement for _, statements in self.inferred_links.build_statements() for statement in statements
            ]
        else:
            reason = "the experiment has no readable results"
            inferred = [
                judge_unlinked_literal(one, mention, reason)
                for mention in self._mentions.values()
                for one in mention.literals
            ]
        by_location = {statement.location: statement for statement in inferred}
        by_location |= {
            statement.location: statement for own in self.judge_bindings(self.bindings) for statement in own
        }
        for statement in by_location.values():
            if statement.cause in by_location and statement.severity and not by_location[statement.cause].severity:
                # A binding cleared the cell that this number was taken to repeat.
                by_location[statement.location] = Statement(
                    statement.printed, reason="repeats a bound number", about=statement.about
                )
        order = {document.path: position for position, document in enumerate(self._lines)}
        reported = (
            one for one in by_location.values() if one.printed.unit != "integer" or (one.source and not one.tentative)
        )
        return sorted(reported, key=lambda one: (order[one.location.path], one.location.line, one.location.column))

    def judge_bindings(self, bindings: Sequence[Binding | BrokenBinding]) -> list[list[Statement]]:
        """Return the statements of each binding's number."""
        sources = BoundSources(self._summaries, bindings)
        builder = StatementBuilder(sources, self._summaries, self._backing)
        return [
            list(builder.build_statements(self._get_claim_mention(binding.mention), sources.get_link(binding)))
            if binding.mention
            else []
            for binding in bindings
        ]

    def _get_claim_mention(self, mention: NumberMention) -> NumberMention:
        """A claim's mention also has the unit from its column header."""
        return self._mentions.get(mention.first.location, mention)
