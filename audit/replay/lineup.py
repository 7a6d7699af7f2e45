"""The weights that may have written a run: the declared ones, and the alternatives."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from audit.errors import AuditError
from audit.weights import fit
from audit.weights.checkpoint import Access, Checkpoint, open_checkpoint
from audit.weights.identity import Weights
from audit.weights.inquiry import Inquiry
from audit.weights.locator import AbsentError

BASE = "base"
_MOST_FOUND_ADAPTERS = 12


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    model: Checkpoint
    adapters: tuple[Checkpoint, ...] = ()

    @property
    def weights(self) -> Weights:
        model = Weights(self.model.name, "replayed", self.model.revision)
        if not self.adapters and self.name != BASE:
            return model
        modules = (module for adapter in self.adapters for module in fit.laid(adapter, self.model).modules.values())
        adapters = tuple(Weights(adapter.name, "replayed") for adapter in self.adapters)
        return Weights(None, "replayed", base=model, adapters=adapters, modules=tuple(dict.fromkeys(modules)))


@dataclass(frozen=True)
class Overrides:
    """What the user names: paths from the working directory, or Hub ids."""

    base: str | Path | None = None
    adapters: Sequence[str | Path] = ()
    """`none` declares the bare base."""
    candidates: Sequence[str | Path] = ()


@dataclass
class Lineup:
    candidates: list[Candidate] = field(default_factory=list)
    """The declared one first."""
    left_out: list[str] = field(default_factory=list)
    """Why an alternative could not be tried."""


def line_up(inquiry: Inquiry, overrides: Overrides) -> Lineup:
    """The alternatives are the bare base, the user's, and the adapters that the experiment holds or names."""
    declared, base = _declared(inquiry, overrides)
    lineup, hashes = Lineup([declared]), cache(Checkpoint.hashes)
    # A merged checkpoint is not to be told from the adapter that it is said to hold.
    own = [*declared.adapters]
    if not own and declared.model is not base:
        held = [name for name in inquiry.declared.adapters if inquiry.case.locator.local(name, inquiry.near)]
        own = [inquiry.open(name) for name in held]

    def add(opened: Checkpoint) -> None:
        if not opened.is_adapter:
            if all(known.adapters or known.model.path != opened.path for known in lineup.candidates):
                lineup.candidates.append(Candidate(BASE if opened is base else opened.name, opened))
            return
        alone = [known.adapters[0] for known in lineup.candidates if len(known.adapters) == 1] + own * (len(own) == 1)
        if all(hashes(known) != hashes(opened) for known in alone):
            lineup.candidates.append(_adapted(base or declared.model, [opened]))

    if base is None:
        lineup.left_out.append("the checkpoint's base is not here; name it with --candidate")
    for opened in (*filter(None, [base]), *map(_named, overrides.candidates)):
        add(opened)
    locator = inquiry.case.locator
    found = list({locator.local(name, inquiry.near) or name: name for name in inquiry.case.adapters if base}.values())
    for name in found[:_MOST_FOUND_ADAPTERS]:
        try:
            add(inquiry.open(name))
        except AuditError as error:
            lineup.left_out.append(str(error))
    if surplus := found[_MOST_FOUND_ADAPTERS:]:
        lineup.left_out.append(f"{len(surplus)} more adapters are in the experiment; name any with --candidate")
    return lineup


def _named(name: str | Path) -> Checkpoint:
    return open_checkpoint(name, Access())


def _declared(inquiry: Inquiry, overrides: Overrides) -> tuple[Candidate, Checkpoint | None]:
    """The declared weights, and the base beneath them if that is here."""
    stated = inquiry.declared
    if stated.checkpoint and not overrides.adapters:
        try:
            merged = inquiry.open(stated.checkpoint)
        except AbsentError:
            if not stated.adapters and not overrides.base:
                raise
        else:
            return Candidate(merged.name, merged), _base_if_here(inquiry, overrides)
    adapters = [_named(name) for name in overrides.adapters if str(name).lower() != "none"]
    if not overrides.adapters:
        adapters = [inquiry.open(name) for name in stated.adapters]
    if overrides.base:
        base = _named(overrides.base)
    elif overrides.adapters:
        parent = adapters[0].config.get("base_model_name_or_path") if adapters else None
        base = replace(inquiry, declared=replace(stated, base=stated.base or parent, adapters=())).open_base()
    else:
        base = inquiry.open_base()
    return _adapted(base, adapters), base


def _base_if_here(inquiry: Inquiry, overrides: Overrides) -> Checkpoint | None:
    try:
        return _named(overrides.base) if overrides.base else inquiry.open_base()
    except AbsentError:
        return None


def _adapted(base: Checkpoint, adapters: Sequence[Checkpoint]) -> Candidate:
    if base.is_adapter:
        raise AuditError(f"{base.name} is an adapter, so it cannot be the base")
    for adapter in adapters:
        laid = fit.laid(adapter, base)
        # This also keeps out `megatron_config`, with which a config names a module for PEFT to import.
        if laid.config.unsupported:
            raise AuditError(f"{adapter.name} uses {laid.config.unsupported}, which replay does not load")
        if defects := [found for found in fit.defects(laid, base, read_values=False) if found.severity == "error"]:
            raise AuditError(f"{adapter.name} does not fit: {defects[0].message}")
    return Candidate(" + ".join(adapter.name for adapter in adapters) or BASE, base, tuple(adapters))
