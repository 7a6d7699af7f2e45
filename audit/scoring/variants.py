"""Decides whether a variant of an inferred scorer explains a stored outcome that the scorer does not reproduce."""

import re
import unicodedata
from collections import Counter
from functools import cached_property

from audit.evidence import names
from audit.evidence.samples import rows_of
from audit.scoring.matching import answers, with_structured_gold
from audit.scoring.rescoring import Rescoring

_WORD = re.compile(r"[^\W_]+")
_MIN_PHRASE_WORD_COUNT = 3
_MIN_WORD_OVERLAP = 0.5
_ANSWER_PREFIX_LENGTH = 12
_MIN_CLIPPED_LENGTH = 40
_MAX_GROUP_SHARE = 0.2
_FAILURE_TOKENS = names.CIRCUMSTANCE | names.vocabulary("finish stop status format")


class VariantExplainer:
    """Compares each differing row of `rescoring` with the rows whose stored outcome the scorer reproduces."""

    def __init__(self, rescoring: Rescoring) -> None:
        self._rescoring = rescoring
        self._rows = with_structured_gold(rescoring.rows)
        self._success_indexes: dict[str, list[int]] = {}
        self._response = self._rows.table.column(rescoring.scores.response)

    @cached_property
    def answer_pairs(self) -> list[tuple[str, str]]:
        """`(response, gold)` for each response; empty if the table stores no gold answer."""
        return answers(self._rows, self._response) if self._rows.roles.gold else []

    def has_lenient_success(self) -> bool:
        """Return whether a stored success that the scorer rejects is similar to its gold answer."""
        return any(
            self._rows.table.column(field).values[index] and _is_similar(*self.answer_pairs[index])
            for field, indexes in self._rescoring.differing.items()
            for index in indexes.tolist()
            if index < len(self.answer_pairs)
        )

    def is_explained(self, field: str, index: int) -> bool:
        """Return whether a special case, a stricter rule or a clipped response explains value `index`."""
        if index >= len(self.answer_pairs):
            return False
        response, gold = self.answer_pairs[index]
        if self._is_clipped(response):
            return True
        stored, rescored = self._rows.table.column(field).numbers[index], self._rescoring.scores.fields[field][index]
        if stored > (rescored or 0):
            return self._is_replicated(field, index)
        success_indexes = self._list_success_indexes(field)
        if self._has_status_of_failure(index, success_indexes):
            return True
        if response.strip() == gold.strip():
            return False
        # Under a stricter rule, no stored success has its answer in this format.
        answer_format = _get_answer_format(response, gold)
        formats = (_get_answer_format(*self.answer_pairs[other]) for other in success_indexes)
        return answer_format is None or answer_format not in formats

    def _is_replicated(self, field: str, index: int) -> bool:
        """Return whether the differences recur as a rule would make them: for one answer, item or small group."""
        others = [other for other in self._rescoring.differing[field].tolist() if other != index]
        if any(self.answer_pairs[other] == self.answer_pairs[index] for other in others):
            return True
        table, roles, owners = self._rows.table, self._rows.roles, rows_of(self._response)
        for name in (*roles.key[-1:], *roles.groups) if others else ():
            codes = table.column(name).codes
            level = codes[owners[index]]
            if (codes[owners[others]] == level).all() and (codes == level).mean() <= _MAX_GROUP_SHARE:
                return True
        return False

    def is_rejected_copy(self, field: str, index: int) -> bool:
        """Return whether the response is the gold answer verbatim, which every variant of every scorer accepts."""
        pair = self.answer_pairs[index] if index < len(self.answer_pairs) else None
        return pair is not None and pair[0].strip() == pair[1].strip() and not self.is_explained(field, index)

    def _list_success_indexes(self, field: str) -> list[int]:
        if field not in self._success_indexes:
            stored, rescored = self._rows.table.column(field).numbers.tolist(), self._rescoring.scores.fields[field]
            self._success_indexes[field] = [
                index for index, value in enumerate(rescored) if value and stored[index] > 0
            ]
        return self._success_indexes[field]

    @cached_property
    def _clipped_length(self) -> int | None:
        """The length at which the script cut responses before it stored them, as in `text[:500]`."""
        length_counts = Counter(len(response) for response, _ in self.answer_pairs)
        max_length = max(length_counts)
        is_limit = max_length % 50 == 0 or max_length.bit_count() == 1 or length_counts[max_length] >= 3
        return max_length if is_limit and max_length >= _MIN_CLIPPED_LENGTH and len(length_counts) > 1 else None

    def _is_clipped(self, response: str) -> bool:
        return len(response) == self._clipped_length or response.rstrip().endswith(("...", "…", "[truncated]"))

    def _has_status_of_failure(self, index: int, success_indexes: list[int]) -> bool:
        """Return whether a field such as `truncated` or `finish_reason` has a value that no stored success has."""
        owners = rows_of(self._response)
        row, success_rows = owners[index], owners[success_indexes]
        return any(
            column.codes[row] not in column.codes[success_rows]
            for name, column in self._rows.table.columns.items()
            if column.owners is None
            and column.kind in ("flag", "text", "integer")
            and _FAILURE_TOKENS.intersection(names.split_words(name))
            and name not in self._rescoring.scores.fields
            and 2 * len(column.levels) <= self._rows.table.size
        )


def _get_answer_format(response: str, gold: str) -> tuple[str, str, bool] | None:
    """Return the text before and after the last `gold` in `response`, and whether its case is the same."""
    response, gold = response.strip(), gold.rpartition("####")[2].strip()
    prefix, separator, suffix = response.casefold().rpartition(gold.casefold() or "\0")
    if not separator:
        return None
    return re.sub(r"\d", "0", prefix.rpartition("\n")[2][-_ANSWER_PREFIX_LENGTH:]), suffix, gold in response


def _split_folded_words(text: str) -> list[str]:
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    return _WORD.findall("".join(character for character in decomposed if not unicodedata.combining(character)))


def _is_similar(response: str, gold: str) -> bool:
    """Return whether a rule that normalizes, accepts a part, or compares by meaning could accept `response`."""
    try:
        response_number, gold_number = float(response), float(gold)
    except ValueError:
        pass
    else:
        is_approximate = not (response_number.is_integer() and gold_number.is_integer())
        tolerance = (1e-2 if is_approximate else 1e-3) * abs(gold_number)
        return any(abs(abs(response_number) * scale - abs(gold_number)) <= tolerance for scale in (1, 100, 0.01))
    response_words, gold_words = _split_folded_words(response), _split_folded_words(gold)
    if not (response_words and gold_words):
        return False
    shared_count = (Counter(response_words) & Counter(gold_words)).total()
    overlap = 2 * shared_count / (len(response_words) + len(gold_words))
    return (
        set(gold_words) <= set(response_words)
        or set(response_words) <= set(gold_words)
        or "".join(gold_words) == "".join(response_words)
        or (len(gold_words) >= _MIN_PHRASE_WORD_COUNT and overlap >= _MIN_WORD_OVERLAP)
    )
