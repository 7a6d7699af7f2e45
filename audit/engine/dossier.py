"""Everything that a check may ask about one experiment. Each answer is worked out once, when first asked for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from audit.comparisons.reading import read_comparisons
from audit.engine.contrasts import Contrasts
from audit.engine.past import Past
from audit.engine.provenance import WeightsAudit, audit_weights
from audit.engine.unreadable import UnreadableFileClassifier
from audit.errors import UnreadableError
from audit.evidence.change import Change
from audit.evidence.experiment import Experiment
from audit.evidence.findings import Related, Skipped
from audit.evidence.location import Location
from audit.evidence.quantity import Quantity
from audit.evidence.statement import Depth, Statement
from audit.evidence.stored import StoredValue
from audit.evidence.table import ItemTable
from audit.linking.bindings.reading import Binding, BrokenBinding
from audit.linking.claim_verifier import ClaimVerifier
from audit.notes.saved import mask_saved_notes
from audit.progress import tracked
from audit.readers.content import read_text
from audit.readers.requirements import Violation, find_violations
from audit.replay.session import Request
from audit.reports.document import Document
from audit.reports.parsing import parse_report
from audit.scoring.inference import rescore_rows
from audit.scoring.rescoring import Rescoring
from audit.scoring.scorer import NotScorableError, Scorer
from audit.summaries import recompute_summaries
from audit.weights.locator import Reach


class Dossier:
    def __init__(
        self,
        experiment: Experiment,
        *,
        scorer: Scorer | None = None,
        reach: Reach | None = None,
        replay: Request | None = None,
    ) -> None:
        self.experiment = experiment
        self._scorer = scorer
        self._reach = reach or Reach()
        self._replay = replay

    @cached_property
    def _reports(self) -> tuple[list[Document], list[UnreadableError], list[Skipped]]:
        documents, unreadable, saved_notes = [], [], []
        for path in self.experiment.report_paths:
            try:
                text = mask_saved_notes(original := read_text(path))
                if text.isspace() and text != original:
                    saved_notes.append(Skipped(path, "it holds correction notes, so its numbers are no claims"))
                else:
                    documents.append(parse_report(path, text))
            except UnreadableError as error:
                unreadable.append(error)
        return documents, unreadable, saved_notes

    @property
    def saved_notes(self) -> list[Skipped]:
        return self._reports[2]

    @property
    def documents(self) -> list[Document]:
        """The write-ups."""
        return self._reports[0]

    @property
    def unreadable(self) -> list[UnreadableError]:
        return [*self.experiment.unreadable, *self._reports[1]]

    @cached_property
    def unreadable_classifier(self) -> UnreadableFileClassifier:
        """Decides whether anything rests on an unreadable file."""
        return UnreadableFileClassifier(self.experiment, self.documents, self.claims)

    @cached_property
    def _scoring(self) -> tuple[dict[ItemTable, list[Rescoring]], list[Skipped]]:
        rescorings, skipped = {}, []
        scorable = dict.fromkeys(run.source for run in self.experiment.runs if run.roles.outcomes or self._scorer)
        for rows in tracked(scorable, "Scoring again", "tables"):
            path = rows.table.location.path
            try:
                rescorings[rows.table] = rescore_rows(rows, self.experiment, self._scorer)
            except NotScorableError as error:
                skipped.append(Skipped(path, f"its outcomes were not scored again: {error}"))
            else:
                skipped += [Skipped(path, text) for found in rescorings[rows.table] for text in found.scores.caveats]
        return rescorings, list(dict.fromkeys(skipped))

    @property
    def rescorings(self) -> list[Rescoring]:
        """The stored responses, scored again."""
        return [found for rescorings in self._scoring[0].values() for found in rescorings]

    @property
    def not_rescored(self) -> list[Skipped]:
        return self._scoring[1]

    def backing(self, quantity: Quantity) -> tuple[Depth, Location | None]:
        """How deeply a quantity's rows were checked, and where a response contradicts one of them."""
        field = quantity.measure.field
        for rescoring in self._scoring[0].get(quantity.table, ()):
            if field in rescoring.scores.fields:
                rows = quantity.table.rows(quantity.where)
                if rescoring.confirms(field, rows):
                    return "responses", None
                if rescoring.proven and (change := rescoring.first_change(field, rows)):
                    return "rows", change.location
        return "rows", None

    @cached_property
    def summaries(self) -> dict[StoredValue, Statement]:
        """The stored summary values that could be tied to rows."""
        statements = recompute_summaries(self.experiment)
        for stored, statement in statements.items():
            if statement.severity and isinstance(statement.source, Quantity):
                statements[stored] = replace(statement, cause=statement.cause or self.backing(statement.source)[1])
        return statements

    @cached_property
    def claims(self) -> list[Statement]:
        """Every number in the write-ups, in order."""
        return self.past.apply_history_links(self.documents, self._linked_claims())

    def _linked_claims(self) -> list[Statement]:
        return self.claim_verifier.statements

    @cached_property
    def claim_verifier(self) -> ClaimVerifier:
        return ClaimVerifier(self.experiment, self.documents, self.summaries, self.backing)

    @property
    def _bindings(self) -> list[Binding | BrokenBinding]:
        return self.claim_verifier.bindings

    @property
    def broken_bindings(self) -> list[BrokenBinding]:
        return [binding for binding in self._bindings if isinstance(binding, BrokenBinding)]

    @cached_property
    def exempt_locations(self) -> set[Location]:
        """The numbers that are bound to `none`."""
        numbers = (b.mention for b in self._bindings if isinstance(b, Binding) and b.source is None)
        return {printed.location for number in numbers for printed in number.literals}

    @cached_property
    def contrasts(self) -> Contrasts:
        """The comparisons that the manifest and the write-ups make, and how the runs stand to each other."""
        return Contrasts(
            self.experiment,
            lambda shelf, design: read_comparisons(
                self.documents, self.claims, shelf, design, self.claim_verifier.inferred_links
            ),
            lambda: self.weights.conditions,
        )

    @cached_property
    def verdicts(self) -> list[Statement]:
        """`claims`, with the verdicts on the intervals and p-values that were worked out again."""
        judged = {statement.location: statement for statement in self.contrasts.statistics}
        return [judged.get(claim.location, claim) for claim in self.claims]

    @cached_property
    def past(self) -> Past:
        """What git and recorded hashes say about earlier versions of the evidence."""
        return Past(self.experiment)

    @cached_property
    def weights(self) -> WeightsAudit:
        """Which weights wrote each condition, as far as files, records, receipts and replays show."""
        return audit_weights(self.experiment, self._reach, self._replay)

    @cached_property
    def change(self) -> Change:
        """What a change took away from the experiment. Only `audit gate` has one to tell of."""
        return Change()

    @cached_property
    def violations(self) -> dict[Path, list[Violation]]:
        """Where result files break the manifest's requirements."""
        return find_violations(self.experiment)

    @cached_property
    def _by_cause(self) -> dict[Location, list[Statement]]:
        found = defaultdict(list)
        for statement in (*self.summaries.values(), *self.claims):
            if statement.cause:
                found[statement.cause].append(statement)
        return found

    def forget(self) -> None:
        """Drop what was worked out. Its parts refer back to the dossier, so only the collector could free them."""
        if contrasts := vars(self).get("contrasts"):
            vars(contrasts).clear()
        for name, member in vars(Dossier).items():
            if isinstance(member, cached_property):
                vars(self).pop(name, None)

    def consequences(self, faults: Iterable[Location]) -> Iterator[Related]:
        """The summaries and claims that repeat these faults or rest on them."""
        for fault in faults:
            for statement in self._by_cause.get(fault, ()):
                text = statement.printed.text
                note = f"{text} should be {statement.right}" if statement.right else f"{text} rests on it"
                yield Related(
                    statement.location,
                    f"{text} repeats it, though {statement.notes[0]}" if statement.doubtful else note,
                    statement.subject,
                )
                yield from self.consequences([statement.location])
