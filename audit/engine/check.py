"""`audit check`: everything that the files allow."""

import gc
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import ClassVar

from audit.atomic import write_atomically
from audit.comparisons.record import Compared, record_of
from audit.engine.cache import Cache, cache_folder, may_use
from audit.engine.claim_records import Claim, build_claim_records
from audit.engine.collector import collector_paused
from audit.engine.dossier import Dossier
from audit.engine.exhibits import Exhibits, exhibits_of
from audit.engine.outcomes import Outcome, outcomes_of
from audit.engine.parallel import run_all
from audit.engine.registry import examined, installed_checks
from audit.engine.result import Result
from audit.engine.suppressions import Suppressed, suppress
from audit.errors import AuditError
from audit.evidence.experiment import MAX_EXTERNAL_BYTES, Experiment
from audit.evidence.findings import Finding, Skipped
from audit.progress import tracked
from audit.readers.experiment import Site, find_sites
from audit.replay.outcome import Replay
from audit.replay.record import record_content
from audit.replay.session import Request
from audit.watch import Watched, watch, watching
from audit.weights.identity import Provenance
from audit.weights.locator import Reach, reach_of

# Rough rates in bytes, which only order the work and say whether workers will pay.
_DATA_PER_SECOND = 15e6
_PROSE_PER_SECOND = 50e3


@dataclass(frozen=True, kw_only=True)
class ExperimentAudit:
    """What was found in one experiment. It holds no rows, so a tree of any size fits in memory."""

    root: Path
    findings: tuple[Finding, ...]
    suppressed: tuple[Suppressed, ...]
    claims: tuple[Claim, ...]
    results: tuple[Outcome, ...]
    skipped: tuple[Skipped, ...]
    files_read: int
    summaries_recomputed: int
    responses_rescored: int
    scorers: tuple[str, ...]
    provenance: tuple[Provenance, ...]
    comparisons: tuple[Compared, ...] = ()
    exhibits: Exhibits | None = None
    replays: tuple[Replay, ...] = ()

    @property
    def comparable_pair(self) -> tuple[Outcome, Outcome] | None:
        """The worst and the best of the most conditions that share a metric and a size."""
        alike: dict[tuple[str, int, str], list[Outcome]] = {}
        for outcome in self.results:
            if outcome.main:
                alike.setdefault((outcome.metric, outcome.n, outcome.task), []).append(outcome)
        largest: list[Outcome] = max(alike.values(), key=len, default=[])
        most = sorted(largest, key=lambda outcome: outcome.mean)
        return (most[0], most[-1]) if len(most) > 1 else None

    @property
    def has_checked_claim(self) -> bool:
        return any(claim.verdict != "unchecked" or claim.mismatch for claim in self.claims)

    @property
    def has_error(self) -> bool:
        """Whether a fault was proved. An unreadable file only prevents a decision."""
        findings = (*self.findings, *(suppressed.finding for suppressed in self.suppressed))
        return any(finding.severity == "error" and finding.check != "unreadable-evidence" for finding in findings)

    @property
    def decided(self) -> bool:
        judged = self.has_checked_claim or any(weights.verdict != "unchecked" for weights in self.provenance)
        found = any(f.severity != "note" and f.check != "unreadable-evidence" for f in self.findings)
        return bool(judged or found or self.suppressed or self.summaries_recomputed or self.responses_rescored)


@dataclass(frozen=True, kw_only=True)
class CheckResult(Result):
    command: ClassVar[str] = "check"
    experiments: tuple[ExperimentAudit, ...]
    show: tuple[str, ...] = ()
    """What the text output lists in full: `claims`, `candidates`, `skipped`."""

    @property
    def claims(self) -> list[Claim]:
        return [claim for experiment in self.experiments for claim in experiment.claims]

    @property
    def results(self) -> list[Outcome]:
        return [outcome for experiment in self.experiments for outcome in experiment.results]

    @property
    def suppressed(self) -> list[Suppressed]:
        return [suppressed for experiment in self.experiments for suppressed in experiment.suppressed]

    @property
    def skipped(self) -> list[Skipped]:
        return [skipped for experiment in self.experiments for skipped in experiment.skipped]

    @property
    def decided(self) -> bool:
        return self.undecided_reason is None

    @property
    def undecided_reason(self) -> str | None:
        """Why the exit status is 2: nothing was checked, or none of the write-ups' numbers was."""
        claims = self.claims
        if claims and not any(experiment.has_checked_claim or experiment.has_error for experiment in self.experiments):
            reason, count = Counter(claim.reason for claim in claims).most_common(1)[0]
            return f"No number in the write-ups could be checked ({count:,} of {len(claims):,}: {reason})"
        return None if any(experiment.decided for experiment in self.experiments) else "Nothing could be checked"

    def exit_status(self, *, strict: bool = False) -> int:
        has_warning = any(
            finding.severity == "warning" and finding.check != "unreadable-evidence" for finding in self.findings
        )
        return 1 if strict and has_warning else super().exit_status(strict=strict)


def check(
    *paths: str | PathLike[str],
    manifest: str | PathLike[str] | None = None,
    reports: Sequence[str | PathLike[str]] = (),
    artifacts: Mapping[str, str | PathLike[str]] | None = None,
    fetch: bool = False,
    exhibits: bool = False,
    verbose: bool = False,
    cache: bool = True,
    jobs: int | None = None,
    replay: bool = False,
    device: str = "auto",
    save: str | PathLike[str] | None = None,
) -> CheckResult:
    """Audit files, experiments or trees of experiments; by default the working directory.

    `reports` are checked in place of the write-ups that are found, against one experiment.
    `artifacts` says where recorded paths to weights lead on this machine; `fetch` allows downloads from the Hub.
    `exhibits` also keeps the write-ups, sample rows and per-group scores, which the HTML report needs.
    `verbose` lists the candidate sources of every number, and the features that ranked the first one highest.
    `cache` reuses the result of each experiment in which nothing has changed.
    `jobs` is how many experiments are audited at once; by default one for each core, if there is enough to do.
    `replay` runs the models on `device`, one experiment at a time, and `save` is where to record their verdicts.
    """
    if jobs is not None and jobs < 1:
        raise AuditError(f"jobs must be 1 or more; got {jobs}")
    request = _Request(
        reach_of(artifacts or {}, fetch), tuple(Path(report).resolve() for report in reports), exhibits, verbose
    )
    if replay:
        request, cache, jobs = replace(request, replay=Request(device, recording=bool(save))), False, 1
    elif save:
        raise AuditError("--save records the verdicts of --replay; pass both")
    named = [Path(path) for path in paths or (".",)]
    sites = list(find_sites(named, Path(manifest) if manifest else None, split=not reports))
    folder = cache_folder()
    roots = [*map(Path, map(os.path.realpath, named)), *(site.root for site in sites)]
    kept = Cache(folder, ExperimentAudit, request) if cache and not fetch and may_use(folder, roots) else None
    known = [kept.get(site) if kept else None for site in sites]
    fresh = iter(_audited([site for site, found in zip(sites, known, strict=True) if not found], request, jobs, kept))
    experiments = tuple(found or next(fresh) for found in known)
    findings = tuple(finding for experiment in experiments for finding in experiment.findings)
    if save:
        write_atomically(Path(save), record_content(found for one in experiments for found in one.replays))
    return CheckResult(findings=findings, experiments=experiments)


@dataclass(frozen=True)
class _Request:
    """The options that bear on each experiment's result."""

    reach: Reach
    reports: tuple[Path, ...]
    exhibits: bool
    verbose: bool
    replay: Request | None = None

    def open(self, site: Site) -> Experiment:
        return replace(site.open(), report_paths=self.reports, whole=False) if self.reports else site.open()


def _audited(
    sites: Sequence[Site], request: _Request, jobs: int | None, kept: Cache[ExperimentAudit] | None
) -> list[ExperimentAudit]:
    """In the order of `sites`. Of several errors the first is raised, whichever a worker met first."""
    seconds = [_expected_seconds(request.open(site)) for site in sites]
    done: dict[int, ExperimentAudit | AuditError] = {}
    with closing(run_all([partial(_audit_site, site, request) for site in sites], seconds, jobs)) as ending:
        for position, (found, watched) in tracked(ending, "Auditing", "experiments", len(sites)):
            done[position] = found
            if kept and isinstance(found, ExperimentAudit):
                kept.put(sites[position], found, watched)
    if kept and sites:
        kept.trim()
    audits = []
    for _, found in sorted(done.items()):
        if isinstance(found, AuditError):
            raise found
        audits.append(found)
    return audits


def _expected_seconds(experiment: Experiment) -> float:
    def size(paths: Sequence[Path]) -> int:
        return sum(path.stat().st_size for path in paths if os.path.isfile(path))  # noqa: PTH113 - it never raises

    return size(experiment.result_paths) / _DATA_PER_SECOND + size(experiment.report_paths) / _PROSE_PER_SECOND


def _audit_site(site: Site, request: _Request) -> tuple[ExperimentAudit | AuditError, Watched]:
    with collector_paused(), watching() as watched:
        for path in (*site.folder.files, *site.named, *site.external_paths):
            watch(path)
        try:
            found = _audit_experiment(request.open(site), request)
        except AuditError as error:
            return error.with_traceback(None), watched
        # Whatever lies in reference cycles is in the youngest generation, as the collector was paused.
        gc.collect(0)
    return found, watched


def _audit_experiment(experiment: Experiment, request: _Request) -> ExperimentAudit:
    dossier = Dossier(experiment, reach=request.reach, replay=request.replay)
    found = audit_dossier(dossier, verbose=request.verbose)
    if request.exhibits:
        found = replace(found, exhibits=exhibits_of(dossier, found.results))
    dossier.forget()
    return found


def audit_dossier(dossier: Dossier, *, verbose: bool = False) -> ExperimentAudit:
    experiment = dossier.experiment
    findings = examined(dossier, installed_checks())
    standing, suppressed = suppress(findings, experiment.manifest)
    return ExperimentAudit(
        root=experiment.root,
        findings=standing,
        suppressed=suppressed,
        claims=tuple(build_claim_records(dossier.verdicts, dossier.claim_verifier, verbose=verbose)),
        results=tuple(outcomes_of(dossier)),
        skipped=tuple(_skipped(dossier)),
        files_read=len(experiment.files) + len(dossier.documents),
        summaries_recomputed=len(dossier.summaries),
        responses_rescored=sum(rescoring.scores.responses for rescoring in dossier.rescorings),
        scorers=tuple(sorted({rescoring.scorer for rescoring in dossier.rescorings})),
        provenance=dossier.weights.conditions,
        replays=dossier.weights.replays,
        comparisons=tuple(map(record_of, dossier.contrasts.comparisons)),
    )


def _skipped(dossier: Dossier) -> Iterator[Skipped]:
    experiment = dossier.experiment
    yield from experiment.skipped
    yield from dossier.saved_notes
    yield from (Skipped(error.location.path, error.reason) for error in dossier.unreadable)
    yield from (Skipped(file.path, "it is empty") for file in experiment.files if file.empty)
    yield from (Skipped(file.path, reason) for file in experiment.files for reason in file.unchecked)
    if dossier.claims and (unread := experiment.unread_external_paths):
        limit = f"at most {MAX_EXTERNAL_BYTES >> 20} MiB of other experiments' results are read for one experiment"
        yield Skipped(unread[0], f"it and {len(unread) - 1:,} more files were not used as sources: {limit}")
    yield from dossier.not_rescored
    yield from dossier.contrasts.skipped
    yield from dossier.past.skipped
    yield from dossier.weights.skipped
