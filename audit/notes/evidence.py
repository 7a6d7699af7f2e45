"""Notes on faults in the evidence itself: its summaries, its scoring, its data or the weights behind it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from audit.evidence.findings import Finding, Related
from audit.evidence.statement import Statement
from audit.notes import phrases
from audit.notes.case import Case
from audit.notes.note import Conclusion, Wording
from audit.notes.numbers import what_it_is
from audit.notes.standing import gravest_shift
from audit.scoring.rescoring import Rescoring
from audit.spelling import counted, figure, listed, span
from audit.stats.intervals import wilson

_MOST_FIELDS = 3
_HELD_OUT = re.compile(r"\bheld[-\s]out\b", re.IGNORECASE)


class _Template(NamedTuple):
    title: str
    presumed: str
    """What a reader of the write-up took for granted. `{files}` stands for the files at fault."""
    consequence: str
    replacement: str


_WEIGHTS = _Template(
    "The weights are not the declared ones",
    "The results are presented as those of the weights that are declared in {files}.",
    "These results cannot be credited to the declared weights until the run is repeated with them.",
    "These results were not produced by the declared weights, and are withdrawn until the run has been repeated.",
)
_TEMPLATES = {
    "adapter-mismatch": _WEIGHTS,
    "merge-mismatch": _WEIGHTS,
    "replay-mismatch": _WEIGHTS,
    "summary-mismatch": _Template(
        "A stored summary disagrees with its rows",
        "The summary in {files} is presented as that of the stored rows.",
        "Figures taken from this summary are unconfirmed until it is computed again or the rows are restored.",
        "The summary in {files} does not agree with its rows, so figures taken from it are provisional.",
    ),
    "rescore-mismatch": _Template(
        "Stored outcomes disagree with the stored responses",
        "The outcomes in {files} are presented as the scores of the responses stored with them.",
        "Figures taken from these outcomes are unconfirmed until the responses are scored again.",
        "Some outcomes in {files} are not what their responses score, so figures taken from them are provisional.",
    ),
    "identical-outputs": _Template(
        "Runs of different weights wrote the same responses",
        "The runs in {files} are presented as those of different weights.",
        "A comparison of these runs says nothing about their weights until they are repeated.",
        "These runs wrote the same responses, so they may have used the same weights; we draw no conclusion from them.",
    ),
    "train-eval-overlap": _Template(
        "The evaluation overlaps the training data",
        "The scores on {files} are presented as an evaluation of the trained models.",
        "The scores are as stored, but they do not show that the models generalise beyond what they were trained on.",
        "The evaluation is not fully held out, as {message}.",
    ),
    "truncated-responses": _Template(
        "The token cap decided many outcomes",
        "The scores in {files} are presented as a measure of the model.",
        "The scores are as stored, but they measure what fits under the cap.",
        "These scores are limited by length, as {message}.",
    ),
    "scorer-sensitive": _Template(
        "The scores depend on how answers were read",
        "The failures in {files} are presented as wrong answers.",
        "The scores may understate the models, and differences between them may come from formatting.",
        "These scores depend on the scorer, as {message}.",
    ),
    "stale-evidence": _Template(
        "The evidence changed after it was cited",
        "{files} refers to an earlier version of the evidence.",
        "What was said of the earlier version is not shown for the present one.",
        "This describes an earlier version of the evidence: {message}.",
    ),
}
_ANY_OTHER = _Template(
    "A fault in {files}",
    "The write-up relies on {files}.",
    "What rests on it is unconfirmed until this is resolved.",
    "One reservation applies: {message}.",
)


def on_evidence(case: Case, finding: Finding) -> Wording:
    claims = case.claims_of(finding) or _resting_on(case, finding)
    at_fault = finding.places if finding.check == "identical-outputs" else [finding.location]
    files = listed(list(dict.fromkeys(f"`{case.path(place.path)}`" for place in at_fault)))
    message = case.local(finding.message)
    template = _Template(*(t.format(files=files, message=message) for t in _TEMPLATES.get(finding.check, _ANY_OTHER)))
    quoted = case.stated_at(claims[0].location) if claims else None
    held_out = list(case.saying(_HELD_OUT)) if finding.check == "train-eval-overlap" else []
    if held_out:
        quoted = f"{case.place(held_out[0][0])}, says: “{held_out[0][1]}”"
    copied = _copied_from_summary(case, finding, claims)
    shift = gravest_shift(case, copied)
    conclusion = Conclusion("weakens", template.consequence)
    if shift and shift.conclusion.standing == "reverses":
        conclusion = Conclusion("reverses", f"{shift.conclusion.why} {template.consequence}")
    elif not claims and finding.check in ("summary-mismatch", "rescore-mismatch"):
        conclusion = Conclusion("undetermined", f"No figure in the write-up was traced to it. {template.consequence}")
    told = {related.location: case.local(related.note) for related in finding.related}
    elsewhere = (r for r in finding.related if r.location.path.suffix == ".md" and r.location.column is None)
    return Wording(
        title=template.title,
        stated=f"{template.presumed} {quoted}" if quoted else template.presumed,
        evidence=(
            f"A check of the stored files shows that {message} ({case.place(finding.location)}).",
            *(what_it_is(case, claim) for claim in copied[:1]),
            *([phrases.compared(shift.comparison)] if shift else []),
            *_rescored(case, finding),
        ),
        details=tuple(map(case.local, finding.notes)),
        conclusion=conclusion,
        replacement=template.replacement,
        repeats=(
            *(Related(c.location, told.get(c.location, f"{c.printed.text} rests on it")) for c in claims[1:]),
            *(Related(place, "it speaks of held-out data too") for place, _ in held_out[1:]),
            *elsewhere,
        ),
        comparisons=(shift.comparison,) if shift else (),
    )


def _resting_on(case: Case, finding: Finding) -> list[Statement]:
    """The numbers taken from a run whose weights are in doubt."""
    if _TEMPLATES.get(finding.check) is not _WEIGHTS and finding.check != "identical-outputs":
        return []
    files = {place.path for place in finding.places}
    return [claim for claim in case.claims if claim.source and claim.source.location.path in files]


def _copied_from_summary(case: Case, finding: Finding, claims: list[Statement]) -> list[Statement]:
    """The numbers for which the rows give another value than the faulty summary does."""
    return [claim for claim in claims if claim.source and claim.value] if finding.check == "summary-mismatch" else []


def _rescored(case: Case, finding: Finding) -> Iterator[str]:
    """Nothing where gold answers are blank, as the new outcomes are then the wrong ones."""
    for rescoring in case.rescorings if finding.check == "rescore-mismatch" else ():
        if rescoring.rows.table.location.path == finding.location.path and not rescoring.blank_gold_note():
            fields = list(dict.fromkeys(change.field for change in rescoring.changes))
            columns = [column for column in map(rescoring.rows.table.column, fields) if column.owners is None]
            yield from [_new_count(rescoring, column.name) for column in columns if column.binary][:_MOST_FIELDS]


def _new_count(rescoring: Rescoring, field: str) -> str:
    table, roles = rescoring.rows.table, rescoring.rows.roles
    stored, rescored = map(round, rescoring.totals(field))
    n = rescoring.scored(field)
    rows = counted(n, "row") + f" of `{table.name}`" * bool(table.name) + " that could be scored" * (n < table.size)
    text = f"Scored again, `{field}` holds in {rescored:,} of the {rows}, not {stored:,}"
    if not roles.unique or roles.conditions or roles.samples:
        return f"{text}."
    interval = span(wilson(rescored, n), signed=False)
    return f"{text}: {figure(rescored / n)} (95% Wilson interval {interval})."
