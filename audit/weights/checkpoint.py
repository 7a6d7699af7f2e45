"""Opens a model or an adapter, from a folder, a file or the Hub. Only headers and configs are read."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import jiter

from audit.errors import AuditError, UnreadableError
from audit.evidence.location import Location, shown
from audit.readers.content import read_bytes
from audit.watch import watch
from audit.weights.tensors import LocalFile, Source, Tensor, read_pickled, read_safetensors
lazy from audit.weights.hub import Repository

ADAPTER_CONFIG = "adapter_config.json"
HUB_ID = re.compile(r"(?:\w[\w.-]*/)?\w[\w.-]*(?:@\S+)?")


@dataclass(frozen=True)
class Access:
    """What may be done to get at weights."""

    fetch: bool = True
    ranges: bool = False
    """Read Hub files in place, without downloading them."""
    allow_pickle: bool = False
    admits: Callable[[Path], bool] | None = None
    """Which local files may be read, where the user did not name them."""
    hub_only: bool = False
    """A name that a result file gives must not be looked up in the working directory."""


@dataclass(frozen=True, eq=False)
class Checkpoint:
    name: str
    """As the user would write it."""
    path: Path
    revision: str | None
    is_adapter: bool
    config: dict[str, Any]
    config_path: Path | None
    tensors: dict[str, Tensor]
    file: Callable[[str], Path | None]
    """Finds another of its files, such as the tokenizer's, under the same limits."""

    def hashes(self) -> dict[str, str]:
        """The SHA-256 of each file that decides the weights. An adapter's config is one: it holds the scale."""
        sources = {tensor.source.path.name: tensor.source for tensor in self.tensors.values()}
        if self.is_adapter and self.config_path:
            sources[ADAPTER_CONFIG] = LocalFile(self.config_path)
        return {name: source.sha256() for name, source in sorted(sources.items())}


class _Store(Protocol):
    name: str
    path: Path
    revision: str | None
    hint: str

    def file(self, name: str) -> Path | None: ...
    def weights(self, name: str) -> Source | None: ...
    def has(self, name: str) -> bool: ...


class _Folder:
    def __init__(self, path: Path, access: Access) -> None:
        self.name, self.path, self.hint = shown(path), path, ""
        watch(path)
        resolved = path.resolve()
        self.revision = resolved.name if resolved.parent.name == "snapshots" else None
        self._admits = access.admits

    def file(self, name: str) -> Path | None:
        watch(path := self.path / name)
        if path.is_file() and self._admits and not self._admits(path):
            raise UnreadableError(Location(path), "it links to a file outside the folders that may be read")
        return path if path.is_file() else None

    def weights(self, name: str) -> Source | None:
        path = self.file(name)
        return LocalFile(path) if path else None

    def has(self, name: str) -> bool:
        return self.file(name) is not None


def open_checkpoint(name: str | Path, access: Access) -> Checkpoint:
    """`name` is a folder, one weights file, or a Hub id with an optional `@revision`."""
    path = Path(name)
    is_here = not access.hub_only and path.exists()
    only = path.name if is_here and path.is_file() else None
    store = _Folder(path.parent if only else path, access) if is_here else _repository(name, access)
    model_config = store.file("config.json")
    adapter_config = store.file(ADAPTER_CONFIG)
    # A folder may hold a merged model beside the adapter's files; it is then the model.
    for stem in ("model", "adapter_model") if model_config or not adapter_config else ("adapter_model", "model"):
        tensors = _tensors(store, only, access) if only else _find_tensors(store, stem, access)
        if tensors:
            is_adapter = bool(adapter_config) and (only or stem).startswith("adapter")
            config = adapter_config if is_adapter else model_config
            if not is_adapter and (only or stem).startswith("adapter_model"):
                raise AuditError(f"{store.name} has no {ADAPTER_CONFIG}, which holds the adapter's scale")
            label, place = (shown(path), path) if only else (store.name, store.path)
            return Checkpoint(
                label, place, store.revision, is_adapter, json_object(config), config, tensors, store.file
            )
    if isinstance(store, _Folder) and (shard := min(path.glob("*-of-*.safetensors"), default=None)):
        raise AuditError(f"{store.name} holds {shard.name}, but no model.safetensors.index.json that lists the shards")
    raise AuditError(
        f"{store.name} holds no model.safetensors, index of shards or adapter_model.safetensors{store.hint}"
    )


def _repository(name: str | Path, access: Access) -> _Store:
    meant_as_path = not access.hub_only and Path(name).parent.name and Path(name).parent.is_dir()
    if isinstance(name, Path) or not HUB_ID.fullmatch(name) or meant_as_path:
        raise AuditError(f"{name} does not exist")
    return Repository(name, fetch=access.fetch, ranges=access.ranges)


def _find_tensors(store: _Store, stem: str, access: Access) -> dict[str, Tensor]:
    for name in (f"{stem}.safetensors", "pytorch_model.bin" if stem == "model" else f"{stem}.bin"):
        for candidate in (name, f"{name}.index.json"):
            if tensors := _tensors(store, candidate, access):
                return tensors
    return {}


def _tensors(store: _Store, name: str, access: Access) -> dict[str, Tensor]:
    if name.endswith(".index.json"):
        index = store.file(name)
        return _sharded(store, index, access) if index else {}
    if not name.endswith((".bin", ".pt", ".pth")):
        source = store.weights(name)
        return read_safetensors(source) if source else {}
    if not access.allow_pickle and store.has(name):
        reason = (
            "pickled weights are unchecked; `audit weights --allow-pickle` reads them with torch's weights-only loader"
        )
        raise UnreadableError(Location(store.path / name), reason)
    path = store.file(name) if access.allow_pickle else None
    return read_pickled(path) if path else {}


def _sharded(store: _Store, index: Path, access: Access) -> dict[str, Tensor]:
    shard_of = json_object(index).get("weight_map")
    if not isinstance(shard_of, dict) or not all(map(_is_shard_name, shard_of.values())):
        raise UnreadableError(Location(index), "its weight_map must name a file in the same folder for each tensor")
    tensors: dict[str, Tensor] = {}
    for shard in sorted(set(shard_of.values())):
        held = _tensors(store, shard, access)
        if not held:
            raise UnreadableError(Location(store.path / shard), f"this shard is missing; {index.name} lists it")
        if repeated := held.keys() & tensors.keys():
            raise UnreadableError(Location(store.path / shard), f"{min(repeated)} is in another shard too")
        tensors |= held
    if absent := shard_of.keys() - tensors.keys():
        raise UnreadableError(
            Location(store.path / shard_of[min(absent)]), f"it lacks {min(absent)}, which the index lists"
        )
    return tensors


def _is_shard_name(name: object) -> bool:
    return isinstance(name, str) and re.fullmatch(r"[^/\\:\0]+\.(safetensors|bin)", name) is not None


def json_object(path: Path | None) -> dict[str, Any]:
    if path is None:
        return {}
    try:
        content = jiter.from_json(read_bytes(path))
    except ValueError as error:
        raise UnreadableError(Location(path), f"it is not valid JSON: {error}") from error
    if not isinstance(content, dict):
        raise UnreadableError(Location(path), "it is not a JSON object")
    return content
