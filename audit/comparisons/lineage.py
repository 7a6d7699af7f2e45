"""What each set of weights was made from, as result metadata, adapter configs and receipts record it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from audit.comparisons.identity import Identity, is_published, sounds_like_base
from audit.evidence import names
from audit.evidence.location import Location
from audit.evidence.paths import may_be_same, named_steps
from audit.evidence.stored import Setting, Settings, find_setting
from audit.weights.identity import Provenance

_PRODUCTS = names.vocabulary(
    "adapter adapter_path adapter_dir merged merged_model out out_dir output_dir save_dir "
    "merge_receipt_sha_256 adapter_weights_sha_256 output_tree_sha_256"
)
_PARENTS = names.vocabulary(
    "parent parent_model parent_path parent_adapter parent_checkpoint init_from init_adapter init_checkpoint "
    "warm_start warm_start_adapter start_from model_path base base_model base_model_path base_path "
    "base_model_name_or_path model_name_or_path source_model"
)
_WITHIN_PARENT = names.vocabulary("path id name sha_256 weights_sha_256 tree_sha_256 merge_receipt_sha_256")
_HASH = re.compile(r"[0-9a-f]{32,}")
_MADE_HERE = names.vocabulary("merged merge checkpoint checkpoints ckpt adapter adapters lora sft dpo round stage")


@dataclass(frozen=True)
class Names:
    """The paths, ids and hashes by which one set of weights goes."""

    known: tuple[str, ...]

    def meet(self, other: Names) -> bool:
        return any(may_be_same(ours, theirs) for ours in self.known for theirs in other.known)

    def __str__(self) -> str:
        return next(("/".join(named_steps(name)[-2:]) for name in self.known if not _HASH.fullmatch(name)), "a hash")


@dataclass(frozen=True)
class Parent:
    names: Names
    location: Location
    stock: bool
    """Whether it is a published model, or a copy of one, as opposed to something that was trained here."""
    evident: bool = True
    """False where its path alone does not tell a trained model from a renamed copy of the stock one."""


@dataclass(frozen=True)
class _Record:
    products: Names
    parent: Parent


class Lineage:
    def __init__(self, documents: Iterable[tuple[Path, Settings]], verified: Iterable[Provenance] = ()) -> None:
        """What was verified on the weights themselves comes before what files merely state."""
        records = [*map(_verified_record, verified), *(_record(path, settings) for path, settings in documents)]
        self._by_last_step: dict[str, list[_Record]] = defaultdict(list)
        for record in dict.fromkeys(filter(None, records)):
            for name in record.products.known:
                self._by_last_step[_last_step(name)].append(record)

    def names_of(self, settings: Settings) -> Names:
        """What a run calls its weights, and what the receipts of those weights call them."""
        identity = Identity.of(settings)
        own = Names(tuple(filter(None, (identity.own, identity.text("hash")))))
        return Names((*own.known, *(name for record in self._making(own) for name in record.products.known)))

    def parent(self, weights: Names) -> Parent | None:
        """A field that names the stock model does not outrank a recorded path or hash."""
        parents = [record.parent for record in self._making(weights)]
        trained = [parent for parent in parents if not parent.stock or self._making(parent.names)]
        if not trained:
            return next(iter(parents), None)
        evident = any(parent.evident or self._making(parent.names) for parent in trained)
        agreeing = [name for parent in trained if parent.names.meet(trained[0].names) for name in parent.names.known]
        return Parent(Names(tuple(dict.fromkeys(agreeing))), trained[0].location, False, evident)

    def ancestors(self, weights: Names) -> list[Parent]:
        """The parent first."""
        found: list[Parent] = []
        while (parent := self.parent(weights)) and parent not in found:
            found.append(parent)
            weights = parent.names
        return found

    def _making(self, weights: Names) -> list[_Record]:
        named = (record for name in weights.known for record in self._by_last_step.get(_last_step(name), ()))
        return [record for record in dict.fromkeys(named) if record.products.meet(weights)]


def _last_step(name: str) -> str:
    return "".join(named_steps(name)[-1:])


def _verified_record(provenance: Provenance) -> _Record | None:
    weights = provenance.established
    if provenance.verdict != "verified" or not (weights and weights.base and weights.base.name and weights.adapters):
        return None
    products = Names(tuple(filter(None, (weights.name, weights.adapters[-1].name))))
    parent = (weights.adapters[-2].name if len(weights.adapters) > 1 else None) or weights.base.name
    stock = len(weights.adapters) == 1 and _MADE_HERE.isdisjoint(names.split_words(parent))
    return _Record(products, Parent(Names((parent,)), Location(provenance.path), stock))


def _record(path: Path, settings: Settings) -> _Record | None:
    stated = [(names.plain(name), setting) for name, setting in _with_options(settings) if _is_name(setting.value)]
    products = [setting.value for name, setting in stated if name in _PRODUCTS]
    if path.name == "adapter_config.json":
        products = ["/".join(path.parent.parts[-2:])]
    parents = [setting for name, setting in stated if _names_parent(name)]
    parents = [setting for setting in parents if not Names((setting.value,)).meet(Names(tuple(products)))]
    stock = find_setting(settings, "model_id", "model_name")
    stock = stock if stock and _is_name(stock.value) else None
    trained = [setting for setting in parents if not _is_stock(setting.value, stock)]
    if not products or not (chosen := trained or parents or [*filter(None, [stock])]):
        return None
    paths = [setting for setting in chosen if not _HASH.fullmatch(setting.value)]
    known = Names(tuple(dict.fromkeys(setting.value for setting in chosen)))
    plain = bool(paths) and all(is_published(s.value) or sounds_like_base(_last_step(s.value)) for s in paths)
    made_here = not paths or any(_MADE_HERE.intersection(names.split_words(setting.value)) for setting in paths)
    parent = Parent(known, (paths or chosen)[0].location, stock=plain or not trained, evident=made_here)
    return _Record(Names(tuple(products)), parent)


def _with_options(settings: Settings) -> Iterator[tuple[str, Setting]]:
    """The settings, with those of a stored configuration or command line under their own names."""
    for name, setting in settings.items():
        yield re.sub(r"^(args|config|cfg|training|hyperparameters|receipt)\.", "", name), setting
    command = find_setting(settings, "command", "argv", "cmd")
    if command and isinstance(command.value, list):
        for position, (option, value) in enumerate(pairwise(command.value), 1):
            if isinstance(option, str) and option.startswith("--"):
                yield option, Setting(value, command.location.child(position))


def _is_name(value: object) -> bool:
    return isinstance(value, str) and value.lower() not in ("", "none", "null", "base") and "\n" not in value


def _names_parent(name: str) -> bool:
    return name in _PARENTS or any(
        name.removeprefix(f"{parent}_") in _WITHIN_PARENT and name.startswith(parent) for parent in _PARENTS
    )


def _is_stock(name: str, stock: Setting | None) -> bool:
    """Whether a path is the published model itself, as downloaded or cached."""
    if stock is None or _HASH.fullmatch(name):
        return False
    published = names.plain(named_steps(stock.value)[-1]) if named_steps(stock.value) else ""
    steps = [names.plain(step) for step in named_steps(name)]
    return any(step.endswith(published) for step in (steps[-1:] + steps[-3:-2] * ("snapshots" in steps)))
