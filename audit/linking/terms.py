"""The label terms of all claims, with the index tokens that each term matches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from audit.evidence.column import Indexes, numbered
from audit.linking.arrays import Mask, RaggedArray, concatenate_ranges
from audit.linking.index.source_index import SourceIndex
from audit.linking.index.tokens import (
    QUALIFIER_SEPARATOR,
    format_phrase,
    list_initial_forms,
    qualify_numerals,
)
from audit.reports.claims import ZONES, Claim
from audit.vocabulary.abbreviations import AbbreviationIndex
from audit.vocabulary.tokenization import tokenize_label

Bits = NDArray[np.uint64]

MAX_TERMS = 64
"""A claim keeps its nearest terms, so that a set of them fits in one `uint64`."""
_MAX_NUMERAL_MATCHES = 24


@dataclass(frozen=True)
class Matches:
    """One entry for each claim, term and matching token."""

    tokens: RaggedArray
    """The token ids, with a row for each claim. The other fields are aligned with `tokens.values`."""
    bits: Bits
    zones: Indexes
    is_exact: Mask


class ClaimTerms:
    def __init__(self, claims: Sequence[Claim], index: SourceIndex) -> None:
        self._token_ids = index.token_ids
        self._abbreviations = AbbreviationIndex(index.tokens)
        self._abbreviation_cache: dict[str, list[str]] = {}
        self._tokens_by_numeral: dict[str, list[str]] = {}
        for token in index.tokens:
            word, separator, numeral = token.partition(QUALIFIER_SEPARATOR)
            if separator and word.isalpha():
                self._tokens_by_numeral.setdefault(numeral, []).append(token)

        labels = [
            (claim_index, label) for claim_index, claim in enumerate(claims) for label in claim.labels if label.text
        ]
        texts, text_ids = numbered([(label.text, label.is_level) for _, label in labels])
        parsed = [list(self._parse_label(*text)) for text in texts]
        self.names, term_ids = numbered([term for label in parsed for term, _ in label])
        """The distinct terms. A numeral is qualified by its preceding word."""
        forms = RaggedArray.from_lists([form_codes for label in parsed for _, form_codes in label])

        label_terms = RaggedArray(np.arange(len(term_ids)), np.array(list(map(len, parsed)), np.intp))
        label_indices, occurrences = label_terms.expand_rows(text_ids)
        owners = np.array([claim_index for claim_index, _ in labels], np.intp).take(label_indices)
        zones = np.array([ZONES.index(label.zone) for _, label in labels], np.intp).take(label_indices)
        by_zone = np.lexsort((zones, owners))
        owners, zones, occurrences = owners[by_zone], zones[by_zone], occurrences[by_zone]
        keys = owners * max(1, len(self.names)) + term_ids.take(occurrences)
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        nearest = np.sort(first)
        counts = np.bincount(owners[nearest], minlength=len(claims))
        ranks = np.zeros(len(keys), np.intp)
        ranks[nearest] = concatenate_ranges(np.zeros_like(counts), counts)
        ranks = ranks[first][inverse]
        bits = np.where(ranks < MAX_TERMS, np.uint64(1) << (ranks % MAX_TERMS).astype(np.uint64), np.uint64(0))

        self.terms = RaggedArray(term_ids.take(occurrences[nearest]), counts)
        """For each claim, the ids of its distinct terms, nearest first."""
        self.term_zones, self._term_bits, self._term_owners = zones[nearest], bits[nearest], owners[nearest]
        entries, codes = forms.expand_rows(occurrences)
        token_rows = RaggedArray(codes >> 1, np.bincount(owners.take(entries), minlength=len(claims)))
        self.matches = Matches(token_rows, bits.take(entries), zones.take(entries), codes & 1 > 0)

    def select_bits(self, is_selected: Mask) -> Bits:
        """Return, for each claim, the bits of its selected terms. `is_selected` is aligned with `terms.values`."""
        bits = np.zeros(len(self.terms.sizes), np.uint64)
        np.add.at(bits, self._term_owners[is_selected], self._term_bits[is_selected])
        return bits

    def select_names(self, names: frozenset[str]) -> Bits:
        return self.select_bits(np.array([name in names for name in self.names], np.bool_).take(self.terms.values))

    def select_matching(self, token_mask: Mask) -> Bits:
        """Return, for each claim, the bits of the terms that exactly match one of the masked tokens."""
        matches, bits = self.matches, np.zeros(len(self.terms.sizes), np.uint64)
        selected = matches.is_exact & token_mask.take(matches.tokens.values)
        np.bitwise_or.at(bits, self._match_owners[selected], matches.bits[selected])
        return bits

    def is_mentioned(self, claims: Indexes, tokens: Indexes, max_zone: int) -> Mask:
        """Return whether each claim has a label, in a zone up to `max_zone`, that matches the aligned token."""
        keys = np.append(self._sorted_match_keys, -1)
        targets = (claims << 32 | tokens) * len(ZONES)
        offsets = keys.take(keys[:-1].searchsorted(targets)) - targets
        return np.asarray((offsets >= 0) & (offsets <= max_zone))

    @cached_property
    def _match_owners(self) -> Indexes:
        return np.arange(len(self.terms.sizes)).repeat(self.matches.tokens.sizes)

    @cached_property
    def _sorted_match_keys(self) -> Indexes:
        return np.sort((self._match_owners << 32 | self.matches.tokens.values) * len(ZONES) + self.matches.zones)

    def _parse_label(self, text: str, is_level: bool) -> Iterator[tuple[str, list[int]]]:
        """Yield each term with its matches, encoded as `2 * token_id + is_exact`."""
        tokens, ids = tokenize_label(text), self._token_ids
        terms = qualify_numerals(tokens)
        if is_level:
            yield from (
                (term, [2 * ids[term] + 1]) for term in terms[-1:] if QUALIFIER_SEPARATOR in term and term in ids
            )
            return
        for position, (token, term) in enumerate(zip(tokens, terms, strict=True)):
            exact = [term, *list_initial_forms(term)]
            exact += ["".join(tokens[position - 1 : position + 1])] if position and token.isalpha() else []
            exact += [token + following for following in tokens[position + 1 : position + 2] if following.isalpha()]
            exact += [] if position else [format_phrase(tokens)]
            if token[0].isdigit():
                loose = [] if term != token and term in ids else [token, *self._tokens_by_numeral.get(token, ())]
            elif (loose := self._abbreviation_cache.get(token, [token])) == [token]:
                loose = self._abbreviation_cache[token] = self._abbreviations.find_matches(token)
            codes = [2 * ids[form] + 1 for form in exact if form in ids]
            yield term, codes + [2 * ids[form] for form in loose[:_MAX_NUMERAL_MATCHES] if form in ids]
