"""Extracts the labels that are adjacent to a number, in a sentence or a table cell."""

import re

from audit.reports.claims import Label
from audit.reports.document import Document, Span
from audit.reports.mention import NumberMention
from audit.vocabulary.tokenization import tokenize_label

ROLE_LABELS = {"low": "ci low", "high": "ci high", "spread": "std", "p": "p"}

_OPEN_BRACKET = re.compile(r"(?<![^\s])(?P<lead>(?:[^\s(),;:]+\s+){1,5})\((?P<inside>[^()]*)\Z")
_VALUE = re.compile(r"\d*[./]\d+|\d+%")
_CONTINUATION = re.compile(r"(?:→|->|\bto)\s*$")
_CLAUSE_END = re.compile(r"[,;:()|—→，；：、（）]|->|\b(?:and|but|vs|versus|while|whereas|than|to|against|over|from)\b")
_PREVIOUS_CLAUSE_TAIL = re.compile(rf"^[) ]*+(?:\([^()]*\)|.*?(?:{_CLAUSE_END.pattern}))", re.DOTALL)


def get_heading_labels(document: Document, headings: tuple[str, ...]) -> list[Label]:
    """Return the two innermost headings, the title and the file name."""
    titles = [Label("title", text) for text in (*headings[:1], document.path.stem)]
    return [*(Label("heading", text) for text in reversed(headings[1:][-2:])), *titles]


def list_gaps(span: Span, mentions: list[NumberMention]) -> list[Span]:
    """Return the parts of `span` before, between and after the mentions."""
    edges = [span.start, *(edge for mention in mentions for edge in mention.span), span.end]
    return list(map(Span, edges[::2], edges[1::2], strict=True))


def remove_numbers(document: Document, span: Span, mentions: list[NumberMention]) -> str:
    return " , ".join(document[gap] for gap in list_gaps(span, mentions))


def extract_adjacent_labels(
    document: Document, span: Span, mentions: list[NumberMention], mention: NumberMention
) -> list[Label]:
    """Return the labels between `mention` and its neighboring numbers."""
    role = [Label("column", ROLE_LABELS[mention.role])] if mention.role in ROLE_LABELS else []
    owner = mention.about or mention
    values = [other for other in mentions if other.about is None]
    if owner not in values:
        return role
    index = values.index(owner)
    start = max((other.span.end for other in mentions if other.span.end <= owner.span.start), default=span.start)
    value_end = max(
        other.span.end for other in mentions if other is owner or (other.about is owner and other.role == "spread")
    )
    end = min((other.span.start for other in mentions if other.span.start >= value_end), default=span.end)
    before, after = document.text[start : owner.span.start], document.text[value_end:end]
    if index:  # the text up to the first clause boundary labels the previous number
        before = _PREVIOUS_CLAUSE_TAIL.sub("", before, count=1)
    clauses = [clause for clause in _CLAUSE_END.split(before) if tokenize_label(clause)]
    # In `strong (recall 0.4) but slow`, the text before the bracket labels the number and the text after it does not.
    bracket = _OPEN_BRACKET.search(document.text, max(span.start, owner.span.start - 300), owner.span.start)
    is_in_bracket = bool(bracket and bracket["inside"].strip()) and "(" not in document[owner.span]
    following = _CLAUSE_END.split(after if is_in_bracket else after.lstrip(") ("), maxsplit=1)[0]
    lead = [Label("clause", _VALUE.sub(" ", bracket["lead"]))] if bracket and is_in_bracket else []
    preceding = " ".join(clauses[-1].split()[-10:]) if clauses else ""
    if index and not clauses and _CONTINUATION.search(document.text, start, owner.span.start):
        # In `coverage 0.2 → 0.4` the label applies to both numbers.
        previous = extract_adjacent_labels(document, span, mentions, values[index - 1])
        preceding = next(label.text for label in previous if label.zone == "before")
    following = " ".join(following.split()[:8])
    return [*role, Label("before", preceding), Label("after", following), Label("clause", before), *lead]
