"""Tensors that stay where they are stored, and are read a few rows at a time."""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol
lazy import zipfile

import jiter
import numpy as np
from numpy.typing import NDArray

from audit.errors import UnreadableError
from audit.evidence.location import Location

Bytes = NDArray[np.uint8]

FLOATS = {"F32": "float32", "BF16": "bfloat16", "F16": "float16"}
"""The safetensors types in which a merge can be recomputed, with torch's names for them."""

_WIDTHS = {"F32": 4, "BF16": 2, "F16": 2}
_MAX_HEADER = 100_000_000  # the format's own limit


class Source(Protocol):
    """A file, here or on the Hub."""

    @property
    def path(self) -> Path: ...
    @property
    def size(self) -> int: ...
    def read(self, offset: int, length: int) -> Bytes: ...
    def sha256(self) -> str: ...


@dataclass(frozen=True, eq=False)
class LocalFile:
    """Each opening is a value of its own, so that nothing remembered of a file outlives one audit."""

    path: Path

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    def read(self, offset: int, length: int) -> Bytes:
        # Not mapped: mapped pages count as the process's memory, and a file that shrinks would kill it.
        content = np.empty(length, np.uint8)
        try:
            with self.path.open("rb") as stream:
                stream.seek(offset)
                received = stream.readinto(content.data)
        except OSError as error:
            raise UnreadableError(Location(self.path), f"it cannot be read: {error.strerror}") from error
        if received < length:
            raise UnreadableError(Location(self.path), "it was cut off while it was being read")
        return content

    def sha256(self) -> str:
        with self.path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()


@dataclass(frozen=True, slots=True)
class Tensor:
    """Seen as a matrix: its last axis is the columns, and the others together are the rows."""

    key: str
    dtype: str
    shape: tuple[int, ...]
    source: Source
    offset: int
    length: int

    @property
    def cells(self) -> int:
        return math.prod(self.shape)

    @property
    def height(self) -> int:
        return math.prod(self.shape[:-1])

    @property
    def width(self) -> int:
        return self.shape[-1] if self.shape else 1

    def read(self, rows: range | None = None) -> Bytes:
        return self.source.read(*self._span(range(self.height) if rows is None else rows))

    def rows(self, rows: range, key: str) -> Tensor:
        return Tensor(key, self.dtype, (len(rows), self.width), self.source, *self._span(rows))

    def _span(self, rows: range) -> tuple[int, int]:
        stride = self.length // max(1, self.height)
        return self.offset + rows.start * stride, len(rows) * stride


def read_safetensors(source: Source) -> dict[str, Tensor]:
    """The tensors that the header lists. The safetensors library does not tell their offsets, which ranges need."""
    place, size = Location(source.path), source.size
    opening = source.read(0, min(size, 32)).tobytes()
    if opening.startswith(b"version https://git-lfs"):
        raise UnreadableError(place, "it is a Git LFS pointer; run `git lfs pull` to get the weights")
    start = 8 + int.from_bytes(opening[:8], "little")
    if start > _MAX_HEADER:
        raise UnreadableError(place, "it is not a safetensors file")
    if start > size:
        raise UnreadableError(place, f"it is cut off inside its header, after {size:,} bytes")
    try:
        header = jiter.from_json(source.read(8, start - 8).tobytes(), catch_duplicate_keys=True)
        tensors = {key: _tensor(key, entry, source, start) for key, entry in header.items() if key != "__metadata__"}
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise UnreadableError(place, f"its safetensors header is malformed: {error}") from error
    end = start
    for tensor in sorted(tensors.values(), key=lambda tensor: (tensor.offset, tensor.length)):
        if tensor.offset != end:
            raise UnreadableError(place, f"its safetensors header is malformed: {tensor.key} is out of place")
        end += tensor.length
    if end != size:
        fault = "it is cut off" if size < end else "it is too long"
        raise UnreadableError(place, f"{fault}: it has {size:,} bytes, and its header describes {end:,}")
    return tensors


def _tensor(key: str, entry: dict[str, Any], source: Source, start: int) -> Tensor:
    (first, last), shape, dtype = entry["data_offsets"], tuple(entry["shape"]), str(entry["dtype"])
    if not all(type(number) is int and number >= 0 for number in (first, last - first, *shape)):
        raise ValueError(f"{key} has an impossible shape or offset")
    cells = math.prod(shape)
    # The narrowest type has four bits.
    if cells > 2 * (last - first) or (dtype in _WIDTHS and cells * _WIDTHS[dtype] != last - first):
        raise ValueError(f"the shape of {key} does not fit its bytes")
    return Tensor(key, dtype, shape, source, start + first, last - first)


@dataclass(frozen=True, eq=False)
class _Unpickled:
    path: Path
    content: Bytes

    @property
    def size(self) -> int:
        return len(self.content)

    def read(self, offset: int, length: int) -> Bytes:
        return self.content[offset : offset + length].copy()

    def sha256(self) -> str:
        return LocalFile(self.path).sha256()


def read_pickled(path: Path) -> dict[str, Tensor]:
    """The tensors of a `torch.save` file, through the loader that builds nothing but tensors and plain values."""
    try:
        import torch
    except ImportError as error:
        raise UnreadableError(Location(path), "pickled weights need torch; install the `models` extra") from error
    try:
        state = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
        contents = {key: value.detach().contiguous().reshape(-1).view(torch.uint8) for key, value in state.items()}
    except Exception as error:  # a damaged pickle raises nearly anything
        reason = f"torch's weights-only loader finds no plain tensors in it ({type(error).__name__})"
        raise UnreadableError(Location(path), reason) from error
    dtypes = {getattr(torch, name): dtype for dtype, name in FLOATS.items()}
    tensors = {}
    for key, value in state.items():
        source = _Unpickled(path, contents[key].numpy())
        dtype = dtypes.get(value.dtype, str(value.dtype))
        tensors[str(key)] = Tensor(str(key), dtype, tuple(value.shape), source, 0, source.size)
    return tensors
