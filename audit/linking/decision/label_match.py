"""Compares the labels of one claim with the name of one source."""

import re
from functools import cached_property
from pathlib import Path

from audit.evidence.quantity import Quantity
from audit.evidence.run import file_stem
from audit.linking.index.batch import Kind
from audit.linking.index.tokens import FIELD_SEPARATOR, QUALIFIER_SEPARATOR
from audit.linking.problem import LinkingProblem
from audit.memo import remembered
from audit.reports.claims import NEAR_ZONES, OWN_ZONES, SECTION_ZONES, ZONES, Zone
from audit.vocabulary import word_lists
from audit.vocabulary.tokenization import tokenize_label

_IDENTIFIER = re.compile(r"\b[^\W_]+(?:_[^\W_]+){2,}")
_MAX_EQUAL_SOURCES = 16
_SEED_PREFIX = f"seed{QUALIFIER_SEPARATOR}"


class LabelMatcher:
    """A set of one claim's terms is an integer with one bit for each term."""

    def __init__(self, problem: LinkingProblem) -> None:
        terms, index = problem.terms, problem.index
        self._problem, self._terms, self._index = problem, terms, index
        self._zone_bits = {
            zone: terms.select_bits(terms.term_zones == number).tolist() for number, zone in enumerate(ZONES)
        }
        self._generic_bits = terms.select_names(word_lists.GENERIC_TOKENS).tolist()
        self._reporting_bits = terms.select_names(word_lists.REPORTING_TOKENS).tolist()
        self._hedge_bits = terms.select_names(word_lists.HEDGE_TOKENS).tolist()
        self._get_token_ids = remembered(self._find_token_ids)
        self._get_bits_by_token = remembered(self._map_tokens_to_bits)

    def _find_token_ids(self, source: int) -> set[int]:
        return self._index.get_all_token_ids(source)

    def _map_tokens_to_bits(self, claim: int) -> dict[int, int]:
        matches = self._terms.matches
        start = matches.tokens.starts.item(claim)
        part = slice(start, start + matches.tokens.sizes.item(claim))
        bits_by_token: dict[int, int] = {}
        for token, bits in zip(matches.tokens.values[part].tolist(), matches.bits[part].tolist(), strict=True):
            bits_by_token[token] = bits_by_token.get(token, 0) | bits
        return bits_by_token

    def get_terms(self, claim: int, zones: tuple[Zone, ...]) -> int:
        """Return the claim's terms in these zones, without the generic ones."""
        return int(sum(self._zone_bits[zone][claim] for zone in zones) & ~self._generic_bits[claim])

    def get_matched_terms(self, claim: int, source: int, zones: tuple[Zone, ...] = ZONES) -> int:
        bits_by_token, matched = self._get_bits_by_token(claim), 0
        for token in bits_by_token.keys() & self._get_token_ids(source):
            matched |= bits_by_token[token]
        return matched & self.get_terms(claim, zones)

    def get_unmatched_terms(self, claim: int, source: int, zones: tuple[Zone, ...]) -> int:
        """Return the terms that could identify a source and that this one lacks."""
        return self.get_terms(claim, zones) & ~int(self._reporting_bits[claim]) & ~self.get_matched_terms(claim, source)

    def list_term_names(self, claim: int, bits: int) -> list[str]:
        term_ids = self._terms.terms.get_row(claim).tolist()
        return [self._terms.names[term] for position, term in enumerate(term_ids) if bits >> position & 1]

    def list_unmentioned_tokens(self, claim: int, source: int) -> set[str]:
        """Return the tokens of the source's name that no label of the claim matches, without the generic ones."""
        mentioned = self._get_bits_by_token(claim)
        tokens = {
            self._index.tokens[token] for token in self._index.get_name_token_ids(source) if token not in mentioned
        }
        return tokens - word_lists.GENERIC_TOKENS

    def fits_as_well(self, claim: int, source: int, rival: int) -> bool:
        """Return whether `source` matches the nearby terms that `rival` matches or, in its record, as many others."""
        terms, rival_terms = (self.get_matched_terms(claim, one, NEAR_ZONES) for one in (source, rival))
        is_same_record = self._index.records[source] == self._index.records[rival]
        return not rival_terms & ~terms or bool(is_same_record and terms.bit_count() >= rival_terms.bit_count())

    def is_narrower(self, claim: int, source: int, rival: int) -> bool:
        """Return whether the name of `source` only adds tokens to that of `rival` which no label mentions."""
        has_other_terms = self.get_matched_terms(claim, source) & ~self.get_matched_terms(claim, rival)
        extra_tokens, rival_tokens = (self.list_unmentioned_tokens(claim, one) for one in (source, rival))
        return not has_other_terms and extra_tokens > rival_tokens

    def has_unmatched_hedge(self, claim: int, source: int, zones: tuple[Zone, ...]) -> bool:
        return bool(self._hedge_bits[claim] & self.get_unmatched_terms(claim, source, zones))

    def find_conflict(self, claim: int, source: int) -> str | None:
        """Describe a label that names another split, metric or statistic than the source, or a mean for one seed."""
        is_cell = self._problem.claims[claim].cell is not None
        term_names = self._terms.names
        terms = [term_names[term] for term in self._terms.terms.get_row(claim).tolist()]
        own_terms = terms[: sum(self._zone_bits[zone][claim] for zone in OWN_ZONES).bit_length()]
        # Elsewhere in a sentence a term may label another number, so there it can only remove a conflict.
        scope_terms = (
            terms[: sum(self._zone_bits[zone][claim] for zone in NEAR_ZONES).bit_length()] if is_cell else terms
        )
        name_tokens = [self._index.tokens[token] for token in self._index.get_name_token_ids(source)]
        # `error_analysis.json` says nothing about the metric of its values, but `train.jsonl` names their split.
        file_tokens = tokenize_label(self._index.file_names[self._index.files[source]])
        metric_tokens = self._list_metric_tokens(source)
        key_tokens = [token for token in name_tokens if token in metric_tokens or token not in file_tokens]
        for aspect, classes in word_lists.EXCLUSIVE_CLASSES.items():
            claimed = next((term for term in own_terms if term in classes), None)
            stored_tokens = name_tokens if aspect == "split" else key_tokens
            stored = claimed and next((token for token in reversed(stored_tokens) if token in classes), None)
            if stored and {classes.get(term) for term in scope_terms}.isdisjoint(
                classes[t] for t in name_tokens if t in classes
            ):
                return f"its label names the {aspect} `{claimed}`, but the source has `{stored}`"
        if self._problem.claims[claim].is_standard_error and {"std", "pstd"}.intersection(name_tokens):
            return "it is stated as a standard error or an interval, but the source is a standard deviation"
        if is_cell and self._is_aggregate_of_other_rows(claim, source):
            return "its row names no stored run"
        seed = next((token for token in name_tokens if token.startswith(_SEED_PREFIX)), None)
        if seed and self._states_mean_over_seeds(claim, terms) and not self._index.values.kinds[source] & Kind.POOLED:
            return f"it is stated as a mean over seeds, but the source is the single run `{seed}`"
        return None

    def _is_aggregate_of_other_rows(self, claim: int, source: int) -> bool:
        """A row for a cited model lies near the mean of a summary table's column, but does not quote it."""
        if not self._index.values.kinds[source] & Kind.POOLED or self.get_matched_terms(claim, source, ("row",)):
            return False
        quantity, row_label = self._index.get_source(source), self._problem.claims[claim].get_label_text(("row",))
        is_whole_column = isinstance(quantity, Quantity) and not quantity.where
        names_aggregate = not word_lists.AGGREGATE_TOKENS.isdisjoint(tokenize_label(row_label))
        return is_whole_column and bool(self.get_terms(claim, ("row",))) and not names_aggregate

    def find_extremum(self, claim: int, source: int) -> int | None:
        """Return the maximum or minimum that equals `source`, one row of a log whose step no label names."""
        index, terms = self._index, self.get_matched_terms(claim, source, OWN_ZONES)
        if not self._problem.claims[claim].is_stated_as_best or not self.list_unmentioned_tokens(claim, source):
            return None
        equal = index.values.find_equal(index.values.numbers.item(source))
        for other in equal[index.files[equal] == index.files[source]][:_MAX_EQUAL_SOURCES].tolist():
            quantity = index.get_source(other)
            is_extremum = isinstance(quantity, Quantity) and quantity.reducer in ("max", "min")
            if is_extremum and not terms & ~self.get_matched_terms(claim, other):
                return int(other)
        return None

    def _list_metric_tokens(self, source: int) -> list[str]:
        token_ids = self._index.metric_names.tokens.get_row(self._index.metrics.item(source))
        return [self._index.tokens[token] for token in token_ids.tolist()]

    def count_metric_matches(self, claim: int, source: int, zones: tuple[Zone, ...] = ZONES) -> int:
        """Return how many tokens of the source's metric a term in these zones matches."""
        bits_by_token, terms = self._get_bits_by_token(claim), self.get_terms(claim, zones)
        token_ids = self._index.metric_names.tokens.get_row(self._index.metrics.item(source))
        return sum(bool(bits_by_token.get(token, 0) & terms) for token in token_ids.tolist())

    def list_seed_siblings(self, claim: int, source: int) -> list[int]:
        """Return `source` and the sources that differ from it only in a seed that no label of the claim names."""
        token_ids = self._index.token_ids
        named = {self._terms.names[term] for term in self._terms.terms.get_row(claim).tolist()}
        tokens = (self._index.tokens[token] for token in self._index.get_name_token_ids(source))
        own = [token_ids[token] for token in tokens if token.startswith(_SEED_PREFIX) and token not in named]
        if not own:
            return [source]
        others = [token_id for token, token_id in token_ids.items() if token.startswith(_SEED_PREFIX)]
        return sorted({source, *(sibling for sibling, _, _ in self._index.find_substituted(source, own, others))})

    def find_better_named_sibling(self, claim: int, source: int) -> tuple[int, str] | None:
        """Return a source with the same name but for one token, which the labels have in place of this source's."""
        own = self._problem.claims[claim]
        # In "the adapter rose from 0.3 to 0.5" and in a range, the nearest labels belong to the other number too.
        if not own.cell and (own.side < 0 or own.mention.role in ("low", "high")):
            return None
        unmatched = self.get_unmatched_terms(claim, source, (*OWN_ZONES, "heading") if own.cell else OWN_ZONES)
        mentioned = self._get_bits_by_token(claim)
        # `ResNet50` and `resnet50` are split differently, and share only their numeral.
        names = set(self.list_term_names(claim, unmatched))
        new_tokens = [
            token
            for token, bits in (mentioned.items() if unmatched else ())
            if self._index.tokens[token] in names or (bits & unmatched and self._is_level_of(token, source))
        ]
        old_tokens = (
            [token for token in self._index.get_name_token_ids(source) if token not in mentioned] if new_tokens else []
        )
        for sibling, old, new in self._index.find_substituted(source, old_tokens, new_tokens) if old_tokens else ():
            # `N=40` is often a setting or a sample size, and not the name of a stored count.
            if self._index.tokens[old] not in word_lists.GENERIC_TOKENS and self._index.tokens[new] != "count":
                claimed, stored = self._index.tokens[new], self._index.tokens[old]
                return sibling, f"its label says `{claimed}`, but the source that it agrees with has `{stored}`"
        return None

    def _is_level_of(self, token: int, source: int) -> bool:
        """Return whether `token` is a numeral whose word the name of `source` has with another numeral."""
        word, separator, _ = self._index.tokens[token].partition(QUALIFIER_SEPARATOR)
        own_tokens = (self._index.tokens[own] for own in self._index.get_name_token_ids(source))
        return bool(separator) and any(own.startswith(word + separator) for own in own_tokens)

    def names_missing_file(self, claim: int, source: int) -> bool:
        """Return whether a label names a result that is absent or unreadable, and that the source's file resembles."""
        text = self._problem.claims[claim].get_label_text(SECTION_ZONES)
        absent = [name for name in _IDENTIFIER.findall(text) if tokenize_label(name) not in self._name_parts]
        unreadable = [file_stem(error.location.path) for error in self._problem.experiment.unreadable]
        if not (absent or unreadable):
            return False
        mentioned, stem = set(tokenize_label(text)), file_stem(Path(self._index.file_names[self._index.files[source]]))
        own = set(tokenize_label(stem)) - word_lists.GENERIC_TOKENS
        for name in (*unreadable, *absent) if own - mentioned else ():
            tokens = set(tokenize_label(name)) - word_lists.GENERIC_TOKENS
            if tokens and tokens <= mentioned and (name in unreadable or len(tokens & own) >= 2):
                return True
        return False

    @cached_property
    def _name_parts(self) -> set[tuple[str, ...]]:
        parts = {
            part
            for names in (self._index.record_names, self._index.metric_names)
            for name in names.names
            for part in name.parts
        }
        return {tokenize_label(part.rpartition(FIELD_SEPARATOR)[2]) for part in parts}

    def _states_mean_over_seeds(self, claim: int, terms: list[str]) -> bool:
        near_terms = terms[: sum(self._zone_bits[zone][claim] for zone in NEAR_ZONES).bit_length()]
        names_seed = any(term.startswith(_SEED_PREFIX) for term in terms)
        return not names_seed and "mean" in near_terms and "seed" in near_terms
