"""An inverted index of names. A source's name has two halves: its record and its metric."""

import zlib
from collections.abc import Collection, Iterable
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from audit.evidence.column import Indexes, numbered
from audit.linking.arrays import RaggedArray, sort_unique
from audit.linking.index.tokens import get_hint_tokens, get_name_tokens

Signatures = NDArray[np.uint64]


class Name(NamedTuple):
    parts: tuple[str, ...]
    """What a label is expected to mention: path components, keys and levels."""
    hints: tuple[frozenset[str], ...] = ()
    """The tokens that a label may also mention, such as those of settings."""
    file: str = ""


class NameTable(dict[Name, int]):
    """Assigns consecutive ids to distinct names."""

    def __missing__(self, name: Name) -> int:
        self[name] = name_id = len(self)
        return name_id


class NameIndex:
    def __init__(self, names: Iterable[Name], token_ids: dict[str, int], label_tokens: Collection[str]) -> None:
        """Adds its tokens to `token_ids`. A hint is indexed only if it is among `label_tokens`."""
        self.names = list(names)
        self._token_ids = token_ids
        self._parts, self._part_ids = self._factorize([name.parts for name in self.names])
        hint_sets, hint_set_ids = self._factorize([name.hints for name in self.names])
        self._part_tokens = list(map(get_name_tokens, self._parts))
        named = self._list_entries(self._part_ids, self._part_tokens)
        hinted = [
            self._list_entries(ids, [sorted(tokens.intersection(label_tokens)) for tokens in token_sets])
            for ids, token_sets in ((self._part_ids, map(get_hint_tokens, self._parts)), (hint_set_ids, hint_sets))
        ]
        self.tokens = self._build_rows(named)
        """For each name, the ids of the tokens that a label is expected to mention."""
        self.hints = self._build_rows(np.setdiff1d(sort_unique(np.concatenate(hinted)), named, assume_unique=True))

    def __len__(self) -> int:
        return len(self.names)

    @staticmethod
    def _factorize[Item](rows: list[tuple[Item, ...]]) -> tuple[list[Item], RaggedArray]:
        uniques, codes = numbered(list(chain.from_iterable(rows)))
        return uniques, RaggedArray(codes, np.fromiter(map(len, rows), np.intp, len(rows)))

    def _list_entries(self, item_ids: RaggedArray, item_tokens: Iterable[Iterable[str]]) -> Indexes:
        """Return the sorted keys `name_id << 32 | token_id`."""
        ids = self._token_ids
        tokens = RaggedArray.from_lists([[ids.setdefault(token, len(ids)) for token in row] for row in item_tokens])
        owners, token_ids = tokens.expand_rows(item_ids.values)
        return sort_unique(np.arange(len(self)).repeat(item_ids.sizes).take(owners) << 32 | token_ids)

    def _build_rows(self, entries: Indexes) -> RaggedArray:
        return RaggedArray(entries & 0xFFFFFFFF, np.bincount(entries >> 32, minlength=len(self)))

    @cached_property
    def postings(self) -> tuple[RaggedArray, RaggedArray]:
        """For each token, the names that have it as a token, and those that have it as a hint."""
        return self.tokens.transpose(len(self._token_ids)), self.hints.transpose(len(self._token_ids))

    @cached_property
    def signatures(self) -> Signatures:
        """For each name, the sum of its tokens' hashes. Replacing a token changes every signature equally."""
        sums = [sum(map(hash_token, tokens)) % 2**64 for tokens in self._part_tokens]
        cumulative = np.concatenate([np.zeros(1, np.uint64), np.array(sums, np.uint64)[self._part_ids.values].cumsum()])
        starts = self._part_ids.starts
        return np.asarray(cumulative[starts + self._part_ids.sizes] - cumulative[starts])


@lru_cache(maxsize=1 << 16)
def hash_token(token: str) -> int:
    return pow(zlib.crc32(token.encode(errors="replace")) * 2 + 0x9E3779B97F4A7C15, 5, 2**64 - 59)
