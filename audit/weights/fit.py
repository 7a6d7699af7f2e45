"""Whether an adapter would load onto a base and do something there. Only the base's headers are read."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from audit.errors import AuditError
from audit.evidence.findings import Finding, Severity
from audit.evidence.location import Location
from audit.spelling import first_few
from audit.weights import names
from audit.weights.adapter import PEFT_PREFIX, Adapter, lay_onto
from audit.weights.arrays import NUMPY
from audit.weights.checkpoint import Checkpoint
from audit.weights.prediction import blocks
from audit.weights.steps import AddBias, LowRank, Replace, ReplaceRows, Step
from audit.weights.tensors import FLOATS, Tensor

_NAMED = 3
_FACTOR = re.compile(r"(.+)\.lora_(embedding_)?[AB](\.weight)?$")


@dataclass(frozen=True, slots=True)
class Coverage:
    """The layers in which the base has a kind of module, and those in which the adapter changes it."""

    kind: str
    layers: tuple[int | None, ...]
    adapted: tuple[int | None, ...]


def listed(items: Collection[str]) -> str:
    return first_few(sorted(items, key=names.natural_order), _NAMED)


def coverage(adapter: Adapter, base: Checkpoint) -> tuple[Coverage, ...]:
    layers: dict[str, set[int | None]] = defaultdict(set)
    adapted: dict[str, set[int | None]] = defaultdict(set)
    for name, tensor in names.with_head(names.by_canonical_name(base.tensors)).items():
        if (len(tensor.shape) == 2 or names.is_fused(name)) and not names.is_buffer(name):
            stack, layer, kind = names.layer_and_kind(name.removesuffix(".weight"))
            kind = f"{stack}.*.{kind}" if stack else kind
            layers[kind].add(layer)
            adapted[kind].update([layer] if name in adapter.steps else [])
    return tuple(
        Coverage(
            kind, tuple(sorted(layers[kind], key=lambda n: n or 0)), tuple(sorted(adapted[kind], key=lambda n: n or 0))
        )
        for kind in sorted(layers)
    )


def laid(checkpoint: Checkpoint, base: Checkpoint) -> Adapter:
    if base.is_adapter:
        raise AuditError(f"{base.name} is an adapter, so it cannot be the base")
    return lay_onto(checkpoint, names.by_canonical_name(base.tensors), base.config.get("model_type"))


def examine(checkpoint: Checkpoint, base: Checkpoint) -> list[Finding]:
    adapter = laid(checkpoint, base)
    return [*defects(adapter, base, read_values=True), *hazards(adapter, base)]


def defects(adapter: Adapter, base: Checkpoint, *, read_values: bool) -> list[Finding]:
    """What is wrong with the adapter itself, however it is loaded or merged."""
    if adapter.config.unsupported:
        return []
    return [
        *_unmatched(adapter, base),
        *_config(adapter),
        *(empty_or_broken(adapter.checkpoint) if read_values else ()),
    ]


def hazards(adapter: Adapter, base: Checkpoint) -> list[Finding]:
    """What would make PEFT load less than the adapter holds, or load it onto other weights."""
    found = list(_other_base(adapter, base))
    if adapter.config.unsupported:
        return found
    return [*_prefixes(adapter, base), *_targets(adapter, base), *found]


def _finding(
    adapter: Checkpoint, topic: str, message: str, *notes: str, option: str | None = None, severity: Severity = "error"
) -> Finding:
    place = Location(next(iter(adapter.tensors.values())).source.path)
    if option and adapter.config_path:
        place = Location(adapter.config_path, pointer=(option,) if option in adapter.config else ())
    return Finding(message, place, topic, notes=notes, check="adapter-mismatch", severity=severity)


def _unmatched(adapter: Adapter, base: Checkpoint) -> Iterator[Finding]:
    if keys := set(adapter.unmatched):
        message = f"{len(keys)} of the adapter's {len(adapter.checkpoint.tensors)} keys match nothing in {base.name}"
        yield _finding(
            adapter.checkpoint, "unmatched keys", message, listed(keys), "PEFT loads the rest and only warns"
        )
    if shapes := list(dict.fromkeys(adapter.misshapen.values())):
        message = f"the adapter has the wrong shape for {base.name} in {len(shapes)} of its modules"
        yield _finding(adapter.checkpoint, "shapes", message, *shapes[:_NAMED])


def _low_rank(adapter: Adapter) -> dict[str, LowRank]:
    steps = ((name, step) for name, held in adapter.steps.items() for step in held)
    return {adapter.modules[name]: step for name, step in steps if isinstance(step, LowRank)}


def _config(adapter: Adapter) -> Iterator[Finding]:
    config, steps = adapter.config, _low_rank(adapter)
    if wrong := [module for module, step in steps.items() if step.rank != config.rank(module)]:
        message = f"the config gives rank {config.rank(wrong[0]):g}, but the tensors have rank {steps[wrong[0]].rank}"
        yield _finding(adapter.checkpoint, "rank", message, f"in {listed(wrong)}", option="r")
    dora = bool(config.options.get("use_dora"))
    if wrong := [module for module, step in steps.items() if bool(step.magnitude) != dora]:
        message = f"use_dora is {str(dora).lower()}, but the adapter has {'no ' * dora}DoRA magnitudes"
        yield _finding(adapter.checkpoint, "dora", message, f"in {listed(wrong)}", option="use_dora")
    biases = any(isinstance(step, AddBias) for held in adapter.steps.values() for step in held)
    if biases and not config.options.get("lora_bias"):
        yield _finding(
            adapter.checkpoint, "bias", "the adapter has lora_B biases, but lora_bias is off", option="lora_bias"
        )


def empty_or_broken(checkpoint: Checkpoint) -> list[Finding]:
    """What the adapter's values show without any base."""
    largest = {key: _largest(tensor) for key, tensor in checkpoint.tensors.items() if tensor.dtype in FLOATS}
    findings = []
    if broken := [key for key, value in largest.items() if not np.isfinite(value)]:
        message = f"{len(broken)} of the adapter's tensors hold NaN or infinity"
        findings.append(_finding(checkpoint, "not finite", message, listed(broken)))
    modules = {key: found[1].removeprefix(PEFT_PREFIX) for key in largest if (found := _FACTOR.match(key))}
    idle = {module for key, module in modules.items() if largest[key] == 0}
    count = len(set(modules.values()))
    unscaled = checkpoint.config.get("lora_alpha") == 0 and not checkpoint.config.get("alpha_pattern")
    if count and (len(idle) == count or unscaled):
        why = "lora_alpha is 0" if unscaled else "it was saved untrained, or from a model whose weights were sharded"
        findings.append(_finding(checkpoint, "zero", f"the adapter's LoRA update is zero in all {count} modules", why))
    elif idle:
        message = f"the adapter's update is zero in {len(idle)} of its {count} modules"
        findings.append(_finding(checkpoint, "zero", message, listed(idle), severity="warning"))
    return findings


def _largest(tensor: Tensor) -> float:
    return float(np.max([abs(NUMPY.read(tensor, rows)).max() for rows in blocks(tensor, NUMPY)], initial=0))


def _stored(step: Step) -> Tensor:
    if isinstance(step, Replace | ReplaceRows):
        return step.values
    return step.a if isinstance(step, LowRank) else step.bias


def _prefixes(adapter: Adapter, base: Checkpoint) -> Iterator[Finding]:
    held = names.by_canonical_name(base.tensors)
    pairs = {name: (_stored(steps[-1]).key, held[name].key) for name, steps in adapter.steps.items() if name in held}
    causal = adapter.config.options.get("task_type") is not None
    lost, class_bound = {}, {}
    for key, base_key in pairs.values():
        ours, theirs = names.prefix(key.removeprefix(PEFT_PREFIX)), names.prefix(base_key)
        extra = set(ours.split(".")) - {"model", "language_model", ""}
        if not key.startswith(PEFT_PREFIX) or re.search(r"\.lora_\w+\.\w+\.(weight|bias)$", key):
            lost[key] = base_key
        elif ours == theirs or (not theirs and ours.count(".") == 1 and ours != "_orig_mod."):
            continue  # a checkpoint of the bare model gains its prefix on loading
        elif "language_model" in theirs and not extra and "language_model" in ours:
            continue  # transformers renames between its old and new multimodal layouts
        elif ("language_model" in theirs and ours == "model.") or (not ours and not causal):
            class_bound[key] = base_key
        else:
            lost[key] = base_key
    if lost:
        message = (
            f"the keys of {len(lost)} of {len(pairs)} tensors would match nothing on load: their prefix or name differs"
        )
        yield _finding(
            adapter.checkpoint, "prefix", message, *_example(lost), "PEFT only warns, and the model stays the base"
        )
    if class_bound:
        message = (
            "the adapter's keys lack a prefix of the checkpoint's, so it loads only onto the class it was trained on"
        )
        note = "under the checkpoint's own class, or a server that goes by its names, they match nothing"
        yield _finding(adapter.checkpoint, "class", message, *_example(class_bound), note, severity="warning")


def _example(pairs: dict[str, str]) -> Sequence[str]:
    return f"adapter: {min(pairs)}", f"base:    {pairs[min(pairs)]}"


def _targets(adapter: Adapter, base: Checkpoint) -> Iterator[Finding]:
    config = adapter.config
    modules = {module: name for name, module in adapter.modules.items()}
    untargeted = [
        module
        for module, name in modules.items()
        if not (
            config.targets(module) or config.targets_parameter(module) or config.targets_parameter(f"{module}.weight")
        )
        and not (name == names.HEAD and config.options.get("ensure_weight_tying"))
        and config.options.get("target_modules") not in (None, "all-linear")
    ]
    if untargeted:
        message = f"the config does not target {len(untargeted)} modules that the adapter holds, so they would not load"
        yield _finding(adapter.checkpoint, "untargeted", message, listed(untargeted), option="target_modules")
    loaded = _loaded_modules(adapter, base)
    if empty := [module for name, module in loaded.items() if name not in adapter.modules and config.targets(module)]:
        message = f"the config targets {len(empty)} modules for which the adapter holds no tensors"
        yield _finding(adapter.checkpoint, "no tensors", message, listed(empty), option="target_modules")
    known = [f".{key}." for key in (*base.tensors, *modules, names.HEAD)]
    wanted = config.options.get("target_modules")
    if isinstance(wanted, list) and (
        idle := [str(name) for name in wanted if not any(f".{name}." in key for key in known)]
    ):
        message = f"target_modules names {listed(idle)}, which {base.name} does not have"
        yield _finding(adapter.checkpoint, "idle targets", message, option="target_modules", severity="warning")


def _loaded_modules(adapter: Adapter, base: Checkpoint) -> dict[str, str]:
    """The base's matrices in the stacks of layers that the adapter touches, named as the adapter would name them."""
    prefixes = {names.layer_and_kind(name)[0]: names.prefix(module) for name, module in adapter.modules.items()}
    depth = base.config.get("num_hidden_layers")
    found = {}
    for name, tensor in names.by_canonical_name(base.tensors).items():
        stack, layer, kind = names.layer_and_kind(name)
        # Layers past the configured depth predict further tokens, and experts are parameters in memory, not modules.
        in_memory = layer is not None and not (isinstance(depth, int) and layer >= depth) and "experts." not in kind
        if in_memory and stack in prefixes and len(tensor.shape) == 2 and name.endswith(".weight"):
            found[name] = prefixes[stack] + name.removesuffix(".weight")
    return found


def _other_base(adapter: Adapter, base: Checkpoint) -> Iterator[Finding]:
    declared, revision = (adapter.config.options.get(key) for key in ("base_model_name_or_path", "revision"))
    if isinstance(declared, str) and declared and not goes_by(base, declared):
        message = f"the adapter declares the base {declared}, not {base.name}"
        note = "these may be copies of one model; an adapter's weights cannot tell which base it was trained on"
        yield _finding(adapter.checkpoint, "base", message, note, option="base_model_name_or_path", severity="warning")
    elif (
        re.fullmatch("[0-9a-f]{7,40}", str(revision)) and base.revision and not base.revision.startswith(str(revision))
    ):
        message = f"the adapter declares revision {revision} of its base, not {base.revision}"
        yield _finding(adapter.checkpoint, "revision", message, option="revision", severity="warning")


def goes_by(model: Checkpoint, name: str) -> bool:
    """Whether `name`, perhaps from another machine, is a name of this model."""
    known = (model.name.partition("@")[0], str(model.path.resolve()), str(model.config.get("_name_or_path")))
    return short_name(name) in map(short_name, known)


def short_name(name: str) -> str:
    cached = re.search(r"models--[^/]*--([^/]+)/snapshots/", name)
    path = Path(name)
    return (cached[1] if cached else path.parent.name if path.suffix == ".safetensors" else path.name).lower()
