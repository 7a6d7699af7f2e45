"""Which weights a run's settings name, and whether two runs name the same."""

from collections.abc import Mapping
from dataclasses import dataclass

from audit.evidence import names
from audit.evidence.column import level_text
from audit.evidence.paths import may_be_same, named_steps
from audit.evidence.stored import Setting, Settings, find_setting
from audit.weights import spellings

_PARTS = {
    "adapter": ("adapter", "adapter_name", "adapter_id"),
    "checkpoint": (*spellings.MERGED, *spellings.OVERRIDE, *spellings.CHECKPOINT),
    "model path": spellings.MODEL_PATH,
    "model": ("model",),
    "revision": ("revision",),
    "hash": ("model_merge_receipt_sha_256", "model_sha_256", "weights_sha_256", "adapter_weights_sha_256"),
}
_FORMS = names.vocabulary("merged merge adapter lora")
_LOCAL_FOLDERS = names.vocabulary("run runs out output outputs models merged checkpoints adapters artifacts")
BASE_WORDS = names.vocabulary("base baseline stock frozen pretrained untrained vanilla")


@dataclass(frozen=True)
class Identity:
    """What is recorded of some weights. A part that is absent is unknown, and one that is empty is known to be none."""

    parts: Mapping[str, Setting]

    @classmethod
    def of(cls, settings: Settings) -> Identity:
        parts = {part: found for part, called in _PARTS.items() if (found := find_setting(settings, *called))}
        # Beside a `model_id` that names the stock model, `model` often holds the checkpoint that really ran.
        other = next((setting for name, setting in settings.items() if name == "model"), None)
        if other and other != parts["model"] and "/" in str(other.value):
            parts.setdefault("model path", other)
        return cls({part: found for part, found in parts.items() if isinstance(found.value, str | None)})

    def text(self, part: str) -> str:
        text = level_text(self.parts[part].value) if part in self.parts else ""
        return "" if text.lower() in spellings.NOTHING else text

    @property
    def own(self) -> str:
        """The most specific name of the weights."""
        return next(filter(None, map(self.text, ("adapter", "checkpoint", "model path", "model"))), "")

    @property
    def trained(self) -> bool:
        return bool(self.text("adapter") or self.text("checkpoint"))

    def differing(self, other: Identity) -> list[str]:
        """The parts that are recorded as different. Equal hashes outrank different names."""
        if self.text("hash") and self.text("hash") == other.text("hash"):
            return []
        if self._is_merge_of(other) or other._is_merge_of(self):
            return []
        return [part for part in _PARTS if self._differs_in(part, other)]

    def _differs_in(self, part: str, other: Identity) -> bool:
        ours, theirs = self.text(part), other.text(part)
        if ours and theirs:
            return not _may_be_one(part, ours, theirs)
        # A script that writes `adapter` only when there is one has still said that the other run had none.
        return part in ("adapter", "checkpoint") and bool(self.parts and other.parts) and ours != theirs

    def _is_merge_of(self, other: Identity) -> bool:
        """`merged/round2` and `round2_merged` are `adapters/round2` in another form."""
        if self.text("adapter") or not other.text("adapter"):
            return False
        return _bare_name(self.own) == _bare_name(other.own) != ()

    def same_as(self, other: Identity) -> bool:
        return bool(self.parts.keys() & other.parts.keys()) and not self.differing(other)


def is_published(name: str) -> bool:
    """Whether it has the form of a Hub id, as opposed to a path or a bare label."""
    steps = named_steps(name)
    return len(steps) == 2 and name[0] not in "/.~" and _LOCAL_FOLDERS.isdisjoint(names.split_words(steps[0]))


def _may_be_one(part: str, one: str, other: str) -> bool:
    if part == "revision":
        return one.startswith(other) or other.startswith(one) or "main" in (one, other)
    ours, theirs = sorted((named_steps(one), named_steps(other)), key=len)
    published = any(map(is_published, (one, other)))
    if part.startswith("model") and published and names.plain("".join(ours[-1:])) == names.plain(theirs[-1]):
        return True  # a published model and a copy of it
    # The final weights of a training run are also its last checkpoint.
    last = [steps[:-1] if steps[-1:] in (["final"], ["last"], ["best"]) else steps for steps in (ours, theirs)]
    if any(a == b[:-1] and b[-1].startswith("checkpoint") for a, b in (last, last[::-1]) if a):
        return True
    return may_be_same(one, other)


def _bare_name(path: str) -> tuple[str, ...]:
    return tuple(word for word in names.split_words("".join(named_steps(path)[-1:])) if word not in _FORMS)


def sounds_like_base(name: str) -> bool:
    return not BASE_WORDS.isdisjoint(names.split_words(name))
