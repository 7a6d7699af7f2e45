"""`audit rescore`: score the stored responses of one result again."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import ClassVar

from audit.engine.collector import collector_paused
from audit.engine.dossier import Dossier
from audit.engine.registry import check_named
from audit.engine.result import Result
from audit.errors import AuditError
from audit.evidence.location import shown
from audit.readers.experiment import open_file
from audit.readers.positions import pinpoint, pinpointed
from audit.scoring.matching import Judge
from audit.scoring.own import chosen_scorer
from audit.scoring.rescoring import Change, Rescoring


@dataclass(frozen=True, kw_only=True)
class RescoreResult(Result):
    command: ClassVar[str] = "rescore"
    path: Path
    rescorings: tuple[Rescoring, ...]
    changed: tuple[tuple[Change, ...], ...]
    """For each row that changed, its changed values."""
    unscored: tuple[str, ...]
    """What was left out, and why."""

    @property
    def responses(self) -> int:
        return sum(rescoring.scores.responses for rescoring in self.rescorings)


@collector_paused()
def rescore(
    result: str | PathLike[str], *, scorer: str | Judge | None = None, manifest: str | PathLike[str] | None = None
) -> RescoreResult:
    """Score a result file's responses again, by default with the scorer that reproduces its outcomes.

    `scorer` is an installed scorer's name, `FILE.py:FUNCTION`, `MODULE:FUNCTION`, or a function of the response and
    the gold answer.
    """
    chosen = chosen_scorer(scorer) if scorer else None
    experiment, file = open_file(Path(result), Path(manifest) if manifest else None)
    dossier = Dossier(experiment, scorer=chosen)
    if not dossier.rescorings:
        reasons = [skipped.reason for skipped in dossier.not_rescored] or ["it holds no per-item outcomes"]
        advice = "" if scorer else "; name a scorer with --scorer, or the fields in audit.toml"
        raise AuditError(f"{shown(file.path)}: {reasons[0]}{advice}")
    changed = [
        tuple(replace(change, location=pinpoint(change.location)) for change in changes)
        for rescoring in dossier.rescorings
        for changes in rescoring.by_row.values()
    ]
    return RescoreResult(
        findings=tuple(map(pinpointed, check_named("rescore-mismatch").run(dossier))),
        path=file.path,
        rescorings=tuple(dossier.rescorings),
        changed=tuple(changed),
        unscored=tuple(skipped.reason for skipped in dossier.not_rescored),
    )
