"""From an experiment's findings to its notes: one for each cause."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from audit.evidence.findings import Finding, Related
from audit.history.repository import Repository
from audit.notes.case import Case
from audit.notes.comparisons import on_comparison
from audit.notes.evidence import on_evidence
from audit.notes.note import Note, Wording
from audit.notes.numbers import wrong_number, wrong_statistic
from audit.notes.safety import restrict_edits
from audit.notes.sources import commands, hashed

_ON_NUMBERS = {"claim-mismatch": wrong_number, "statistic-mismatch": wrong_statistic}
_HOUSEKEEPING = ("broken-binding", "schema-mismatch", "unreadable-evidence", "unused-suppression")
"""These ask for a file to be repaired. They show nothing that was published to be wrong."""


def needs_note(finding: Finding) -> bool:
    return finding.severity != "note" and finding.check not in _HOUSEKEEPING


def write_notes(
    case: Case, findings: Sequence[Finding], repository: Repository | None, options: list[str], *, unsafe: bool
) -> Iterator[Note]:
    """Those that correct a figure or a baseline come before those that add a reservation."""
    ordered = sorted(filter(needs_note, findings), key=lambda f: (f.severity != "error", f.check != "wrong-baseline"))
    wordings = {finding: _wording(case, finding) for finding in ordered}
    for lead in [finding for finding in ordered if finding.check in _ON_NUMBERS]:
        for other in [other for other in wordings if _follows(case, other, lead, wordings[lead])]:
            wordings[lead] = _joined(case, wordings[lead], other)
            del wordings[other]
    hash_once = cache(lambda path: hashed(path, repository))
    for finding, wording in restrict_edits(case, wordings, unsafe=unsafe).items():
        yield Note(
            case.experiment.root,
            finding,
            replace(wording, comparisons=()),
            tuple(map(hash_once, _evidence_files(case, finding, wording))),
            tuple(dict.fromkeys(commands(case, wording.comparisons, options))),
        )


def _wording(case: Case, finding: Finding) -> Wording:
    if finding.check in _ON_NUMBERS and any(claim.severity for claim in case.claims_of(finding)):
        return _ON_NUMBERS[finding.check](case, finding)
    return on_comparison(case, finding) or on_evidence(case, finding)


def _follows(case: Case, other: Finding, lead: Finding, said: Wording) -> bool:
    """Whether a finding has the same cause as a wrong number: it explains that number, or rests on it."""
    if other.check == "stale-evidence":
        return other.location in lead.places
    if other.check != "unsupported-difference" or other.subject not in map(str, said.comparisons):
        return False
    in_one_sentence = case.sentence_at(other.location) in map(case.sentence_at, lead.places)
    return in_one_sentence or lead.check == "statistic-mismatch"


def _joined(case: Case, wording: Wording, follower: Finding) -> Wording:
    if follower.check == "stale-evidence":
        quoting = [r for r in follower.related if r.location.line and r.location.column is None]
        details = (*wording.details, case.local(follower.message))
        return replace(wording, details=details, repeats=(*wording.repeats, *quoting))
    claims = [Related(place, "it claims this difference") for place in follower.places]
    return replace(wording, repeats=(*wording.repeats, *claims))


def _evidence_files(case: Case, finding: Finding, wording: Wording) -> list[Path]:
    sources = [source for claim in case.claims_of(finding) for source in (claim.source, claim.baseline) if source]
    arms = [arm for comparison in wording.comparisons for arm in (comparison.baseline, comparison.treatment)]
    paths = [place.path for place in (*finding.places, *(s.location for s in sources), *(a.location for a in arms))]
    evidence = set(case.experiment.paths) - {*case.experiment.report_paths, case.experiment.manifest.path}
    return sorted(evidence.intersection(paths))
