"""A claim: a number in a write-up, with the labels that identify its source."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from audit.evidence.location import Location
from audit.reports.mention import NumberMention
from audit.vocabulary.tokenization import tokenize_label
from audit.vocabulary.word_lists import DIFFERENCE_TOKENS

Zone = Literal["row", "column", "before", "after", "clause", "rest", "heading", "caption", "title"]
"""The position of a label relative to its number. In a sentence, `row` is the name that a parallel list gives the
number, `column` is its role, and `caption` is the previous sentence."""
ZONES: tuple[Zone, ...] = ("row", "column", "before", "after", "clause", "rest", "heading", "caption", "title")
OWN_ZONES, NEAR_ZONES, SENTENCE_ZONES, SECTION_ZONES = ZONES[:4], ZONES[:5], ZONES[:6], ZONES[:-1]

_NAMED_DIFFERENCE = re.compile(
    r"\b(?:delta|Δ|difference|gap|by|(?:gain|lift|drop|rise|increase|decrease|improvement) (?:of|is|was))\W*$"
    r"|^\W*(?:delta|Δ|difference|gap|gain|lift|drop) (?:from|versus|vs|over)\b(?!.*\bto\b)[^,;]*[^,;\s]\s*$",
    re.IGNORECASE,
)
_FOOTNOTE_MARK = re.compile(r"[†‡§¶*¹²³⁴ᵃᵇ]|\[\^")
_CITATION = re.compile(r"\bet al\b|\((?:[^()]{0,40}, )?(?:19|20)\d\d[a-z]?\)|\[\d{1,3}\]|\(reported\)")
_STANDARD_ERROR = re.compile(r"(?i:standard errors?|confidence|std\.? ?err)|\b(?:SEM?|CIs?|s\.e\.m?)\b")
_STANDARD_DEVIATION = re.compile(r"deviation|± ?(?:std|sd)\b(?!\.? ?err)", re.IGNORECASE)
_BEST = re.compile(r"\b(?:best|peak|highest|lowest)\b", re.IGNORECASE)


class Label(NamedTuple):
    zone: Zone
    text: str
    is_level: bool = False
    """Whether `text` is a header and the number under it, which counts only as the level of a stored field."""


class CellPosition(NamedTuple):
    table: Location
    """The location of the table's first header cell."""
    row: int
    column: tuple[int, str, int]
    """The column index, the role of the number, and its index among the numbers of that role in the cell."""


@dataclass(eq=False)
class Claim:
    mention: NumberMention
    labels: tuple[Label, ...]
    cell: CellPosition | None = None
    side: int = 0
    """-1 for the start of a change or the baseline of a contrast, 1 for the other number, otherwise 0."""
    sentence: str = ""
    is_in_dated_log: bool = False

    def get_label_text(self, zones: tuple[Zone, ...]) -> str:
        return " , ".join(label.text for label in self.labels if label.zone in zones and not label.is_level)

    @cached_property
    def is_derived(self) -> bool:
        """Whether it is a difference or a ratio."""
        mention = self.mention
        if mention.total is not None or mention.role != "value":
            return mention.total is None and mention.role in ("difference", "ratio")
        if self.cell:
            return not DIFFERENCE_TOKENS.isdisjoint(tokenize_label(self.get_label_text(OWN_ZONES)))
        # In `a drop to 0.4` the number is no difference.
        preceding = [label.text for label in self.labels if label.zone in ("before", "clause")]
        return any(map(_NAMED_DIFFERENCE.search, preceding[:2]))

    @property
    def is_question(self) -> bool:
        return self.sentence.endswith("?")

    @property
    def has_footnote(self) -> bool:
        """Whether its row, column or number carries a footnote mark, which signals another measurement."""
        return bool(_FOOTNOTE_MARK.search(self.get_label_text(OWN_ZONES)))

    @property
    def is_cited(self) -> bool:
        """Whether its row credits another publication."""
        return self.cell is not None and bool(_CITATION.search(self.get_label_text(("row",))))

    @property
    def is_standard_error(self) -> bool:
        """Whether it follows a `±` that its labels call a standard error or a confidence interval."""
        text = self.get_label_text(SECTION_ZONES) if self.mention.role == "spread" else ""
        return bool(_STANDARD_ERROR.search(text)) and not _STANDARD_DEVIATION.search(text)

    @property
    def is_stated_as_best(self) -> bool:
        return bool(_BEST.search(self.get_label_text(SECTION_ZONES)))
