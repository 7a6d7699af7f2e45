"""What every CI output says beside the findings: the outcome, how much was checked, and what was set aside."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from audit.engine.result import Result
from audit.engine.suppressions import Suppressed
from audit.evidence.findings import Finding, Skipped
from audit.evidence.location import shown
from audit.evidence.manifest import MANIFEST_NAME
from audit.readers.discovery import repository_of
from audit.spelling import counted

if TYPE_CHECKING:
    from audit.engine.check import CheckResult
    from audit.engine.gate import GateResult

UNDECIDED = "Nothing could be checked, so this is no pass."
UNREACHABLE = "The write-ups rest on result files that the gate cannot read, so this is no pass."


class Remark(NamedTuple):
    path: Path
    text: str


@dataclass(frozen=True)
class Digest:
    outcome: str
    coverage: list[str]
    """These lines and the outcome hold no audited text."""
    lists: dict[str, list[Remark]]


def digest(result: Result) -> Digest:
    if result.command == "gate":
        return _of_gate(cast("GateResult", result))
    checked = cast("CheckResult", result)
    coverage = [
        counted(len(checked.experiments), "experiment"),
        numbers_line(Counter(claim.verdict for claim in checked.claims)),
    ]
    return Digest(outcome_of(checked), coverage, _lists(checked.suppressed, checked.skipped))


def outcome_of(result: CheckResult | GateResult) -> str:
    tally = tally_of(result.findings, "new " if result.command == "gate" else "")
    tally += f", {len(result.suppressed):,} suppressed" if result.suppressed else ""
    if result.decided:
        return f"{tally}."
    reason = cast("CheckResult", result).undecided_reason if result.command == "check" else None
    return f"{reason}, so this is no pass." if reason else UNREACHABLE if result.command == "gate" else UNDECIDED


def tally_of(findings: Iterable[Finding], kind: str = "") -> str:
    counts = Counter(finding.severity for finding in findings)
    return ", ".join(counted(counts[severity], kind + severity) for severity in ("error", "warning"))


def suppression_remarks(suppressed: Iterable[Suppressed]) -> list[Remark]:
    return [Remark(one.finding.location.path, f"{one.finding.message} (reason: {one.reason})") for one in suppressed]


def from_top(path: Path) -> str:
    """A path as a code host wants it: from the top of the repository, wherever the command was run."""
    return shown(path, repository_of(Path.cwd()))


def _of_gate(result: GateResult) -> Digest:
    since = f"since {result.base[:12]}" if result.base else "in this first commit"
    if not result.experiments:
        return Digest(f"No write-up, result file or manifest has changed {since}.", [], {})
    verdicts = sum((Counter(experiment.claims) for experiment in result.experiments), Counter[str]())
    coverage = [f"{counted(len(result.experiments), 'experiment')} touched {since}", numbers_line(verdicts)]
    if result.inherited:
        coverage.append(
            f"{counted(len(result.inherited), 'finding')} from before this change; `audit check` shows them"
        )
    return Digest(
        outcome_of(result), coverage, _lists(result.suppressed, result.skipped, dict(_manifest_changes(result)))
    )


def _manifest_changes(result: GateResult) -> Iterator[tuple[str, list[Remark]]]:
    accepted = any(entry.accepted for entry in result.new_suppressions)
    yield (
        "New suppressions, " + ("accepted" if accepted else "which count only with --accept-suppressions"),
        [Remark(entry.manifest, f"{entry.fingerprint}: {entry.reason}") for entry in result.new_suppressions],
    )
    yield (
        "Settings that count only after the merge",
        [Remark(one.root / MANIFEST_NAME, ", ".join(one.deferred)) for one in result.experiments if one.deferred],
    )


def _lists(
    suppressed: Iterable[Suppressed], skipped: Iterable[Skipped], first: Mapping[str, list[Remark]] | None = None
) -> dict[str, list[Remark]]:
    unchecked = [Remark(entry.path, entry.reason) for entry in skipped]
    lists = {**(first or {}), "Suppressed": suppression_remarks(suppressed), "Unchecked": unchecked}
    return {title: remarks for title, remarks in lists.items() if remarks}


def numbers_line(verdicts: Mapping[str, int]) -> str:
    counts = ", ".join(f"{verdicts[verdict]:,} {verdict}" for verdict in ("verified", "contradicted", "unchecked"))
    return f"{counted(sum(verdicts.values()), 'number')} in write-ups: {counts}"
