"""Pairs each tensor of a checkpoint with its counterpart in the base, and with the steps that are claimed for it."""

from collections.abc import Sequence
from dataclasses import dataclass

from audit.errors import AuditError
from audit.weights import names
from audit.weights.adapter import Adapter, lay_onto
from audit.weights.checkpoint import Checkpoint
from audit.weights.names import HEAD
from audit.weights.steps import LowRank, Replace, Step
from audit.weights.tensors import Tensor


@dataclass(frozen=True, slots=True)
class Change:
    """What one adapter does to one tensor."""

    adapter: Adapter
    steps: tuple[Step, ...]


@dataclass(frozen=True, slots=True)
class Job:
    key: str
    target: Tensor | None
    base: Tensor | None
    changes: tuple[Change, ...]
    obstacle: str | None
    """Why the claimed change cannot be recomputed."""
    other_changes: tuple[Change, ...]
    other_bases: tuple[tuple[str, Tensor], ...]

    @property
    def steps(self) -> tuple[Step, ...]:
        return steps_of(self.changes)


def steps_of(changes: Sequence[Change]) -> tuple[Step, ...]:
    return tuple(step for change in changes for step in change.steps)


class Plan:
    def __init__(
        self, target: Checkpoint, base: Checkpoint, adapters: Sequence[Checkpoint], candidates: Sequence[Checkpoint]
    ) -> None:
        self._target = names.by_canonical_name(target.tensors)
        self._fused = any(map(names.is_fused, self._target))
        self._base = self._comparable(base)
        if self._fused and not any(map(names.is_fused, self._base)):
            self._target, self._fused = names.unfused(self._target), False
        model_type = base.config.get("model_type")
        self.adapters = [lay_onto(adapter, self._base, model_type) for adapter in adapters]
        self._other_adapters = [lay_onto(other, self._base, model_type) for other in candidates if other.is_adapter]
        self._other_bases = {other.name: self._comparable(other) for other in candidates if not other.is_adapter}
        self._embedding = names.embedding_name(self._target)
        untied = self._base_is_untied(base) or any(map(self._unties, self.adapters))
        self._tied = not untied and self._embedding is not None and (HEAD not in self._target or is_tied(target))
        # An output layer that is stored, or that an adapter stores, needs a verdict of its own.
        if not self._tied or HEAD in self._target:
            self._target, self._base = names.with_head(self._target), names.with_head(self._base)
        towers = {None, *map(names.tower, self._target)}
        claimed = {name for adapter in self.adapters for name in adapter.steps} - ({HEAD} if self._tied else set())
        every = dict.fromkeys([*self._target, *self._base, *claimed])
        unimportant = {
            name
            for name in every
            if name not in claimed
            and (name not in self._target or name not in self._base)
            and (names.is_buffer(name) or names.tower(name) not in towers or (name == HEAD and self._tied))
        }
        self.left_out = sorted(self._key(name) for name in unimportant)
        """Buffers that only one side saved, and whole parts that the checkpoint was saved without."""
        jobs = (self._job(name) for name in every if name not in unimportant)
        self.jobs = sorted(jobs, key=lambda job: names.natural_order(job.key))

    def _comparable(self, model: Checkpoint) -> dict[str, Tensor]:
        if model.is_adapter:
            raise AuditError(f"{model.name} is an adapter, so it cannot be the base; give it as --adapter")
        tensors = names.by_canonical_name(model.tensors)
        return tensors if self._fused else names.unfused(tensors)

    def _base_is_untied(self, base: Checkpoint) -> bool:
        return HEAD in self._base and not is_tied(base)

    def _unties(self, adapter: Adapter) -> bool:
        steps = [*adapter.steps.get(HEAD, []), *adapter.steps.get(self._embedding or "", [])]
        copies = any(isinstance(step, Replace) and "base_layer" not in step.values.key for step in steps)
        return copies and not any(isinstance(step, LowRank) for step in steps)

    def _key(self, name: str) -> str:
        tensor = self._target.get(name) or self._base.get(name)
        return tensor.key if tensor else name

    def _job(self, name: str) -> Job:
        # Tied layers are one tensor, so a merge into either changes both.
        tied = [str(self._embedding), HEAD]
        shared = tied if self._tied and name in tied else [name]
        obstacles = (_obstacle(adapter, part) for adapter in self.adapters for part in shared)
        other_bases = (
            (label, names.with_head(held) if name == HEAD else held) for label, held in self._other_bases.items()
        )
        return Job(
            self._key(name),
            self._target.get(name),
            self._base.get(name),
            _changes(self.adapters, shared),
            next(filter(None, obstacles), None),
            _changes(self._other_adapters, shared),
            tuple((label, held[name]) for label, held in other_bases if name in held),
        )


def is_tied(model: Checkpoint) -> bool:
    return model.config.get("tie_word_embeddings") is True


def _changes(adapters: Sequence[Adapter], shared: Sequence[str]) -> tuple[Change, ...]:
    changes = []
    for adapter in adapters:
        steps = [step for name in shared for step in adapter.steps.get(name, [])]
        # Stored tensors take effect on loading, before anything is merged.
        changes.append(Change(adapter, tuple(sorted(steps, key=lambda step: not isinstance(step, Replace)))))
    return tuple(change for change in changes if change.steps)


def _obstacle(adapter: Adapter, name: str) -> str | None:
    if variant := adapter.config.unsupported or adapter.unsupported.get(name):
        return f"{adapter.checkpoint.name} uses {variant}, whose merge is not recomputed"
    return f"{adapter.checkpoint.name} does not fit this tensor" if name in adapter.misshapen else None
