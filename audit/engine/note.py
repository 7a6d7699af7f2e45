"""`audit note`: a correction note for each cause, and the edits that need no judgement."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from os import PathLike
from pathlib import Path
from typing import ClassVar

from audit.comparisons.comparison import Comparison
from audit.engine.check import ExperimentAudit, audit_dossier
from audit.engine.collector import collector_paused
from audit.engine.dossier import Dossier
from audit.engine.result import Result
from audit.evidence.experiment import Experiment
from audit.evidence.findings import Finding
from audit.history.repository import NoHistoryError, Repository
from audit.notes.case import Case
from audit.notes.mending import Revision, apply_revisions, revisions
from audit.notes.note import Note
from audit.notes.writer import needs_note, write_notes
from audit.readers.experiment import open_experiments
from audit.weights.locator import Reach, reach_of


@dataclass(frozen=True, kw_only=True)
class NoteResult(Result):
    command: ClassVar[str] = "note"
    experiments: tuple[ExperimentAudit, ...]
    notes: tuple[Note, ...]
    revisions: tuple[Revision, ...]
    applied: bool = False

    @property
    def decided(self) -> bool:
        return any(experiment.decided for experiment in self.experiments)

    @property
    def without_note(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity != "note" and not needs_note(finding)]

    def apply(self, day: date | None = None) -> NoteResult:
        """Make the edits and log them under this date, by default today's. The findings that are mended go."""
        if not self.applied:
            apply_revisions([e.root for e in self.experiments], self.notes, self.revisions, day or date.today())
        mended = {note.finding for note in self.notes if note.wording.edits}
        return replace(self, applied=True, findings=tuple(f for f in self.findings if f not in mended))


def note(
    path: str | PathLike[str] = ".",
    *,
    manifest: str | PathLike[str] | None = None,
    artifacts: Mapping[str, str | PathLike[str]] | None = None,
    unsafe: bool = False,
) -> NoteResult:
    """Audit a write-up, an experiment or a tree, and write a note on each cause. No file changes until `apply`.

    A number is edited if it is bound, or was verified in an earlier commit under the same labels. `unsafe` adds the
    other errors whose source is known.
    """
    reach = reach_of(artifacts or {}, False)
    options = [
        word for old, new in (artifacts or {}).items() for word in ("--artifacts", f"{old}={Path(new).resolve()}")
    ]
    experiments: list[ExperimentAudit] = []
    notes: list[Note] = []
    revised: list[Revision] = []
    for experiment in open_experiments([Path(path)], Path(manifest) if manifest else None):
        audited = _before_the_audit(experiment)
        found, written = _noted(experiment, reach, options, unsafe=unsafe)
        experiments.append(found)
        notes += written
        revised += revisions(written, audited)
    findings = tuple(finding for experiment in experiments for finding in experiment.findings)
    return NoteResult(findings=findings, experiments=tuple(experiments), notes=tuple(notes), revisions=tuple(revised))


def _before_the_audit(experiment: Experiment) -> dict[Path, bytes]:
    """The write-ups are read first, so that a change at any later time is noticed."""
    contents = {}
    for path in filter(Path.is_file, experiment.report_paths):
        with suppress(OSError):  # the audit reports it as unreadable
            contents[path] = path.read_bytes()
    return contents


@collector_paused()
def _noted(
    experiment: Experiment, reach: Reach, options: list[str], *, unsafe: bool
) -> tuple[ExperimentAudit, list[Note]]:
    dossier = Dossier(experiment, reach=reach)
    found = audit_dossier(dossier)
    case = Case(
        experiment,
        dossier.documents,
        dossier.verdicts,
        dossier.rescorings,
        dossier.contrasts.comparisons,
        dossier.contrasts.baselines,
        [*found.findings, *(suppressed.finding for suppressed in found.suppressed)],
        dossier.exempt_locations,
        _list_corrected_comparisons(dossier),
    )
    return found, list(write_notes(case, found.findings, _repository(experiment), options, unsafe=unsafe))


def _list_corrected_comparisons(dossier: Dossier) -> list[Comparison]:
    """A sentence such as `A beats B` is recognized only if the scores of both runs agree with their sources."""
    if not any(claim.severity and claim.source for claim in dossier.claims):
        return []
    corrected = Dossier(dossier.experiment)
    corrected.claims = [
        replace(claim, verdict="verified", right=None) if claim.severity and claim.source else claim
        for claim in dossier.claims
    ]
    return list(corrected.contrasts.comparisons)


def _repository(experiment: Experiment) -> Repository | None:
    with suppress(NoHistoryError):  # the audit has said so
        return Repository(experiment.boundary) if (experiment.boundary / ".git").exists() else None
    return None
