"""One stated value of a write-up."""

from dataclasses import dataclass, field, replace

from audit.evidence.statement import Printed, Role
from audit.reports.document import Span


@dataclass(eq=False)
class NumberMention:
    """A value printed as one literal, or as a rate and its fraction: `85.0% (102/120)`."""

    literals: list[Printed]
    span: Span
    about: NumberMention | None = field(default=None, repr=False)
    """The value that an interval bound, a spread or a p-value qualifies."""

    @property
    def first(self) -> Printed:
        return self.literals[0]

    @property
    def role(self) -> Role:
        return self.literals[0].role

    @property
    def total(self) -> int | None:
        return self.literals[0].total or self.literals[-1].total

    @property
    def is_inconsistent(self) -> bool:
        """Whether a percentage differs from the fraction beside it."""
        rate, fraction = sorted((self.first, self.literals[-1]), key=lambda literal: bool(literal.total))
        is_pair = rate.unit == "percent" and bool(fraction.total) and not rate.bound
        # `97.5% (25 of 1,000)` counts the failures.
        complement = replace(rate, number=100 - rate.number)
        return is_pair and not (is_rate_of_fraction(rate, fraction) or is_rate_of_fraction(complement, fraction))

    @property
    def is_informative(self) -> bool:
        """Whether its agreement is evidence of a link. Nearly half of all stored values are 0 or 1."""
        if self.first.unit == "integer":
            return self.first.digits >= 3
        return any(literal.number not in (0, literal.total or 1, literal.total or 100) for literal in self.literals)

    def set_role(self, role: Role, about: NumberMention | None) -> None:
        self.literals = [replace(literal, role=role) for literal in self.literals]
        self.about = about


def is_rate_of_fraction(rate: Printed, fraction: Printed) -> bool:
    share = fraction.number / (fraction.total or 1)
    tolerance = rate.tolerance * (2 if rate.bound else 1)
    return any(
        abs(rate.number - scale * share) <= tolerance for scale in ((100,) if rate.unit == "percent" else (100, 1))
    )
