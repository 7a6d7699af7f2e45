"""Establishes what one run's weights were, from the files if they are here, and else from a record or a receipt."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from audit.errors import AuditError
from audit.evidence.findings import Finding, Related, Severity
from audit.evidence.location import shown
from audit.weights import fit, testimony
from audit.weights.checkpoint import ADAPTER_CONFIG, Checkpoint
from audit.weights.declared import Declaration
from audit.weights.identity import Weights
from audit.weights.locator import AbsentError, Locator
from audit.weights.merge import verify_merge
from audit.weights.record import Record, Recorded
from audit.weights.testimony import LiveAdapter, Receipt

_ADD_A_RECEIPT = "store audit.receipt(model) with the results"


class Case:
    """What the inquiries of one experiment share, so that nothing is read twice."""

    def __init__(
        self, locator: Locator, records: Sequence[Record], plain: Sequence[Receipt], adapters: Sequence[str]
    ) -> None:
        self.locator, self.records = locator, records
        self.plain = plain
        """The receipts of runs that declare nothing but a base."""
        self.base_fingerprints = {receipt.base.digest for receipt in plain} - {None}
        self.adapters = adapters
        """Every adapter that the experiment holds or names."""
        self.merge, self.fit, self.values = cache(verify_merge), cache(fit.examine), cache(fit.empty_or_broken)


@dataclass
class Inquiry:
    case: Case
    declared: Declaration
    receipt: Receipt | None
    near: Path
    established: Weights | None = None
    proven: bool = False
    detail: str = ""
    findings: list[Finding] = field(default_factory=list)

    def conduct(self) -> Inquiry:
        objections: list[Finding] = []
        if self.receipt:
            self.established = self.receipt.weights
            objections += testimony.against_declaration(self.declared, self.receipt)
        try:
            self._branch()()
        except AuditError as error:
            self._doubt(str(error))
        self.findings = [*objections, *self.findings]
        if doubt := next((found for found in objections if found.check == "merge-mismatch"), None):
            self._doubt(doubt.message)
        return self

    def _doubt(self, reason: str) -> None:
        self.proven, self.detail = False, reason

    def _branch(self) -> Callable[[], None]:
        declared, receipt = self.declared, self.receipt
        if receipt and declared.adapters and not declared.checkpoint and not receipt.adapters:
            name = receipt.base.name
            if name and declared.base and not testimony.is_named(receipt, declared.base):
                self.declared = declared = replace(declared, checkpoint=name)
        if declared.checkpoint and (path := self.case.locator.local(declared.checkpoint, self.near)):
            if (path / ADAPTER_CONFIG).exists() and self.open(declared.checkpoint).is_adapter:
                self.declared = replace(declared, checkpoint=None, adapters=declared.adapters or (declared.checkpoint,))
            elif self._is_parent_of_adapter(declared.checkpoint):
                self.declared = replace(declared, base=declared.checkpoint, revision=None, checkpoint=None)
                return partial(self._adapters_on_checkpoint, declared)
        return (
            self._checkpoint if self.declared.checkpoint else self._adapters if self.declared.adapters else self._base
        )

    def open(self, name: str) -> Checkpoint:
        return self.case.locator.open(name, self.near)

    def _is_here(self, name: str | None) -> bool:
        return bool(name and self.case.locator.local(name, self.near))

    def _is_parent_of_adapter(self, checkpoint: str) -> bool:
        """An earlier merge, onto which the declared adapter was only loaded."""
        if self.receipt and self.declared.adapters:
            return bool(self.receipt.adapters) and not self._is_before_merge(self.receipt)
        parents = (self._trained_on(name) for name in self.declared.adapters[:1] if self._is_here(name))
        here = self.case.locator.local
        return any(parent and here(parent, self.near) == here(checkpoint, self.near) for parent in parents)

    def _is_before_merge(self, receipt: Receipt) -> bool:
        """Whether the receipt shows the declared base with adapters on it, and so what went into the checkpoint."""
        declared = self.declared
        on_base = testimony.is_named(receipt, declared.base) and not testimony.is_named(receipt, declared.checkpoint)
        return bool(on_base and receipt.adapters and declared.adapters)

    def _adapters_on_checkpoint(self, stated: Declaration) -> None:
        """A checkpoint that already holds the adapters must not have them loaded onto it again."""
        self._adapters()
        if not (self.receipt and stated.base and stated.checkpoint):
            return
        parent = self._trained_on(stated.adapters[0])
        if parent and fit.short_name(parent) == fit.short_name(stated.checkpoint):
            return
        try:
            base = self.case.locator.open(stated.base, self.near, stated.revision)
        except AbsentError as error:
            raise AbsentError(f"the checkpoint under the live adapter may hold it already, but {error}") from error
        if self.case.merge(self.open(stated.checkpoint), base, tuple(map(self.open, stated.adapters))).verified:
            message = f"{stated.checkpoint} holds the adapter already, and the receipt shows it applied a second time"
            self.findings.append(testimony.contradiction(stated, self.receipt, "merge-mismatch", message))

    def _trained_on(self, adapter: str) -> str | None:
        parent = self.open(adapter).config.get("base_model_name_or_path")
        return parent if isinstance(parent, str) else None

    def open_base(self, *, headers_only: bool = False) -> Checkpoint:
        """A field that names the stock model does not outrank the parent that the adapter records."""
        declared = self.declared
        name, trained_on = declared.base, self._trained_on(declared.adapters[0]) if declared.adapters else None
        stock_only = not declared.names_its_parent and not self._is_here(name)
        if trained_on and (not name or (stock_only and fit.short_name(trained_on) != fit.short_name(name))):
            return self.case.locator.open(trained_on, self.near, headers_only=headers_only)
        if not name:
            raise AbsentError("no base is declared")
        revision = declared.revision or (self.receipt.base.revision if self.receipt else None)
        return self.case.locator.open(name, self.near, revision, headers_only=headers_only)

    def _checkpoint(self) -> None:
        """The merge must be right, and a receipt must show that it is what ran."""
        name, receipt = str(self.declared.checkpoint), self.receipt
        doubt = None
        if receipt and self._is_before_merge(receipt):
            self._adapters()
            doubt = None if self.proven else self.detail
        elif receipt:
            doubt = self._doubt_about_checkpoint(receipt, name)
        self._merge(name)
        if doubt and self.proven:
            self._doubt(f"the merge is right, but {doubt}")

    def _doubt_about_checkpoint(self, receipt: Receipt, name: str) -> str | None:
        families = None
        with suppress(AuditError):  # `_merge` says why it cannot be opened
            target = self.open(name)
            if families := testimony.differing_families(receipt, target):
                self.findings.append(testimony.other_weights(self.declared, receipt, target.name, families))
        if receipt.adapters:
            return "the receipt shows an adapter on top of it"
        if families is not None:
            return None
        if self.declared.adapters and receipt.base.digest in self.case.base_fingerprints:
            message = f"{name} is declared, but the receipt shows the plain base"
            self.findings.append(testimony.contradiction(self.declared, receipt, "merge-mismatch", message))
        return testimony.doubt_about_name(receipt, name)

    def _merge(self, name: str) -> None:
        try:
            target = self.open(name)
            adapters = tuple(map(self.open, self.declared.adapters))
            if not adapters:
                raise AbsentError("no adapter is declared, so nothing says what the checkpoint should hold")
            base = self.open_base()
        except AbsentError:
            if not self._recorded(name):
                raise
            return
        merge = self.case.merge(target, base, adapters)
        self.findings += merge.findings
        self.established = Weights(
            target.name,
            "recomputed",
            base=Weights(base.name, "recomputed", base.revision),
            adapters=tuple(Weights(adapter.name, "recomputed") for adapter in adapters),
            modules=merge.merged_modules,
            merged=True,
        )
        undecided = next((module for module in merge.modules if module.verdict == "undecidable"), None)
        self.proven = merge.verified
        self.detail = f"{undecided.name}: {undecided.explanation}" if undecided else "every cell was merged again"

    def _recorded(self, name: str) -> bool:
        """Whether a saved record speaks for this checkpoint, this base and these adapters."""
        declared = self.declared
        records = [
            record
            for record in self.case.records
            if self.recognises(record.target, name) and self.covers(record.base, record.adapters)
        ]
        if len({record.target.hashes for record in records}) != 1:
            return False
        record = max(records, key=lambda record: (bool(record.errors), record.verified))
        related = (Related(record.location, "the record of `audit weights`"),)
        self.findings += [
            Finding(error, declared.location, name, related=related, check="merge-mismatch", severity="error")
            for error in record.errors
        ]
        self.established = replace(
            record.target.weights,
            base=record.base.weights,
            adapters=tuple(adapter.weights for adapter in record.adapters),
            modules=record.merged_modules,
            merged=True,
        )
        tie = "hash" if self._is_here(name) or record.target.hashes <= declared.hashes else "path"
        partial = "" if record.verified else ", rests on a sample or leaves tensors undecided"
        self.proven, self.detail = record.verified, f"{shown(record.location.path)}, matched by {tie}{partial}"
        return True

    def covers(self, base: Recorded, adapters: Sequence[Recorded]) -> bool:
        declared = self.declared
        if declared.adapters and not (
            len(adapters) == len(declared.adapters)
            and all(map(self.recognises, adapters, declared.adapters, strict=True))
        ):
            return False
        if declared.revision and base.revision and not base.revision.startswith(declared.revision):
            return declared.revision == base.name.partition("@")[2]
        name = declared.base
        copies = (fit.short_name(known.partition("@")[0]) for known in (base.name, base.path or ""))
        return not name or self.recognises(base, name) or (not self._is_here(name) and fit.short_name(name) in copies)

    def recognises(self, recorded: Recorded, name: str) -> bool:
        """Files that are here are known by their hashes alone."""
        if self._is_here(name):
            with suppress(AuditError):  # only the configs were brought along
                return recorded.is_of(self.open(name))
        return recorded.hashes <= self.declared.hashes or recorded.goes_by(name)

    def _adapters(self) -> None:
        receipt = self.receipt
        if receipt and not receipt.adapters:
            self._never_loaded(receipt)
            return
        try:
            adapters = [self.open(name) for name in self.declared.adapters]
        except AbsentError as error:
            raise AbsentError(f"an adapter was in effect, but {error}" if receipt else str(error)) from error
        try:
            base = self.open_base(headers_only=True)
            self.findings += [found for adapter in adapters for found in self.case.fit(adapter, base)]
            self.detail = f"the adapter fits its base, but nothing shows that it was loaded; {_ADD_A_RECEIPT}"
        except AuditError as error:
            self.findings += [found for adapter in adapters for found in self.case.values(adapter)]
            self.detail = f"the adapter is here, but {error}"
        if receipt:
            self._recognise(receipt, adapters)

    def _recognise(self, receipt: Receipt, adapters: Sequence[Checkpoint]) -> None:
        # The receipt shows how the adapter did load, which outranks doubts about how it might.
        self.findings = [found for found in self.findings if found.severity == "error"]
        self._base()
        for name, adapter in zip(self.declared.adapters, adapters, strict=True):
            live = testimony.was_live(receipt, adapter)
            if live:
                self._count_modules(receipt, live, name, adapter)
            if live and (scales := testimony.declared_scales(live, adapter)):
                self._contradict(
                    receipt, f"{adapter.name} ran at scale {live.scales[0]:g}, but its config gives {scales[0]:g}"
                )
            elif not live and testimony.can_be_recognised(receipt, adapter):
                self._contradict(receipt, f"{name} is declared, but the receipt shows {self._sibling(receipt)}")
            elif not live:
                self._doubt(f"an adapter was in effect, in a form that cannot be tied to {adapter.name}")
        if len(receipt.adapters) > len(adapters):
            self._doubt("more adapters were in effect than are declared")
        elif self.proven:
            self.detail = "the live adapter had the values of the declared one"

    def _count_modules(self, receipt: Receipt, live: LiveAdapter, name: str, adapter: Checkpoint) -> None:
        """The fingerprint covers what was loaded, of which only a part may have been merged or switched on."""
        stored, missing = len(testimony.adapted_modules(adapter)), testimony.left_out(live, adapter)
        in_effect = len(live.weights.modules) + len(live.idle)
        if in_effect < stored:
            state, check = ("merged", "merge-mismatch") if live.weights.merged else ("active", "adapter-mismatch")
            message = f"{name} has {stored} modules, but the receipt shows only {in_effect} of them {state}"
            notes = [f"left out: {fit.listed(missing)}"] if missing else []
            self.findings.append(testimony.contradiction(self.declared, receipt, check, message, *notes))
        elif missing:
            self._doubt(f"the receipt does not list {fit.listed(missing)}")

    def _sibling(self, receipt: Receipt) -> str:
        for name in self.case.adapters:
            with suppress(AuditError):
                other = name not in self.declared.adapters and self._is_here(name)
                if other and testimony.was_live(receipt, self.open(name)):
                    return name
        return "another adapter"

    def _never_loaded(self, receipt: Receipt) -> None:
        as_stored = True if receipt.base.digest in self.case.base_fingerprints else receipt.as_stored
        if as_stored is None and self._is_here(self.declared.base):
            as_stored = testimony.differing_families(receipt, self.open(str(self.declared.base))) == []
        message = f"{self.declared.adapters[0]} is declared, but the receipt shows"
        self.detail = "no adapter was loaded; if one was merged in memory, take the receipt before `merge_and_unload`"
        if as_stored and self.declared.base:
            self._contradict(receipt, f"{message} the plain base")
        elif as_stored is None:
            self._contradict(receipt, f"{message} no adapter, unless it was merged in memory", "warning")

    def _contradict(self, receipt: Receipt, message: str, severity: Severity = "error") -> None:
        self.findings.append(
            testimony.contradiction(self.declared, receipt, "adapter-mismatch", message, severity=severity)
        )

    def _base(self) -> None:
        declared, receipt = self.declared, self.receipt
        if receipt is None:
            self.detail = f"nothing shows what was loaded; {_ADD_A_RECEIPT}"
            return
        named = declared.base is None or testimony.is_named(receipt, declared.base)
        doubt = testimony.doubt_about_name(receipt, declared.base or receipt.base.name or "", declared.revision)
        self.proven, self.detail = not doubt, doubt or "the live model was the declared one"
        if declared.base and (self._is_here(declared.base) or self.case.locator.reach.fetch):
            base = self.case.locator.open(declared.base, self.near, declared.revision or receipt.base.revision)
            families = testimony.differing_families(receipt, base)
            if families:
                self.findings.append(testimony.other_weights(declared, receipt, base.name, families))
            elif families is not None:
                self.proven, self.detail = True, "the live model had the values of the declared one"
        elif families := max((testimony.differing_from_receipt(receipt, one) for one in self.case.plain), default=[]):
            self.findings.append(testimony.other_weights(declared, receipt, str(receipt.base.name), families))
        if receipt.adapters and not declared.adapters:
            self._doubt("the receipt shows an adapter, and the result file names none")
        if not named and not self.proven and not self.findings:
            message = f"{declared.base} is declared, but {self.detail}"
            self.findings.append(
                testimony.contradiction(declared, receipt, "merge-mismatch", message, severity="warning")
            )
