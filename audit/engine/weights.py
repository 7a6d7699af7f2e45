"""`audit weights`: is this checkpoint that base plus those adapters, or does this adapter fit that base?"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from audit.atomic import write_atomically
from audit.engine.result import Result
from audit.errors import AuditError
from audit.evidence.findings import Finding
from audit.readers.positions import pinpointed
from audit.weights import fit
from audit.weights.checkpoint import Access, Checkpoint, open_checkpoint
from audit.weights.merge import Merge, verify_merge
lazy from audit.weights.record import record_content


@dataclass(frozen=True, kw_only=True)
class WeightsResult(Result):
    command: ClassVar[str] = "weights"
    target: Checkpoint
    base: Checkpoint
    adapters: tuple[Checkpoint, ...] = ()
    merge: Merge | None = None
    """None when the target is an adapter."""
    coverage: tuple[fit.Coverage, ...] = ()
    unchecked: dict[str, str] = field(default_factory=dict)
    """The parts of an adapter that were not checked, with the variant that they use."""

    @property
    def decided(self) -> bool:
        if self.merge:
            return self.merge.decided
        return any(row.adapted for row in self.coverage) or any(found.severity == "error" for found in self.findings)


def weights(
    target: str | Path,
    base: str | Path,
    adapters: Sequence[str | Path] = (),
    *,
    candidates: Sequence[str | Path] = (),
    quick: bool = False,
    device: str = "auto",
    allow_pickle: bool = False,
    save: Path | None = None,
) -> WeightsResult:
    """Each model is a folder, a weights file, or a Hub id with an optional `@revision`; a `Path` is never an id."""
    access = Access(ranges=quick, allow_pickle=allow_pickle)
    subject = open_checkpoint(target, access)
    if subject.is_adapter:
        if adapters or candidates or save:
            raise AuditError(f"{subject.name} is an adapter; --adapter, --candidate and --save are for a merged model")
        return _adapter_fit(subject, open_checkpoint(base, Access(ranges=True, allow_pickle=allow_pickle)))
    parent = open_checkpoint(base, access)
    claimed, others = (tuple(open_checkpoint(name, access) for name in group) for group in (adapters, candidates))
    merge = verify_merge(subject, parent, claimed, others, quick=quick, device=device)
    if save:
        write_atomically(save, record_content(merge, subject, parent, claimed))
    return WeightsResult(target=subject, base=parent, adapters=claimed, merge=merge, findings=_placed(merge.findings))


def _adapter_fit(checkpoint: Checkpoint, base: Checkpoint) -> WeightsResult:
    adapter = fit.laid(checkpoint, base)
    variant = adapter.config.unsupported
    return WeightsResult(
        target=checkpoint,
        base=base,
        findings=_placed(fit.examine(checkpoint, base)),
        coverage=() if variant else fit.coverage(adapter, base),
        unchecked={checkpoint.name: variant} if variant else adapter.unsupported,
    )


def _placed(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(map(pinpointed, findings))
