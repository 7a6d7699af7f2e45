"""Whether a comparison's baseline is the right one, and which stored condition would be."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from audit.comparisons.arm import Arm
from audit.comparisons.comparison import Comparison
from audit.comparisons.declared import Condition, Design
from audit.comparisons.identity import Identity, is_published, sounds_like_base
from audit.comparisons.lineage import Lineage, Names, Parent
from audit.comparisons.shelf import Shelf
from audit.evidence.location import Location
from audit.evidence.quantity import Quantity


@dataclass(frozen=True)
class Misplaced:
    """A fault in the choice of baseline."""

    kind: Literal["skipped parent", "closer control", "other base"]
    why: str
    record: Location | None = None
    """Where that is recorded."""
    instead: Comparison | None = None
    """The treatment against the right baseline, if that one's result is stored."""


@dataclass(frozen=True)
class Baselines:
    design: Design
    lineage: Callable[[], Lineage]
    """The receipts, which are read only for a treatment that records its weights."""
    shelf: Callable[[], Shelf]
    """Every stored result, which is read only once a baseline is in doubt."""

    def fault(self, comparison: Comparison) -> Misplaced | None:
        return self._by_manifest(comparison) or self._skipped_parent(comparison) or self._other_base(comparison)

    def _by_manifest(self, comparison: Comparison) -> Misplaced | None:
        baseline, treatment = (self.design.condition_of(arm.run) for arm in (comparison.baseline, comparison.treatment))
        if not (baseline and treatment):
            return None
        if baseline.name in self._declared_ancestors(treatment)[1:]:
            parent = self.design.conditions[treatment.parent or ""]
            why = f"{treatment.name} was trained on top of {parent.name}, not of {baseline.name}"
            return Misplaced("skipped parent", why, instead=_against(comparison, parent))
        gap = treatment.differs_from(baseline)
        tested = gap.intersection(comparison.factors)
        controls = [c for c in self.design.conditions.values() if tested and tested <= treatment.differs_from(c) < gap]
        for control in sorted(controls, key=lambda control: len(treatment.differs_from(control))):
            instead = _against(comparison, control)
            if instead and instead.paired:
                ours, theirs = (", ".join(sorted(factors)) for factors in (gap, treatment.differs_from(control)))
                why = (
                    f"{treatment.name} differs from {baseline.name} in {ours}, but from {control.name} only in {theirs}"
                )
                return Misplaced("closer control", why, instead=instead)
        return None

    def _declared_ancestors(self, condition: Condition) -> list[str]:
        found: list[str] = []
        while condition.parent and condition.parent not in found:
            found.append(condition.parent)
            condition = self.design.conditions[condition.parent]
        return found

    def _skipped_parent(self, comparison: Comparison) -> Misplaced | None:
        named = Identity.of(comparison.treatment.settings).parts
        if not named or all(assertion.credits_several for assertion in comparison.assertions):
            return None
        baseline, treatment = comparison.baseline, comparison.treatment
        ancestors = self.lineage().ancestors(self.lineage().names_of(treatment.settings))
        if not ancestors or ancestors[0].stock:
            return None
        parent, ours = ancestors[0], self.lineage().names_of(baseline.settings)
        if not ours.known or ours.meet(parent.names) or not self._is_upstream(baseline, ours, ancestors):
            return None
        stored = self._stored_run(comparison, parent.names)
        if not parent.evident and (stored is None or sounds_like_base(stored.baseline.name)):
            return None
        name = stored.baseline.name if stored else parent.names
        why = f"{treatment.name} was trained on top of {name}, not of {baseline.name}"
        return Misplaced("skipped parent", why, parent.location, stored)

    def _is_upstream(self, baseline: Arm, weights: Names, ancestors: Sequence[Parent]) -> bool:
        """Whether it is an earlier ancestor or the base. A sibling or another method is a fair control."""
        if any(weights.meet(ancestor.names) for ancestor in ancestors):
            return True
        identity = Identity.of(baseline.settings)
        published = not identity.trained and is_published(identity.own)
        return self.lineage().parent(weights) is None and (published or sounds_like_base(baseline.name))

    def _stored_run(self, comparison: Comparison, weights: Names) -> Comparison | None:
        shelf, treatment = self.shelf(), comparison.treatment
        for source in shelf.counterparts(treatment.source):
            arm = shelf.arms(source, treatment.source)[0]
            if self.lineage().names_of(arm.settings).meet(weights):
                found = replace(comparison, baseline=arm)
                if (found.paired or not comparison.paired) and not found.mismatches:
                    return found
        return None

    def _other_base(self, comparison: Comparison) -> Misplaced | None:
        """Two models may be compared as such. An adapter's gain, though, is over the model that it was put on."""
        ours, theirs = (Identity.of(arm.settings) for arm in (comparison.baseline, comparison.treatment))
        if not theirs.text("adapter") or {"model", "revision"}.intersection(comparison.factors):
            return None
        for part in ("model", "revision"):
            one, other = ours.text(part), theirs.text(part)
            # A local path or a bare label may be a copy of anything.
            known = part == "revision" or (is_published(one) and is_published(other))
            if known and part in ours.differing(theirs) and not ours.text("checkpoint"):
                why = f"{comparison.treatment.name} is an adapter on {part} {other}, but the baseline ran {one}"
                return Misplaced("other base", why, ours.parts[part].location, self._own_base(comparison, theirs))
        return None

    def _own_base(self, comparison: Comparison, tuned: Identity) -> Comparison | None:
        shelf, treatment = self.shelf(), comparison.treatment
        for source in shelf.counterparts(treatment.source):
            arm = shelf.arms(source, treatment.source)[0]
            if Identity.of(arm.settings).differing(tuned) == ["adapter"] and not Identity.of(arm.settings).trained:
                return replace(comparison, baseline=arm)
        return None


def _against(comparison: Comparison, condition: Condition) -> Comparison | None:
    """The same comparison with a declared condition as its baseline, if that has the metric."""
    source, run = comparison.treatment.source, condition.run
    if not (isinstance(source, Quantity) and comparison.treatment.run):
        return None
    filters = tuple(pair for pair in source.where if pair[0] not in comparison.treatment.run.roles.conditions)
    if not all(field in run.table.columns for field in (source.measure.field, *dict(filters))):
        return None
    run = replace(run, where=(*run.where, *filters))
    return replace(comparison, baseline=Arm.of(run, source.measure, condition.name)) if len(run.rows) else None
