"""Digests that come out the same from a live model and from the files that it was loaded from."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from audit.weights.arrays import NUMPY
from audit.weights.names import by_canonical_name, canonical
from audit.weights.prediction import blocks
from audit.weights.tensors import FLOATS, Tensor

_FACTOR = re.compile(r"\.lora_([AB]\.weight|embedding_[AB])$")
_INDEX = re.compile(r"(?<=\.)\d+(?=\.)")


def family(key: str) -> str:
    """The name that a tensor shares with its counterparts in the other layers."""
    return _INDEX.sub("*", key)


def in_layer_order(key: str) -> tuple[list[int], str]:
    return [int(index) for index in _INDEX.findall(key)], key


def digest(parts: Iterable[memoryview | bytes]) -> str:
    """128 bits of SHA-256, because a receipt is stored with every result."""
    running = hashlib.sha256()
    for part in parts:
        running.update(part)
    return running.hexdigest()[:32]


def unordered_digest(digests: Iterable[str]) -> str:
    """One digest for tensors whose names change between memory and disk."""
    return digest(part.encode() for part in sorted(digests))


def stored_digest(tensors: Iterable[Tensor], dtype: str, through: str = "F32") -> str:
    """The digest that these tensors have in a model that was loaded as `dtype`."""

    def encoded(tensor: Tensor, rows: range) -> bytes:
        if tensor.dtype == dtype and through == "F32":
            return tensor.read(rows).tobytes()
        values = NUMPY.rounded(NUMPY.rounded(NUMPY.read(tensor, rows), through), dtype)
        stored = (values.view("uint32") >> 16).astype("uint16") if dtype == "BF16" else values.astype(FLOATS[dtype])
        return bytes(stored.tobytes())

    return digest(encoded(tensor, rows) for tensor in tensors for rows in blocks(tensor, NUMPY))


def stored_type(fingerprint: str | None) -> str | None:
    """The safetensors type of the values behind a fingerprint, if they were plain floats."""
    return next((dtype for dtype, name in FLOATS.items() if str(fingerprint).startswith(f"{name}:")), None)


def agreement(families: Mapping[str, str | None], tensors: dict[str, Tensor]) -> dict[str, bool]:
    """For each family in a receipt that the files can speak for, whether they hold the same values."""
    members = defaultdict(list)
    for name, tensor in sorted(by_canonical_name(tensors).items(), key=lambda item: in_layer_order(item[0])):
        members[family(name)].append(tensor)
    found = {}
    for name, fingerprint in families.items():
        held, dtype = members.get(canonical(name)), stored_type(fingerprint)
        # transformers may rearrange experts as it loads them.
        if held and dtype and ".experts." not in name and all(tensor.dtype in FLOATS for tensor in held):
            found[name] = fingerprint == f"{FLOATS[dtype]}:{stored_digest(held, dtype)}"
    return found


def factor_fingerprint(adapter: dict[str, Tensor], dtype: str = "F32", through: str = "F32") -> str:
    factors = [tensor for key, tensor in adapter.items() if _FACTOR.search(key) and tensor.dtype in FLOATS]
    return f"{FLOATS[dtype]}:{unordered_digest(stored_digest([factor], dtype, through) for factor in factors)}"
