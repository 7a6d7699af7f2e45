"""What is known of the weights behind each condition."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from audit.errors import AuditError, UnreadableError
from audit.evidence.experiment import Experiment
from audit.evidence.findings import Finding, Related, Skipped
from audit.evidence.location import Location
from audit.evidence.paths import ends_alike, path_steps
from audit.evidence.run import Run
from audit.evidence.stored import Rows, Setting
from audit.progress import tracked
from audit.replay.outcome import Replay, Ruling
from audit.replay.record import REPLAY_FORMAT, read_replays, saved_ruling
from audit.replay.session import Request, Session
from audit.weights.checkpoint import ADAPTER_CONFIG, Checkpoint
from audit.weights.declared import declaration_of, stored_object
from audit.weights.identity import Provenance
from audit.weights.inquiry import Case, Inquiry
from audit.weights.locator import Locator, Reach
from audit.weights.receipt import RECEIPT_FORMAT
from audit.weights.record import RECORD_FORMAT, Record, read_record
from audit.weights.testimony import Receipt, read_receipt

_SCALE_OPTIONS = ("r", "lora_alpha", "use_rslora", "rank_pattern", "alpha_pattern")


@dataclass(frozen=True)
class WeightsAudit:
    conditions: tuple[Provenance, ...]
    findings: tuple[Finding, ...]
    skipped: tuple[Skipped, ...]
    inquiries: Mapping[Run, Inquiry]
    replays: tuple[Replay, ...]

    def explaining(self, one: Run, other: Run) -> Finding | None:
        """The error by which two runs that declare different weights have receipts for the same ones."""
        both = [inquiry for run in (one, other) if (inquiry := self.inquiries.get(run))]
        live = [inquiry.receipt.identity for inquiry in both if inquiry.receipt and inquiry.receipt.base.digest]
        errors = (found for inquiry in both for found in inquiry.findings if found.severity == "error")
        same = len(live) == 2 and live[0] == live[1]
        return next((found for found in errors if found.check == "adapter-mismatch"), None) if same else None

    def of(self, check: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.check == check]


def inquiries_into(
    experiment: Experiment, runs: Sequence[Run], reach: Reach, records: Sequence[Record], skipped: list[Skipped]
) -> dict[Run, Inquiry]:
    receipts = {rows: _receipt(rows, skipped) for rows in dict.fromkeys(run.source for run in runs)}
    stated = [(run, declaration_of(run), receipts[run.source]) for run in runs]
    plain = [
        receipt
        for _, declared, receipt in stated
        if receipt and receipt.as_stored is not False and not receipt.weights.merged
        if not declared.adapters and not declared.checkpoint
    ]
    adapters = [name for _, declared, _ in stated for name in declared.adapters]
    adapters += [experiment.relative(path.parent) for path in experiment.paths if path.name == ADAPTER_CONFIG]
    case = Case(Locator(experiment, reach), records, plain, list(dict.fromkeys(adapters)))
    return {run: Inquiry(case, declared, receipt, run.path).conduct() for run, declared, receipt in stated}


def audit_weights(experiment: Experiment, reach: Reach, replay: Request | None = None) -> WeightsAudit:
    """With `replay`, models are run."""
    skipped: list[Skipped] = []
    records = list(_records(experiment, RECORD_FORMAT, read_record, skipped))
    every = inquiries_into(experiment, experiment.runs, reach, records, skipped)
    inquiries = {run: inquiry for run, inquiry in every.items() if _says_anything(inquiry)}
    replays = _replays(experiment, every, replay) if replay else {}
    skipped += [
        Skipped(run.path, f"it was not replayed: {found.ruling.explanation}")
        for run, found in replays.items()
        if not found.decision
    ]
    rulings = _rulings(experiment, inquiries, replays, skipped)
    twins = list(_twin_adapters(inquiries))
    conditions = {run: _provenance(run, inquiry) for run, inquiry in inquiries.items()}
    conditions |= {run: ruling.applied_to(conditions[run]) for run, ruling in rulings.items()}
    skipped += [
        Skipped(run.path, f"which weights wrote it is unchecked: {found.detail}")
        for run, found in conditions.items()
        if found.verdict == "unchecked"
        if found.declared.adapters or found.declared.name or found.established or run in rulings
    ]
    findings = _one_per_cause([*(found for inquiry in inquiries.values() for found in inquiry.findings), *twins])
    for run, ruling in rulings.items():
        if not (ruling.nothing_fits and conditions[run].verdict == "contradicted"):  # else the cause is known
            findings += tuple(ruling.findings(inquiries[run].declared.location, run.condition))
    provenance = tuple(dict.fromkeys(conditions.values()))
    return WeightsAudit(provenance, findings, tuple(dict.fromkeys(skipped)), inquiries, tuple(replays.values()))


def _says_anything(inquiry: Inquiry) -> bool:
    declared = inquiry.declared
    return bool(inquiry.receipt or declared.base or declared.adapters or declared.checkpoint or declared.denies_adapter)


def _replays(experiment: Experiment, inquiries: dict[Run, Inquiry], request: Request) -> dict[Run, Replay]:
    session = Session(experiment, inquiries, request)
    runs = [run for run, inquiry in inquiries.items() if run.roles.response or _says_anything(inquiry)]
    return {run: session.replay(run) for run in tracked(runs, "Replaying", "conditions")}


def _rulings(
    experiment: Experiment, inquiries: dict[Run, Inquiry], replays: dict[Run, Replay], skipped: list[Skipped]
) -> dict[Run, Ruling]:
    """A replay made here outranks a saved one."""
    saved = [one for record in _records(experiment, REPLAY_FORMAT, read_replays, skipped) for one in record]
    recorded = {run: ruling for run, inquiry in inquiries.items() if (ruling := saved_ruling(saved, run, inquiry))}
    return recorded | {run: found.ruling for run, found in replays.items() if found.decision and run in inquiries}


def _receipt(rows: Rows, skipped: list[Skipped]) -> Receipt | None:
    try:
        stored = stored_object(rows.settings, RECEIPT_FORMAT)
        return read_receipt(stored) if stored else None
    except UnreadableError as error:
        skipped.append(Skipped(error.location.path, error.reason))
        return None


def _records[Read](
    experiment: Experiment, format_name: str, read: Callable[[Setting], Read], skipped: list[Skipped]
) -> Iterator[Read]:
    for file in experiment.files:
        try:
            if stored := stored_object(file.settings, format_name):
                yield read(stored)
        except UnreadableError as error:
            skipped.append(Skipped(file.path, error.reason))


def _provenance(run: Run, inquiry: Inquiry) -> Provenance:
    errors = [finding.message for finding in inquiry.findings if finding.severity == "error"]
    verdict: Literal["verified", "contradicted", "unchecked"] = "verified" if inquiry.proven else "unchecked"
    verdict, detail = ("contradicted", errors[0]) if errors else (verdict, inquiry.detail)
    return Provenance(run.condition, run.path, inquiry.declared.weights, inquiry.established, verdict, detail)


def _twin_adapters(inquiries: dict[Run, Inquiry]) -> Iterator[Finding]:
    """Adapters with different names and the same content. A copy with another scale is another adapter."""
    named: dict[object, dict[str, Location]] = defaultdict(dict)
    hashes = cache(Checkpoint.hashes)
    for run, inquiry in inquiries.items():
        declared, receipt = inquiry.declared, inquiry.receipt
        for name in declared.adapters:
            if path := inquiry.case.locator.local(name, run.path):
                with suppress(AuditError):  # the inquiry has said why it cannot be read
                    adapter = inquiry.case.locator.open(name, run.path)
                    files = tuple(value for file, value in hashes(adapter).items() if file != ADAPTER_CONFIG)
                    scale = str([adapter.config.get(option) for option in _SCALE_OPTIONS])
                    named[files, scale].setdefault(str(path), declared.location)
            elif (
                receipt and len(receipt.adapters) == len(declared.adapters) == 1 and receipt.adapters[0].weights.digest
            ):
                live = receipt.adapters[0]
                same = named[live.weights.digest, live.scales, live.weights.modules]
                if not any(ends_alike(_short(name), other) for other in same):
                    same[name] = declared.location
    for places in named.values():
        if len(places) > 1:
            first, *others = places
            yield Finding(
                f"the adapters {' and '.join(map(_short, places))} have different names, but the same weights",
                places[others[0]],
                subject=" = ".join(map(_short, places)),
                notes=("any difference between these conditions is not the adapters' doing",),
                related=tuple(Related(places[name], f"names {_short(name)}") for name in (first, *others[1:])),
                check="adapter-mismatch",
                severity="error",
            )


def _short(name: str) -> str:
    return "/".join(path_steps(name)[-2:])


def _one_per_cause(findings: list[Finding]) -> tuple[Finding, ...]:
    first: dict[tuple[str, str], Finding] = {}
    for finding in findings:
        lead = first.setdefault((finding.message, finding.subject + _file_of(finding)), finding)
        if finding.location not in (lead.location, *(related.location for related in lead.related)):
            repeated = (*lead.related, Related(finding.location, "the same here"))
            first[finding.message, finding.subject + _file_of(finding)] = replace(lead, related=repeated)
    return tuple(first.values())


def _file_of(finding: Finding) -> str:
    """Findings about files are apart for each adapter; those about a declaration have it as their subject."""
    return "" if finding.related else str(finding.location.path)
