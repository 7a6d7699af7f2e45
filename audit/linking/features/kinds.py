"""Features that compare the kind of a printed number with the kind of a source, and their locations."""

from collections.abc import Callable, Iterable

import numpy as np

from audit.evidence.column import Indexes
from audit.linking.arrays import Mask
from audit.linking.candidates import CandidateBatch
from audit.linking.features import Features
from audit.linking.index.batch import Kind
from audit.linking.index.names import NameIndex
from audit.linking.index.values import get_incompatible_kinds
from audit.linking.problem import LinkingProblem
from audit.reports.claims import Claim
from audit.vocabulary import word_lists

_CLAIM_FEATURES: dict[str, Callable[[Claim], object]] = {
    "cell": lambda claim: claim.cell is not None,
    "fraction": lambda claim: claim.mention.total is not None,
    "percentage": lambda claim: claim.mention.first.unit == "percent",
    "integer": lambda claim: claim.mention.first.unit == "integer",
    "measurement": lambda claim: bool(claim.mention.first.scales),
    "approximate": lambda claim: bool(claim.mention.first.bound),
    "derived": lambda claim: claim.is_derived,
    "ratio": lambda claim: claim.mention.role == "ratio",
    "bound of a range": lambda claim: claim.mention.role in ("low", "high") and claim.mention.about is None,
    "qualifier of a value": lambda claim: claim.mention.about is not None,
    "p-value": lambda claim: claim.mention.role == "p",
    "decimals": lambda claim: min(max(claim.mention.first.decimals, 0), 4) / 2,
    "footnote": lambda claim: claim.has_footnote,
    "dated log": lambda claim: claim.is_in_dated_log,
}
_ROLES = list(word_lists.ROLE_TOKENS)


class KindFeatureExtractor:
    def __init__(self, problem: LinkingProblem) -> None:
        index, claims = problem.index, problem.claims
        self._problem = problem
        mentions = [claim.mention for claim in claims]
        self._claim_features = {name: np.array(list(map(get, claims))) for name, get in _CLAIM_FEATURES.items()}
        qualified = {mention.about for mention in mentions if mention.role == "spread"}
        self._claim_features["has a spread"] = np.array([mention in qualified for mention in mentions])
        self._totals = np.array([mention.total or 0 for mention in mentions])
        self._magnitudes = np.array([abs(mention.first.number) for mention in mentions])
        self._incompatible_kinds = np.array(list(map(get_incompatible_kinds, mentions)))
        self._sides = np.array([claim.side for claim in claims])
        self._signs = np.array([(m.first.text[0] == "+") - (m.first.number < 0) for m in mentions])
        self._roles = np.array([_ROLES.index(m.role) if m.role in _ROLES else len(_ROLES) for m in mentions])
        role_masks = [self._find_names(index.metric_names, tokens) for tokens in word_lists.ROLE_TOKENS.values()]
        self._fills_role = np.array([*role_masks, np.zeros(len(index.metric_names), np.bool_)])
        self._is_statistic = self._find_names(index.metric_names, word_lists.STATISTIC_TOKENS | {"p"})
        self._is_baseline = self._find_names(index.record_names, word_lists.BASELINE_TOKENS)
        halves = index.record_names, index.metric_names
        self._is_difference = [self._find_names(names, word_lists.DIFFERENCE_TOKENS) for names in halves]
        self._metric_sizes = np.bincount(index.metrics)

    def _find_names(self, names: NameIndex, tokens: Iterable[str]) -> Mask:
        _, holders = names.postings[0].expand_rows(np.flatnonzero(self._problem.index.get_token_mask(tokens)))
        return np.bincount(holders, minlength=len(names)) > 0

    def extract_claim_features(self, claims: Indexes) -> Features:
        yield from ((name, values[claims]) for name, values in self._claim_features.items())
        yield "index size", np.full(len(claims), np.log10(1 + len(self._problem.index.values.finite_sources)) / 3)

    def extract_pair_features(self, batch: CandidateBatch) -> Features:
        index, sources, claims = self._problem.index, batch.sources, batch.claims.take(batch.owners)
        records, metrics = index.records.take(sources), index.metrics.take(sources)
        numbers, sizes = index.values.numbers.take(sources), index.values.sizes.take(sources)
        yield "incompatible unit", index.values.has_kind(self._incompatible_kinds.take(claims), sources)
        for kind in (Kind.STORED, Kind.POOLED, Kind.RATE, Kind.TALLY, Kind.SIZE):
            yield f"{kind.name.lower()} source", index.values.has_kind(kind, sources)
        yield "items of source", np.log10(1 + sizes) / 2
        yield "source of one item", sizes == 1
        yield "sources with the record", np.log10(1 + index.by_record.sizes.take(records)) / 2
        yield "sources with the metric", np.log10(self._metric_sizes.take(metrics)) / 2

        totals, printed = self._totals.take(claims), self._magnitudes.take(claims)
        magnitudes, is_fraction = np.abs(numbers).clip(max=1e100), totals > 0
        yield "same total", is_fraction & (sizes == totals)
        yield "other total", is_fraction & (sizes != totals) & (sizes > 0)
        yield "count fits the total", is_fraction & (np.abs(magnitudes * totals - np.rint(magnitudes * totals)) < 0.02)
        # Only the order of magnitude counts, which a wrong digit leaves unchanged.
        may_be_rate = (printed <= 1) | ((printed <= 100) & (self._claim_features["decimals"].take(claims) < 1.5))
        is_far = np.where(magnitudes <= 1, ~may_be_rate, (magnitudes >= 5 * printed) | (5 * magnitudes <= printed))
        yield "other magnitude", ~is_fraction & is_far
        yield "source above 1", magnitudes > 1
        yield "source is an integer", (magnitudes > 1) & (numbers == np.rint(numbers))
        yield "source is 0 or 1", (numbers == 0) | (numbers == 1)
        yield "source is negative", numbers < 0
        yield "same explicit sign", np.sign(numbers) * self._signs.take(claims)

        roles = self._roles.take(claims)
        yield "metric fills the role", self._fills_role[roles, metrics]
        yield "metric lacks the role", (roles < len(_ROLES)) & ~self._fills_role[roles, metrics]
        yield "statistic for a plain value", (roles == len(_ROLES)) & self._is_statistic.take(metrics)
        yield "baseline on its side", -self._sides.take(claims) * self._is_baseline.take(records)
        yield "source is a difference", self._is_difference[0].take(records) | self._is_difference[1].take(metrics)
