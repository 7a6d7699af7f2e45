"""A printed number and its verdict. A number in a report and a stored summary are both Statements."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from audit.evidence.evaluate import Value
from audit.evidence.levels import LinkBasis, LinkEvidence, MismatchSeverity, decide_severity
from audit.evidence.location import Location
from audit.evidence.quantity import Quantity
from audit.evidence.stored import StoredValue

Source = Quantity | StoredValue
Verdict = Literal["verified", "contradicted", "unchecked"]
Depth = Literal["summary", "rows", "responses"]
Role = Literal["value", "difference", "ratio", "low", "high", "spread", "p"]
Unit = Literal["plain", "percent", "fraction", "integer"]

_FLOAT_SLACK = 1e-9


@dataclass(slots=True, unsafe_hash=True)  # never changed, but a frozen one costs thrice as much to make
class Printed:
    """A number as it was written. `85.0%` has number 85 and one decimal; `102/120` has number 102 and a total."""

    location: Location
    text: str
    number: float
    decimals: int = 0
    unit: Unit = "plain"
    total: int | None = None
    role: Role = "value"
    bound: str = ""
    """`<`, `>` or `~` where the text gives a bound or a rough value."""
    scales: tuple[float, ...] = ()
    """The factors that convert a stored value to its unit of measurement, such as 1e-9 for bytes printed as GB."""

    @property
    def tolerance(self) -> float:
        """Half a unit of the last place, inclusive, because authors round ties both ways."""
        return 0.5 * 10.0**-self.decimals * (1 + 1e-6) + _FLOAT_SLACK * abs(self.number)

    @property
    def digits(self) -> int:
        """How many digits it has, without zeros at either end."""
        return len(str(round(abs(self.number) * 10**self.decimals)).strip("0"))

    def reads_as(self, number: float) -> bool:
        """Whether a rate or other plain number would be printed like this. It says nothing of where it came from."""
        if self.total:
            return abs(number * self.total - self.number) <= min(0.25, self.total * 5e-4)
        scales = (100, 1) if abs(self.number) > 1 else (100,) if self.unit == "percent" else (1,)
        return any(abs(number * scale - self.number) <= self.tolerance for scale in (*scales, *self.scales))


@dataclass(slots=True, eq=False)
class Statement:
    printed: Printed
    verdict: Verdict = "unchecked"
    source: Source | None = None
    """The deepest evidence that it is tied to."""
    baseline: Source | None = None
    """For a difference or a ratio, what `source` is set against."""
    value: Value | None = None
    """What the evidence gives."""
    depth: Depth | None = None
    reason: str = ""
    """Why it is unchecked, or how it was tied to its source."""
    right: str | None = None
    """For a mismatch, the expected value in the same format."""
    notes: tuple[str, ...] = ()
    doubtful: bool = False
    """It repeats a wrong number, but another source fits it too, so it must not be mended unread."""
    tentative: bool = False
    """It agrees with `source`, but is unchecked because its words do not single that source out."""
    about: Printed | None = None
    """For the end of an interval, a spread or a p-value: the number that it qualifies."""
    cause: Location | None = None
    """Where the fault lies that this number only repeats or follows from."""
    link: LinkEvidence | None = None
    """The strength of the link to `source`."""

    @property
    def severity(self) -> MismatchSeverity | None:
        """The severity of its mismatch, or None if there is no mismatch to report."""
        return decide_severity(self.link) if self.link and self.right is not None else None

    @property
    def basis(self) -> LinkBasis:
        return self.link.basis if self.link else LinkBasis.INFERRED

    def as_mismatch(self, expected_text: str, link: LinkEvidence) -> Statement:
        """Return a copy that disagrees with its source. The verdict is `contradicted` only at the error level."""
        severity = decide_severity(link)
        mismatch = replace(self, right=expected_text, link=link, tentative=False)
        if severity == "error":
            return replace(mismatch, verdict="contradicted")
        return replace(mismatch, verdict="unchecked", right=expected_text if severity else None)

    def is_last_digit_error(self, expected_text: str) -> bool:
        """Return whether the printed number is within one unit of the last digit of `expected_text`."""
        match = re.search(r"\d[\d,]*\.?\d*|\.\d+", expected_text)
        if match is None or self.printed.total or self.printed.unit == "integer":
            return False
        digits = match[0].replace(",", "." if self.printed.decimals and "." not in match[0] else "")
        return abs(abs(self.printed.number) - float(digits)) * 10.0**self.printed.decimals < 1.51

    @property
    def location(self) -> Location:
        return self.printed.location

    @property
    def agrees(self) -> bool:
        return self.verdict == "verified" or (self.tentative and self.verdict == "unchecked")

    @property
    def subject(self) -> str:
        """What is wrong with it, in words that hold wherever it stands and whatever its file is called."""
        return f"{self.printed.text} instead of {self.right}" if self.right else f"{self.printed.text} is disputed"

    @property
    def quotes_summary(self) -> bool:
        """Whether its value is stored as such, and not worked out from rows or from two summaries."""
        return self.depth == "summary" and self.baseline is None

    @property
    def evidence(self) -> str | None:
        """Its source, in words."""
        if self.baseline:
            return f"{self.source}, {'over' if self.printed.role == 'ratio' else 'minus'} {self.baseline}"
        return str(self.source) if self.source else None

    @property
    def counts(self) -> str:
        """` (102/120)` where the evidence is a success rate and the number does not itself say so."""
        value = self.value
        if not (value and value.binary and value.n) or self.printed.total:
            return ""
        return f" ({round(value.number * value.n)}/{value.n})"
