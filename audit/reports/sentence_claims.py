"""Extracts the claims of a passage, sentence by sentence."""

import re
from collections.abc import Iterator
from itertools import pairwise

from audit.reports.claims import Claim, Label
from audit.reports.document import Document, Passage, Span
from audit.reports.labels import extract_adjacent_labels, get_heading_labels, list_gaps, remove_numbers
from audit.reports.mention import NumberMention
from audit.reports.numbers import find_numbers

_SEPARATOR = r"\s*(?:→|->|⇒|/|、|,(?:\s+and\b)?|\b(?:vs\b\.?|versus\b|and\b|to\b))\s*"
_ONLY_SEPARATOR = re.compile(rf"[\s)]*+{_SEPARATOR}")
_NAME = r"(?!(?:and|to|vs|versus)\b)[\w@=+-]+(?:\.\d+)?"
_NAME_LIST = re.compile(rf"(?<![\w@=+-]){_NAME}(?:{_SEPARATOR}{_NAME})+")
_CHANGE_OR_CONTRAST = re.compile(r"^[^,;]*?(?:(?P<change>→|->|⇒|\bto\b)|\b(?:vs|versus|against|than|over)\b)")
_MAX_MENTIONS = 60
"""A sentence with more numbers is split into chunks, since label extraction is quadratic in their count."""


def extract_sentence_claims(document: Document, passage: Passage) -> Iterator[list[Claim]]:
    previous_sentence = ""
    quotation = [Label("heading", "quotation")] if passage.quoted else []
    is_dated = document.is_dated_log(passage.headings)
    for sentence in document.sentences(passage.span):
        mentions = find_numbers(document, sentence)
        context = [Label("clause", passage.lead), *get_heading_labels(document, passage.headings), *quotation]
        context.append(Label("caption", previous_sentence))
        for first in range(0, len(mentions), _MAX_MENTIONS):
            end_index = first + _MAX_MENTIONS
            start = mentions[first - 1].span.end if first else sentence.start
            end = mentions[end_index].span.start if end_index < len(mentions) else sentence.end
            yield _build_claims(document, Span(start, end), mentions[first:end_index], context, is_dated=is_dated)
        previous_sentence = remove_numbers(document, sentence, mentions)


def _build_claims(
    document: Document, span: Span, mentions: list[NumberMention], context: list[Label], *, is_dated: bool
) -> list[Claim]:
    opening = document.text[span.start : mentions[0].span.start].replace("：", ":").rpartition(":")[0]
    remainder = Label("rest" if len(mentions) > 1 else "clause", remove_numbers(document, span, mentions))
    labels = {mention: extract_adjacent_labels(document, span, mentions, mention) for mention in mentions}
    for series in _find_series(document, mentions):
        # In `recall 0.2, 0.3 and 0.4 for A, B and C` the text at either end labels all, and each has one name.
        shared = [label for label in labels[series[0]] if label.zone == "before"]
        shared += [label for label in labels[series[-1]] if label.zone == "after"]
        names = _find_parallel_names(document, span, mentions, series)
        for index, mention in enumerate(series):
            own = [*labels[mention], *(Label("clause", label.text) for label in shared)]
            if names:
                own = [Label("row", names[index]), *(Label(zone, _remove_names(text, names)) for zone, text, _ in own)]
            labels[mention] = own
    sides, sentence = _assign_sides(document, mentions), " ".join(document[span].split())
    return [
        Claim(
            mention,
            (*labels[mention], Label("clause", opening), remainder, *context),
            side=sides.get(mention.about or mention, 0),
            sentence=sentence,
            is_in_dated_log=is_dated,
        )
        for mention in mentions
    ]


def _assign_sides(document: Document, mentions: list[NumberMention]) -> dict[NumberMention, int]:
    sides: dict[NumberMention, int] = {}
    for left, right in pairwise(mention for mention in mentions if mention.role == "value"):
        gap = document.text[left.span.end : right.span.start]
        if match := len(gap) < 60 and _CHANGE_OR_CONTRAST.search(gap):
            sides[right] = 1 if match["change"] else -1
            sides.setdefault(left, -sides[right])
    return sides


def _find_series(document: Document, mentions: list[NumberMention]) -> list[list[NumberMention]]:
    """Return the sequences of numbers that only an arrow, a comma or a conjunction separates."""
    sequences: list[list[NumberMention]] = []
    for mention in (mention for mention in mentions if mention.about is None):
        last = sequences[-1][-1] if sequences else None
        if (
            last
            and last.role == mention.role
            and _ONLY_SEPARATOR.fullmatch(document.text, last.span.end, mention.span.start)
        ):
            sequences[-1].append(mention)
        else:
            sequences.append([mention])
    return [sequence for sequence in sequences if len(sequence) > 1]


def _find_parallel_names(
    document: Document, span: Span, mentions: list[NumberMention], series: list[NumberMention]
) -> list[str]:
    """Return the nearest list in the sentence that has one name for each number of `series`."""
    candidates = []
    for gap in list_gaps(span, mentions):
        for match in _NAME_LIST.finditer(document.text, *gap):
            names = re.split(_SEPARATOR, match[0])
            # Any two words may have a comma or `to` between them.
            if len(names) == len(series) and (len(series) > 2 or not re.search(r",|\bto\b", match[0])):
                distance = max(match.start() - series[-1].span.end, series[0].span.start - match.end())
                field = (document.text[gap.start : match.start()].split() or [""])[-1]
                candidates.append((distance, [f"{field} {name}" if name[0].isdigit() else name for name in names]))
    return min(candidates)[1] if candidates else []


def _remove_names(text: str, names: list[str]) -> str:
    excluded = {name.split()[-1] for name in names}
    return " ".join(word for word in re.split(r"[\s/]+", text) if word.strip(",.:()") not in excluded)
