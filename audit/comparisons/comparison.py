"""Two arms that somebody set against each other, and what they said about them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from audit.comparisons.analysis import Groups, Paired, Unpaired
from audit.comparisons.arm import Arm
from audit.comparisons.differences import Difference, differences
from audit.comparisons.language import is_cost_metric
from audit.comparisons.pairing import Pairing, UnpairableError, pair
from audit.evidence.location import Location
from audit.evidence.quantity import Quantity
from audit.evidence.stored import StoredValue

_MIN_PAIRED_ITEM_COUNT = 6
"""With fewer pairs, no exact two-sided test can give p < 0.05."""


@dataclass(frozen=True)
class Assertion:
    """Where a comparison is made, and how much is made of it."""

    origin: Literal["report", "manifest", "command"]
    location: Location
    sentence: str = ""
    claims_difference: bool = False
    """Whether it says that one arm is the better, as opposed to showing two numbers or calling them alike."""
    credits_treatment: bool = False
    """Whether it puts the whole change down to the treatment."""
    family: Location | None = None
    """The table whose comparisons are corrected together."""
    credits_several: bool = False
    """Whether it puts the change down to several steps together."""
    context: str = ""
    """The paragraph of `sentence`, or the header and caption of its table."""


@dataclass(frozen=True, eq=False)
class Comparison:
    baseline: Arm
    treatment: Arm
    assertions: list[Assertion]
    """Every place where it is made."""
    key: tuple[str, ...] = ()
    group: str | None = None
    factors: tuple[str, ...] = ()
    """What is declared to be under test."""

    def __str__(self) -> str:
        return f"{self.treatment.name} against {self.baseline.name} on {self.treatment.metric}"

    @property
    def assertion(self) -> Assertion:
        """The place that makes the most of it."""
        return max(self.assertions, key=lambda found: (found.credits_treatment, found.claims_difference))

    @property
    def claims(self) -> list[Assertion]:
        """The places that say that one arm is the better."""
        return [found for found in self.assertions if found.claims_difference]

    @property
    def is_inferred(self) -> bool:
        """Whether only write-ups make it, so that its arms were inferred from text and not declared."""
        return all(assertion.origin == "report" for assertion in self.assertions)

    @property
    def is_observation(self) -> bool:
        """Whether it is inferred and credits no treatment: a cost such as time, or two counts with no claim."""
        sources = self.baseline.source, self.treatment.source
        # Small integers also agree with the wrong conditions by coincidence.
        are_counts = all(isinstance(source, StoredValue) and isinstance(source.number, int) for source in sources)
        return self.is_inferred and (is_cost_metric(self.treatment.metric) or (are_counts and not self.claims))

    @property
    def is_testable(self) -> bool:
        """False for an inferred pair that cannot be the claimed one: equal scores, or too few rows to be items."""
        if not self.is_inferred:
            return True
        return self.difference != 0 and (self.paired is None or self.paired.n >= _MIN_PAIRED_ITEM_COUNT)

    @cached_property
    def pairing(self) -> Pairing | UnpairableError:
        """The arms' items side by side, or why they cannot be."""
        ours, theirs = self.baseline, self.treatment
        if not (ours.run and theirs.run and isinstance(ours.source, Quantity)):
            return UnpairableError("no per-item rows are stored")
        measure = ours.source.measure
        over_rows = measure.over is not None and ours.run.table.column(measure.field).owners is None
        try:
            return pair(ours.run, theirs.run, self.key, repeats_are_samples=over_rows)
        except UnpairableError as error:
            return error.with_traceback(None)  # its frames would hold the whole experiment in a cycle

    @cached_property
    def paired(self) -> Paired | None:
        ours, theirs = self.baseline.source, self.treatment.source
        if isinstance(self.pairing, Pairing) and isinstance(ours, Quantity) and isinstance(theirs, Quantity):
            paired = Paired.of(self.pairing, ours.measure, theirs.measure)
            return paired if paired.n else None
        return None

    @cached_property
    def unpaired(self) -> Unpaired | None:
        """The two counts, if each arm is a share of its items."""
        ours, theirs = self.baseline.count, self.treatment.count
        return Unpaired(ours, theirs) if ours and theirs else None

    @property
    def analysis(self) -> Paired | Unpaired | None:
        return self.paired or self.unpaired

    @property
    def difference(self) -> float:
        return self.analysis.difference if self.analysis else self.treatment.value.number - self.baseline.value.number

    @cached_property
    def groups(self) -> Groups | None:
        """The comparison by the chosen field, or else by the likeliest one that splits the items."""
        if self.paired is None:
            return None
        inferred = self.paired.pairing.baseline.run.roles.groups
        splits = map(self.paired.by, [self.group] if self.group else inferred)
        return next((groups for groups in splits if len(groups.rows) > 1), None)

    @cached_property
    def differences(self) -> list[Difference]:
        pairing = self.pairing if isinstance(self.pairing, Pairing) else None
        sentence = " ".join(found.sentence for found in self.assertions)
        return differences(self.baseline, self.treatment, pairing, factors=self.factors, sentence=sentence)

    @property
    def mismatches(self) -> list[Difference]:
        return [difference for difference in self.differences if difference.standing == "mismatch"]
