"""Recognizes the Markdown of `audit note` in a file of any name. It quotes wrong numbers, which are no claims."""

import re

_HEADING = re.compile(r"^#{1,6} .*", re.MULTILINE)
_NOTE_HEADING = re.compile(r"#+ (?:Correction \d+|\d{4}-\d\d-\d\d): ")
_TITLE = re.compile(
    r"^(?:# Corrections(?: to .*)?|<!-- claim-audit corrections, format \d+ -->)[^\S\n]*$", re.MULTILINE
)
_OPENING = re.compile(r"\s*\*\*What was stated\.\*\* ")
_ENDING = re.compile(
    r"^\*\*To reproduce\.\*\*\s*\n(?: {4}.*\n?)+(?:\s*\*\*Changed\.\*\*\s*\n(?:- .*\n?)+)?", re.MULTILINE
)
_STATUS_LINE = re.compile(
    r"^(?:[\d,]+ notes?\. |Left for you, |No note, as it needs a repair instead, ).*", re.MULTILINE
)
"""What the command writes to standard error, which `2>&1` saves with the notes."""
_DIFF_HEADER = re.compile(r"--- a/(.+)\n\+\+\+ b/\1\n@@ ")


def mask_saved_notes(text: str) -> str:
    """Return `text` with every correction note replaced by spaces, so that all other offsets are unchanged.

    The result is blank if `text` holds nothing but notes, or is the output of `--diff`.
    """
    if _DIFF_HEADER.match(text):
        return _blank_text(text)
    if "**What was stated.**" not in text:
        return text
    headings = list(_HEADING.finditer(text))
    parts, offset = [], 0
    for heading, end in zip(headings, [*(other.start() for other in headings[1:]), len(text)], strict=False):
        is_note = _NOTE_HEADING.match(heading[0]) and _OPENING.match(text, heading.end())
        if is_note and (ending := _ENDING.search(text, heading.end(), end)):
            parts += [text[offset : heading.start()], _blank_text(text[heading.start() : ending.end()])]
            offset = ending.end()
    if not parts:
        return text
    remainder = "".join([*parts, text[offset:]])
    for pattern in (_TITLE, _STATUS_LINE):
        remainder = pattern.sub(lambda match: _blank_text(match[0]), remainder)
    return remainder


def _blank_text(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)
