"""Features that compare a claim's labels with a source's name."""

import numpy as np
from numpy.typing import NDArray

from audit.evidence.column import Floats, Indexes
from audit.linking.arrays import Mask
from audit.linking.candidates import CandidateBatch
from audit.linking.features import Features
from audit.linking.features.pair_tokens import PairTokens
from audit.linking.index.tokens import OUTCOME_FILTER, PHRASE_PREFIX, QUALIFIER_SEPARATOR
from audit.linking.problem import LinkingProblem
from audit.linking.terms import Bits
from audit.reports.claims import NEAR_ZONES, OWN_ZONES, ZONES
from audit.vocabulary import word_lists

_LOOSE, _UNMENTIONED = len(ZONES), 2 * len(ZONES)
"""A token's mention level is the zone of its nearest exact match, that of a loose match plus `_LOOSE`, or this."""
_TOKEN_CLASSES = (
    "in own label",
    "in clause",
    "in context",
    "loosely in labels",
    "in a neighbor's source",
    "in a distant source",
    "in most names",
    "unmatched",
)
_CLASS_OF_LEVEL = np.array([0] * len(OWN_ZONES) + [1] + [2] * 4 + [3] * len(NEAR_ZONES) + [7] * 5)
_COMMON_TOKEN_SHARE = 0.6


def _count_bits(bits: Bits, max_count: int = 5) -> Floats:
    return np.minimum(np.bitwise_count(bits), max_count).astype(np.float64)


class LabelFeatureExtractor:
    def __init__(self, problem: LinkingProblem) -> None:
        index, terms = problem.index, problem.terms
        self._problem = problem
        self._is_generic = index.get_token_mask(word_lists.GENERIC_TOKENS)
        self._is_phrase = np.array([token.startswith(PHRASE_PREFIX) for token in index.tokens], np.bool_)
        is_level = np.array([QUALIFIER_SEPARATOR in token or token[0].isdigit() for token in index.tokens], np.bool_)
        self._token_kinds: dict[str, Mask] = {
            "trial run": index.get_token_mask(word_lists.TRIAL_RUN_TOKENS),
            "setting": index.get_token_mask(word_lists.SETTING_TOKENS),
            "outcome filter": index.get_token_mask([OUTCOME_FILTER]),
            "statistic": index.get_token_mask(word_lists.STATISTIC_TOKENS),
            "split": index.get_token_mask(word_lists.EXCLUSIVE_CLASSES["split"]),
            "metric name": index.get_token_mask(word_lists.EXCLUSIVE_CLASSES["metric"]),
            "level": is_level,
            "seed": np.array([token.startswith(f"seed{QUALIFIER_SEPARATOR}") for token in index.tokens], np.bool_),
        }
        record_counts, metric_counts = (names.postings[0].sizes for names in (index.record_names, index.metric_names))
        shares = np.maximum(record_counts / len(index.record_names), metric_counts / len(index.metric_names))
        self._is_common, self._rarity = shares > _COMMON_TOKEN_SHARE, 1 - np.sqrt(shares)

        uninformative = word_lists.GENERIC_TOKENS | word_lists.REPORTING_TOKENS
        self._generic_bits, self._content_bits = (
            terms.select_names(word_lists.GENERIC_TOKENS),
            ~terms.select_names(uninformative),
        )
        self._zone_bits = [terms.select_bits(terms.term_zones == zone) for zone in range(len(ZONES))]
        self._own_bits = terms.select_bits(terms.term_zones < len(OWN_ZONES))
        self._near_bits = terms.select_bits(terms.term_zones < len(NEAR_ZONES))
        self._indexed_bits = terms.select_matching(~self._is_generic)
        self._hedge_bits = terms.select_names(word_lists.HEDGE_TOKENS) & ~self._zone_bits[-1]
        self._term_kinds = {
            "level": terms.select_matching(is_level),
            "metric token": terms.select_matching((metric_counts > 0) & ~self._is_generic),
            "split": terms.select_names(frozenset(word_lists.EXCLUSIVE_CLASSES["split"])),
            "metric name": terms.select_names(frozenset(word_lists.EXCLUSIVE_CLASSES["metric"])),
            "statistic": terms.select_names(word_lists.STATISTIC_TOKENS),
            "mean": terms.select_names(frozenset(["mean"])),
        }

    def extract_claim_features(self, claims: Indexes) -> Features:
        for zone, bits in zip(ZONES, self._zone_bits, strict=True):
            yield (
                f"unindexed terms in {zone}",
                _count_bits((bits & self._content_bits & ~self._indexed_bits)[claims]) / 2,
            )
        yield "hedge in clause", (self._hedge_bits & self._near_bits)[claims] > 0
        yield "hedge in context", (self._hedge_bits & ~self._near_bits)[claims] > 0

    def extract_pair_features(
        self, batch: CandidateBatch, entries: PairTokens, in_close: Mask, in_distant: Mask
    ) -> Features:
        """`in_close` and `in_distant` mark the name entries in the sources of adjacent and of other claims."""
        matches = self._problem.terms.matches
        owners, positions = matches.tokens.locate_rows(batch.claims)
        cells, is_exact = entries.get_cells(owners, matches.tokens.values[positions]), matches.is_exact[positions]
        levels = np.full(entries.table_size, _UNMENTIONED, np.uint8)
        np.minimum.at(levels, cells, (matches.zones[positions] + _LOOSE * ~is_exact).astype(np.uint8))
        exact_bits, loose_bits = np.zeros((2, entries.table_size), np.uint64)
        np.bitwise_or.at(exact_bits, cells[is_exact], matches.bits[positions[is_exact]])
        np.bitwise_or.at(loose_bits, cells[~is_exact], matches.bits[positions[~is_exact]])
        loose = entries.combine_bits(loose_bits.take(entries.cells[entries.names]))
        yield from self._compare_terms(batch, entries.combine_bits(exact_bits.take(entries.cells)), loose[0] | loose[1])
        yield from self._compare_tokens(entries, levels.take(entries.cells), in_close, in_distant)

    def _compare_terms(self, batch: CandidateBatch, exact: list[Bits], loose: Bits) -> Features:
        """Count the claim's terms that the source matches, and those that it does not."""
        pair_claims = batch.claims.take(batch.owners)
        in_names, in_hints = exact[0] | exact[1], exact[2] | exact[3]
        matched, informative = in_names | in_hints | loose, ~self._generic_bits.take(pair_claims)
        own, near = self._own_bits.take(pair_claims), self._near_bits.take(pair_claims)
        indexed, content = self._indexed_bits.take(pair_claims), self._content_bits.take(pair_claims)
        by_any = np.bitwise_or.reduceat(np.where(batch.is_value_independent, in_names, np.uint64(0)), batch.starts)
        by_rival = by_any.take(batch.owners) & informative & ~matched
        for zone, zone_bits in zip(ZONES, self._zone_bits, strict=True):
            bits = zone_bits.take(pair_claims) & informative
            yield f"matched terms in {zone}", _count_bits(bits & matched) / 2
            yield f"terms in {zone} that only rivals match", _count_bits(bits & by_rival) / 2
            if zone in OWN_ZONES:
                yield f"unmatched indexed terms in {zone}", _count_bits(bits & indexed & ~matched) / 2
                yield f"all terms in {zone} matched", (bits & matched > 0) & (bits & content & ~matched == 0)
        yield "own terms matched only by hints", _count_bits(own & informative & in_hints & ~in_names) / 2
        yield "own terms matched only loosely", _count_bits(own & loose & ~in_names & ~in_hints) / 2
        yield "own terms matched by metric", _count_bits(own & informative & (exact[1] | exact[3])) / 2
        yield "near terms matched by metric", _count_bits(near & informative & (exact[1] | exact[3])) / 2
        yield "generic terms matched by metric", _count_bits(near & ~informative & exact[1])
        yield "generic terms matched by record", _count_bits(near & ~informative & exact[0])
        yield "unmatched near terms", _count_bits(near & content & ~matched, 8) / 4
        for kind, kind_bits in self._term_kinds.items():
            unmatched = kind_bits.take(pair_claims) & ~(in_names | in_hints)
            yield f"unmatched own {kind}", _count_bits(unmatched & own, 2)
            yield f"unmatched {kind} in context", unmatched & ~own > 0
        coverage = np.bitwise_count(own & informative & matched) + np.bitwise_count(
            near & informative & matched
        ).astype(np.intp)
        best = np.maximum.reduceat(coverage * batch.is_value_independent, batch.starts).take(batch.owners)
        best_own = np.maximum.reduceat(np.bitwise_count(own & matched) * batch.is_value_independent, batch.starts)
        yield "own terms below best rival", (best_own.take(batch.owners) - _count_bits(own & matched, 64)).clip(-2, 4)
        yield "matched terms below best rival", (best - coverage).clip(-2, 8) / 2

    def _compare_tokens(
        self, entries: PairTokens, levels: NDArray[np.uint8], in_close: Mask, in_distant: Mask
    ) -> Features:
        """Count the source's name tokens by where each is accounted for."""
        names, hints = entries.names, entries.hints
        tokens, pairs = entries.tokens[names], entries.pairs[names]
        classes = _CLASS_OF_LEVEL.take(levels[names])
        is_unmentioned = classes == len(_TOKEN_CLASSES) - 1
        fallback = np.where(in_close, 4, np.where(in_distant, 5, np.where(self._is_common.take(tokens), 6, 7)))
        classes = np.where(is_unmentioned, fallback, classes)
        is_informative = ~self._is_generic.take(tokens)
        rows = (classes + len(_TOKEN_CLASSES) * entries.is_of_metric[names])[is_informative]
        counts = np.bincount(
            rows * entries.pair_count + pairs[is_informative], minlength=2 * len(_TOKEN_CLASSES) * entries.pair_count
        )
        for row, values in enumerate(counts.reshape(-1, entries.pair_count)):
            half, token_class = divmod(row, len(_TOKEN_CLASSES))
            yield f"{('record', 'metric')[half]} tokens {_TOKEN_CLASSES[token_class]}", np.minimum(values, 6) / 2
        rarity = self._rarity.take(tokens) * is_informative
        yield "rarity of mentioned tokens", np.minimum(entries.sum_over_names(rarity * (classes < 2)), 6) / 2
        yield "rarity of unmatched tokens", np.minimum(entries.sum_over_names(rarity * (classes > 4)), 6) / 2
        unmentioned = np.flatnonzero(is_unmentioned)
        for kind, mask in self._token_kinds.items():
            selected = unmentioned[mask.take(tokens.take(unmentioned))]
            yield f"unmentioned {kind}", np.minimum(np.bincount(pairs[selected], minlength=entries.pair_count), 2)
        own_hints = np.flatnonzero(levels[hints] < len(OWN_ZONES)) + hints.start
        is_phrase, is_of_metric = self._is_phrase.take(entries.tokens[own_hints]), entries.is_of_metric[own_hints]
        for name, mask in (
            ("own label equals a record part", is_phrase & ~is_of_metric),
            ("own label equals the metric", is_phrase & is_of_metric),
            ("hints in own label", ~is_phrase),
        ):
            yield name, np.log2(1 + np.bincount(entries.pairs[own_hints[mask]], minlength=entries.pair_count)) / 2
