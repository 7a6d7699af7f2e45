"""The answer to: is this checkpoint that base plus those adapters?"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from audit.evidence.findings import Finding
from audit.evidence.location import Location
from audit.weights import fit, names
from audit.weights.arrays import NUMPY, arrays_for
from audit.weights.checkpoint import Checkpoint
from audit.weights.plan import Plan, is_tied
from audit.weights.tensors import LocalFile
from audit.weights.trial import Trial
from audit.weights.verdicts import Module, judge_all

_DESCRIPTIONS = ("changed", "low-rank", "edited-rows")
_CAUSES_SHOWN = 8


@dataclass(frozen=True, slots=True)
class Merge:
    modules: tuple[Module, ...]
    sampled: bool
    findings: tuple[Finding, ...]
    left_out: tuple[str, ...]
    device: str

    @property
    def verified(self) -> bool:
        """Every cell was read, every tensor is as claimed, and none was left undecided."""
        sound = not any(finding.severity == "error" for finding in self.findings)
        return sound and not self.sampled and all(module.verdict == module.expected for module in self.modules)

    @property
    def decided(self) -> bool:
        claimed = [module for module in self.modules if module.expected == "merged"] or self.modules
        refuted = any(finding.severity == "error" for finding in self.findings)
        return refuted or any(module.verdict != "undecidable" for module in claimed)

    @property
    def merged_modules(self) -> tuple[str, ...]:
        return tuple(module.name for module in self.modules if module.verdict == "merged")

    @property
    def survival(self) -> tuple[float, float] | None:
        """How much of the update is left after rounding, and by what share of its norm the change misses it."""
        parts = [module.survival for module in self.modules if module.survival]
        intended = sum(part.intended for part in parts)
        if not 0 < intended < math.inf:
            return None
        return sum(part.kept for part in parts) / intended, math.sqrt(sum(part.error for part in parts) / intended)


def verify_merge(
    target: Checkpoint,
    base: Checkpoint,
    adapters: Sequence[Checkpoint],
    candidates: Sequence[Checkpoint] = (),
    *,
    quick: bool = False,
    device: str = "auto",
) -> Merge:
    plan = Plan(target, base, adapters, candidates)
    arrays = arrays_for(device, 0 if quick else sum(tensor.cells for tensor in target.tensors.values()))
    sources = {type(tensor.source) for model in (target, base, *adapters) for tensor in model.tensors.values()}
    modules = judge_all(plan.jobs, arrays, quick=quick, remote=sources != {LocalFile})
    findings = [*_mismatch(modules, target, base, adapters), *_retied(target, quick)]
    # A merge that is there settles every doubt about how the adapter would load.
    doubtful = any(module.verdict != module.expected for module in modules)
    for adapter in plan.adapters:
        findings += fit.defects(adapter, base, read_values=doubtful)
        findings += fit.hazards(adapter, base) if findings else []
    return Merge(modules, quick, _one_per_cause(findings), tuple(plan.left_out), arrays.device)


def _one_per_cause(findings: list[Finding]) -> tuple[Finding, ...]:
    """Next to a failed merge, a doubt about the adapter is a possible reason and no finding of its own."""
    if not findings or findings[0].check != "merge-mismatch":
        return tuple(findings)
    reasons = tuple(f"possibly why: {finding.message}" for finding in findings if finding.severity != "error")
    errors = [finding for finding in findings if finding.severity == "error"]
    return replace(errors[0], notes=errors[0].notes + reasons), *errors[1:]


def _mismatch(
    modules: Sequence[Module], target: Checkpoint, base: Checkpoint, adapters: Sequence[Checkpoint]
) -> Iterator[Finding]:
    groups: dict[tuple[str, str], list[Module]] = defaultdict(list)
    for module in modules:
        if module.contradicts:
            groups[module.expected, module.explanation].append(module)
    if not groups:
        return
    ranked = sorted(groups.values(), key=lambda group: (group[0].cause in _DESCRIPTIONS, -len(group)))
    claim = " + ".join(model.name for model in (base, *adapters))
    instead = _instead(modules, ranked, bool(adapters))
    yield Finding(
        f"{target.name} is not {claim}: {instead}",
        Location(target.path),
        subject=" + ".join(fit.short_name(model.path.absolute().as_posix()) for model in (base, *adapters)),
        stated=claim,
        recomputed=instead,
        notes=tuple(_note(group) for group in ranked[:_CAUSES_SHOWN]),
        check="merge-mismatch",
        severity="error",
    )


def _instead(modules: Sequence[Module], ranked: list[list[Module]], has_adapters: bool) -> str:
    first, wrong = ranked[0][0], [module for group in ranked for module in group]
    untargeted = [module for module in modules if module.expected == "unchanged"]
    strays = [module for module in wrong if module.expected == "unchanged"]
    merged = sum(module.verdict == "merged" for module in modules)
    if len(wrong) == 1:
        outside = "changed outside the adapter's targets: " if strays and has_adapters else ""
        return f"{outside}{first.name}: {first.described}"
    if first.cause == "not-merged" and merged and first.verdict == "unchanged":
        return f"merged in {merged} of {len(modules) - len(untargeted)} modules only; not merged in {_names(ranked[0])}"
    if first.cause in ("other-base", "nf4-base", "missing", "extra"):
        return _summary(ranked[0])
    if 2 * sum(module.cause == "changed" for module in strays) > len(untargeted) and not merged:
        scope = " that no adapter targets" if has_adapters else ""
        return f"another base, or a full fine-tune: {len(strays)} of {len(untargeted)} tensors{scope} differ"
    if len(strays) == len(wrong) and has_adapters:
        return f"changed outside the adapter's targets, in {_names(strays)}"
    return _summary(next((group for group in ranked if group[0].expected == "merged"), ranked[0]))


def _summary(group: list[Module]) -> str:
    return group[0].described if group[0].cause == "wrong-scale" else group[0].explanation


def _names(group: Sequence[Module]) -> str:
    return fit.listed([module.name for module in group])


def _note(group: list[Module]) -> str:
    if len(group) == 1:
        return f"{group[0].name}: {group[0].described}"
    example = f" (in the first, {group[0].detail})" if group[0].detail else ""
    return f"{len(group)} tensors: {group[0].explanation}{example}: {_names(group)}"


def _retied(target: Checkpoint, quick: bool) -> Iterator[Finding]:
    tensors = names.by_canonical_name(target.tensors)
    head, embedding = tensors.get(names.HEAD), tensors.get(names.embedding_name(tensors) or "")
    if not (head and embedding and target.config_path and is_tied(target)):
        return
    if not Trial(head, NUMPY, quick=quick).equals(embedding):
        yield Finding(
            f"{target.name} stores an lm_head of its own, but its config ties it to the embedding",
            Location(target.config_path, pointer=("tie_word_embeddings",)),
            subject="tied weights",
            notes=("a loader that follows the config overwrites one with the other",),
            check="merge-mismatch",
            severity="error",
        )
