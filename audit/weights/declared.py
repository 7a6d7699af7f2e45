"""What a run's settings say about its weights."""

import re
from dataclasses import dataclass
from typing import Any

import jiter

from audit.errors import UnreadableError
from audit.evidence import names
from audit.evidence.location import Location
from audit.evidence.paths import ends_alike
from audit.evidence.run import Run
from audit.evidence.stored import Setting, Settings, find_setting
from audit.readers.content import read_bytes
from audit.weights import spellings
from audit.weights.identity import Weights
from audit.weights.precision import declared_quantization, declared_type
from audit.weights.receipt import RECEIPT_FORMAT

_MAX_NESTING = 2


@dataclass(frozen=True)
class Declaration:
    base: str | None
    revision: str | None
    adapters: tuple[str, ...]
    checkpoint: str | None
    """A whole model, other than the base, that was loaded."""
    names_its_parent: bool
    """`base` comes from a field that means the parent, not merely the stock model."""
    denies_adapter: bool
    hashes: frozenset[str]
    location: Location
    dtype: str | None = None
    quantization: str | None = None

    @property
    def weights(self) -> Weights:
        return Weights(
            self.checkpoint,
            base=Weights(self.base, revision=self.revision) if self.base else None,
            adapters=tuple(map(Weights, self.adapters)),
            merged=bool(self.checkpoint and self.adapters),
        )


def declaration_of(run: Run) -> Declaration:
    settings = _own_settings(run.settings)
    texts = {name: setting for name, setting in settings.items() if isinstance(setting.value, str) and setting.value}
    adapter = find_setting(settings, "adapter", "adapters")
    listed = adapter.value if adapter and isinstance(adapter.value, list) else [adapter.value if adapter else None]
    adapters = tuple(name for name in listed if isinstance(name, str) and name.lower() not in spellings.NOTHING)
    parent, stock = find_setting(texts, *spellings.PARENT), find_setting(texts, "model")
    base, checkpoint = _base_and_checkpoint(texts, parent, stock, bool(adapters))
    revision = find_setting(texts, "base_revision", "revision")
    place = (adapter if adapters else None) or checkpoint or adapter or base
    return Declaration(
        base=base.value if base else None,
        revision=revision.value if revision else None,
        adapters=adapters,
        checkpoint=checkpoint.value if checkpoint else None,
        names_its_parent=parent is not None,
        denies_adapter=adapter is not None and not adapters and adapter.value is not True,
        hashes=frozenset(text.value for text in texts.values() if re.fullmatch("[0-9a-f]{64}", text.value)),
        location=place.location if place else Location(run.path),
        dtype=declared_type(settings),
        quantization=declared_quantization(settings),
    )


def _own_settings(settings: Settings) -> Settings:
    """Without the receipt, and without what a file lists about several runs at once."""
    receipts = tuple(name.removesuffix("format") for name, found in settings.items() if found.value == RECEIPT_FORMAT)
    return {
        name: setting
        for name, setting in settings.items()
        if not name.startswith(receipts) and (name.count(".") < _MAX_NESTING or "merge" in name)
    }


def _base_and_checkpoint(
    texts: Settings, parent: Setting | None, stock: Setting | None, has_adapters: bool
) -> tuple[Setting | None, Setting | None]:
    others = [setting for name, setting in texts.items() if names.leaf(name) == "model" and "/" in setting.value]
    loaded = find_setting(texts, *spellings.OVERRIDE, *spellings.MODEL_PATH) or next(iter(others), stock)
    stock = None if stock and "merge" in stock.value.lower() else stock
    base = parent or stock
    checkpoint = find_setting(texts, *spellings.MERGED, *spellings.CHECKPOINT)
    if not checkpoint and loaded and not (base and ends_alike(base.value, loaded.value)):
        # Beside an adapter, a model's path is as likely to be a copy of the base that the adapter was loaded onto.
        if has_adapters and not parent and "merge" not in loaded.value.lower():
            return loaded, None
        checkpoint = loaded
    return base, None if checkpoint and base and checkpoint.value == base.value else checkpoint


def stored_object(settings: Settings, format_name: str) -> Setting | None:
    """The whole JSON object, among a file's settings, whose `format` is this one."""
    marks = (
        found.location for name, found in settings.items() if name.endswith("format") and found.value == format_name
    )
    if (mark := next(marks, None)) is None:
        return None
    place = Location(mark.path, mark.line, pointer=mark.pointer[:-1])
    content = read_bytes(mark.path)
    try:
        value: Any = jiter.from_json(content.split(b"\n")[mark.line - 1] if mark.line else content)
        for step in place.pointer:
            value = value[step]
    except (ValueError, LookupError, TypeError) as error:
        raise UnreadableError(place, f"its {format_name} is not stored as a JSON object") from error
    return Setting(value, place)
