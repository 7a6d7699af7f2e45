"""Reads a stored receipt, and holds it against what the run declares and against the files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from audit.errors import UnreadableError
from audit.evidence.findings import Finding, Related, Severity
from audit.evidence.location import Location
from audit.evidence.paths import ends_alike
from audit.evidence.stored import Setting
from audit.weights.adapter import PEFT_PREFIX
from audit.weights.checkpoint import HUB_ID, Checkpoint
from audit.weights.declared import Declaration
from audit.weights.fingerprint import agreement, factor_fingerprint, family, stored_type
from audit.weights.fit import listed, short_name
from audit.weights.identity import Weights
from audit.weights.lora_config import LoraConfig
from audit.weights.names import canonical
from audit.weights.precision import BITSANDBYTES, live_quantization
from audit.weights.receipt import RECEIPT_VERSION
from audit.weights.tensors import FLOATS

_COMMIT = re.compile("[0-9a-f]{7,40}")
_FIRST_FACTOR = re.compile(r"(.+)\.lora_(A\.weight|embedding_A)")


@dataclass(frozen=True)
class LiveAdapter:
    weights: Weights
    scales: tuple[float, ...]
    idle: tuple[str, ...]
    """The modules in which it was in effect, but is zero."""
    trained_on: Weights


@dataclass(frozen=True)
class Receipt:
    base: Weights
    families: dict[str, str | None]
    as_stored: bool | None
    """Whether the live weights were those of the files that they were loaded from."""
    adapters: tuple[LiveAdapter, ...]
    """Those that were active or merged."""
    location: Location
    dtype: str | None
    quantization: tuple[str, ...]

    @property
    def identity(self) -> object:
        """Equal for two receipts of the same weights."""
        return self.base.digest, [(live.weights.digest, live.weights.modules, live.scales) for live in self.adapters]

    @property
    def weights(self) -> Weights:
        held = tuple(adapter.weights for adapter in self.adapters)
        modules = tuple(dict.fromkeys(module for adapter in held for module in adapter.modules))
        merged = any(adapter.merged for adapter in held)
        return Weights(None, "receipt", base=self.base, adapters=held, modules=modules, merged=merged)


def read_receipt(stored: Setting) -> Receipt:
    content = stored.value
    if content.get("version") != RECEIPT_VERSION:
        raise UnreadableError(stored.location, f"its receipt has version {content.get('version')}; upgrade claim-audit")
    try:
        base = content["base"]
        return Receipt(
            Weights(_text(base["id"]), "receipt", _text(base["revision"]), _text(base["fingerprint"])),
            {name: _text(fingerprint) for name, fingerprint in base["tensors"].items()},
            base.get("as_stored"),
            tuple(_live_adapter(entry) for entry in content["adapters"] if entry["active"] or entry["merged"]),
            stored.location,
            _text(base.get("dtype")),
            live_quantization(content.get("quantization")),
        )
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise UnreadableError(stored.location, f"its receipt is malformed ({error!r})") from error


def _text(value: Any) -> str | None:
    return None if value is None else str(value)


def _live_adapter(entry: dict[str, Any]) -> LiveAdapter:
    modules, digest = tuple(map(str, entry["modules"])), _text(entry["fingerprint"])
    weights = Weights(str(entry["name"]), "receipt", digest=digest, modules=modules, merged=bool(entry["merged"]))
    trained_on = Weights(_text(entry.get("declared_base")), revision=_text(entry.get("declared_revision")))
    idle = tuple(map(str, entry.get("idle_modules", ())))
    return LiveAdapter(weights, tuple(map(float, entry["scales"])), idle, trained_on)


def contradiction(
    declared: Declaration, receipt: Receipt, check: str, message: str, *notes: str, severity: Severity = "error"
) -> Finding:
    subject = " + ".join(filter(None, (declared.checkpoint or declared.base, *declared.adapters)))
    related = (Related(receipt.location, "the receipt"),)
    return Finding(message, declared.location, subject, notes=notes, related=related, check=check, severity=severity)


def against_declaration(declared: Declaration, receipt: Receipt) -> Iterator[Finding]:
    if declared.denies_adapter and receipt.adapters:
        message = f"no adapter is declared, but the receipt shows one on {len(receipt.weights.modules)} modules"
        yield contradiction(declared, receipt, "adapter-mismatch", message)
    if is_named(receipt, declared.base) and _other_commit(declared.revision, receipt.base.revision):
        message = f"revision {declared.revision} is declared, but the receipt shows {receipt.base.revision}"
        yield contradiction(declared, receipt, "merge-mismatch", message)
    yield from _precision(declared, receipt)
    for live in receipt.adapters:
        if parent := _other_parent(live.trained_on, receipt.base):
            message = f"the adapter was trained on {parent}, but the receipt shows it on {_pinned(receipt.base)}"
            yield contradiction(declared, receipt, "adapter-mismatch", message, severity="warning")


def _precision(declared: Declaration, receipt: Receipt) -> Iterator[Finding]:
    """Other settings may only name the type of autocast, or say that nothing was quantised a second time."""
    if declared.quantization and declared.quantization not in receipt.quantization:
        message = f"quantisation {declared.quantization} is declared, but the receipt shows {receipt.quantization[0]}"
        severity: Severity = "error" if declared.quantization in BITSANDBYTES else "warning"
        yield contradiction(declared, receipt, "merge-mismatch", message, severity=severity)
    if declared.dtype and receipt.dtype in FLOATS.values() and declared.dtype != receipt.dtype:
        message = f"{declared.dtype} is declared, but the receipt shows weights in {receipt.dtype}"
        yield contradiction(declared, receipt, "merge-mismatch", message, severity="warning")


def is_commit(revision: str | None) -> bool:
    return bool(revision and _COMMIT.fullmatch(revision))


def _other_commit(one: str | None, other: str | None) -> bool:
    return is_commit(one) and is_commit(other) and any(a != b for a, b in zip(str(one), str(other), strict=False))


def _other_parent(trained_on: Weights, base: Weights) -> str | None:
    """Only Hub ids are compared, since a folder may be a copy of anything."""
    one, other = trained_on.name or "", base.name or ""
    on_the_hub = all("/" in name and HUB_ID.fullmatch(name) for name in (one, other))
    differs = short_name(one) != short_name(other) or _other_commit(trained_on.revision, base.revision)
    return _pinned(trained_on) if on_the_hub and differs else None


def _pinned(weights: Weights) -> str:
    return f"{weights.name}@{weights.revision[:8]}" if weights.revision else str(weights.name)


def doubt_about_name(receipt: Receipt, name: str, revision: str | None = None) -> str | None:
    """Why the receipt does not show, without the files, that this model ran. Many folders are called `final`."""
    loaded = receipt.base.name or ""
    if not (ends_alike(loaded, name) or f"models--{name.replace('/', '--')}/snapshots/" in loaded):
        return f"the receipt names {receipt.base.name}"
    if receipt.as_stored is False:
        return "the weights were changed in memory"
    if is_commit(revision) and not receipt.base.revision and f"/snapshots/{revision}" not in loaded:
        return "the receipt does not show which revision was loaded"
    return None


def is_named(receipt: Receipt, name: str | None) -> bool:
    return bool(name and receipt.base.name and short_name(name) == short_name(receipt.base.name))


def differing_families(receipt: Receipt, model: Checkpoint) -> list[str] | None:
    """Where the live weights were not those of `model`, apart from what its adapters explain; None if none compare."""
    agrees = agreement(_untouched_families(receipt), model.tensors)
    return [name for name, same in agrees.items() if not same] if agrees else None


def differing_from_receipt(receipt: Receipt, plain: Receipt) -> list[str]:
    """As `differing_families`, where another run's receipt stands in for the files of the same base."""
    ours, theirs = ((one.base.name, one.base.revision, one.dtype, one.quantization) for one in (receipt, plain))
    if ours != theirs or not plain.as_stored:
        return []
    return [
        name
        for name, fingerprint in _untouched_families(receipt).items()
        if (dtype := stored_type(fingerprint)) and dtype == stored_type(plain.families.get(name))
        if fingerprint != plain.families[name]
    ]


def _untouched_families(receipt: Receipt) -> dict[str, str | None]:
    merged = (adapter.weights.modules for adapter in receipt.adapters if adapter.weights.merged)
    changed = {family(f"{module}.weight") for modules in merged for module in modules}
    # Loading an adapter may replace biases and embeddings.
    replaceable = re.compile(r"\.bias$|embed|wte|lm_head")
    return {
        name: fingerprint
        for name, fingerprint in receipt.families.items()
        if name not in changed and not (receipt.adapters and replaceable.search(name))
    }


def other_weights(declared: Declaration, receipt: Receipt, name: str, families: list[str]) -> Finding:
    message = f"the receipt shows other weights than those of {name}"
    return contradiction(declared, receipt, "merge-mismatch", message, f"they differ in {listed(families)}")


def was_live(receipt: Receipt, adapter: Checkpoint) -> LiveAdapter | None:
    """Some loaders round an adapter to the model's type on the way, so that is tried too."""
    for through in FLOATS:
        for live in receipt.adapters:
            dtype = stored_type(live.weights.digest)
            if dtype and live.weights.digest == factor_fingerprint(adapter.tensors, dtype, through):
                return live
    return None


def adapted_modules(adapter: Checkpoint) -> list[str]:
    found = (_FIRST_FACTOR.fullmatch(key.removeprefix(PEFT_PREFIX)) for key in adapter.tensors)
    return [match[1] for match in found if match]


def left_out(live: LiveAdapter, adapter: Checkpoint) -> list[str]:
    """The adapter's modules that the receipt does not list. Stacked experts have other names in memory."""
    listed = set(map(canonical, (*live.weights.modules, *live.idle)))
    return [name for name in adapted_modules(adapter) if canonical(name) not in listed and ".experts" not in name]


def can_be_recognised(receipt: Receipt, adapter: Checkpoint) -> bool:
    """PEFT fuses the factors of single experts, and ties those of tied layers, as it loads them."""
    fused = any(re.search(r"\.experts\.\d", key) for key in adapter.tensors)
    plain = all(stored_type(live.weights.digest) for live in receipt.adapters)
    return plain and not fused and not adapter.config.get("ensure_weight_tying")


def declared_scales(live: LiveAdapter, adapter: Checkpoint) -> tuple[float, ...] | None:
    """The scales that the adapter's config gives, if they are not those that were in force."""
    config = LoraConfig(adapter.config, adapter.config_path or adapter.path)
    scales = {round(config.scale(module), 9) for module in live.weights.modules}
    return None if config.unsupported or {round(scale, 9) for scale in live.scales} <= scales else tuple(sorted(scales))
