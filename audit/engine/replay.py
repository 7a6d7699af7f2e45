"""`audit replay`: did these weights write these responses?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import ClassVar

from audit.atomic import write_atomically
from audit.engine.provenance import inquiries_into
from audit.engine.result import Result
from audit.evidence.experiment import Experiment
from audit.evidence.run import Run
from audit.readers.experiment import open_run
from audit.readers.positions import pinpointed
from audit.replay.lineup import Overrides
from audit.replay.outcome import Replay
from audit.replay.record import record_content
from audit.replay.session import Request, Session
from audit.weights.inquiry import Inquiry
from audit.weights.locator import Reach, reach_of

_MOST_NEIGHBOURS = 32


@dataclass(frozen=True, kw_only=True)
class ReplayResult(Result):
    command: ClassVar[str] = "replay"
    replay: Replay

    @property
    def decided(self) -> bool:
        return self.replay.ruling.verdict != "undecidable"


def replay_responses(
    result: str | PathLike[str],
    *,
    base: str | Path | None = None,
    adapters: Sequence[str | Path] = (),
    candidates: Sequence[str | Path] = (),
    device: str = "auto",
    every_item: bool = False,
    manifest: str | PathLike[str] | None = None,
    artifacts: Mapping[str, str | PathLike[str]] | None = None,
    fetch: bool = False,
    save: str | PathLike[str] | None = None,
) -> ReplayResult:
    """Score the responses of `FILE` or `FILE::CONDITION` under its declared weights and the alternatives.

    `base` and `adapters` replace what is declared. `fetch` allows downloads of Hub models that only the files name.
    """
    experiment, run = open_run(str(result), Path(manifest) if manifest else None)
    inquiries = neighbourhood(experiment, run, reach_of(artifacts or {}, fetch))
    request = Request(device, Overrides(base, adapters, candidates), every_item, recording=bool(save))
    found = Session(experiment, inquiries, request).replay(run)
    if save and found.decision:
        write_atomically(Path(save), record_content([found]))
    findings = found.ruling.findings(inquiries[run].declared.location, run.condition)
    return ReplayResult(replay=found, findings=tuple(map(pinpointed, findings)))


def neighbourhood(experiment: Experiment, run: Run, reach: Reach) -> dict[Run, Inquiry]:
    """The run and those stored beside it, which show the other adapters and the items on which the arms differ."""
    beside = [path for path in experiment.paths if (path.parent, path.suffix) == (run.path.parent, run.path.suffix)]
    around = replace(experiment, result_paths=(run.path, *beside[:_MOST_NEIGHBOURS]))
    others = [other for other in around.runs if (other.source, other.where) != (run.source, run.where)]
    return inquiries_into(experiment, [run, *others], reach, [], [])
