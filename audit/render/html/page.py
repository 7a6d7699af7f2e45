"""One experiment, arranged for the templates."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup

from audit.engine.check import ExperimentAudit
from audit.engine.claim_records import Claim
from audit.engine.exhibits import Contrast, Exhibits, GroupScores, Support
from audit.engine.outcomes import Outcome
from audit.errors import AuditError
from audit.evidence.location import Location, shown
from audit.notes.paths import from_root
from audit.readers.positions import source_line
from audit.render.html.escaping import visible
from audit.render.html.plots import Axis
from audit.render.html.write_up import Mark, marked_up
from audit.spelling import clipped

_CONTEXT = 120
_BUTTON = Markup('<button class="{0}" id="{1}" popovertarget="{2}" aria-description="{0}">{3}</button>')


class Card(NamedTuple):
    """What opens from a number. Numbers that say the same of the same evidence share one."""

    claim: Claim
    support: Support
    findings: tuple[int, ...]


class MarkedWriteUp(NamedTuple):
    name: str
    verdicts: Counter[str]
    html: Markup


@dataclass(frozen=True)
class Section:
    id: str
    audit: ExperimentAudit

    @property
    def exhibits(self) -> Exhibits:
        if self.audit.exhibits is None:
            raise AuditError("the HTML report needs the result of `check(..., exhibits=True)`")
        return self.audit.exhibits

    @property
    def name(self) -> str:
        path = shown(self.audit.root)
        return self.audit.root.name if path == "." or path.startswith("..") else path

    @cached_property
    def verdicts(self) -> Counter[str]:
        return Counter(claim.verdict for claim in self.audit.claims)

    @cached_property
    def depths(self) -> Counter[str | None]:
        return Counter(claim.depth for claim in self.audit.claims if claim.verdict == "verified")

    @cached_property
    def severities(self) -> Counter[str | None]:
        return Counter(finding.severity for finding in self.audit.findings)

    def path(self, path: Path) -> str:
        return shown(path, self.audit.root) if path.is_relative_to(self.audit.root) else path.name

    def place(self, location: Location) -> str:
        return self.path(location.path) + (f":{location.line}" if location.line else "")

    def local(self, text: str) -> str:
        return from_root(text, self.audit.root)

    def anchor(self, location: Location) -> str | None:
        """The id of the marked number that starts at a location."""
        return self._anchors.get(location.start)

    @cached_property
    def _anchors(self) -> dict[Location, str]:
        return {claim.location.start: f"{self.id}-n{number}" for number, claim in enumerate(self.audit.claims)}

    @cached_property
    def _findings_at(self) -> dict[Location, list[int]]:
        found = defaultdict(list)
        for number, finding in enumerate(self.audit.findings):
            for location in dict.fromkeys(place.start for place in finding.places):
                found[location].append(number)
        return found

    @cached_property
    def _card_of(self) -> dict[Location, Card]:
        return {
            claim.location: Card(
                replace(claim, location=Location(self.audit.root)),
                self.exhibits.support[claim.location],
                tuple(self._findings_at.get(claim.location.start, ())),
            )
            for claim in self.audit.claims
        }

    @cached_property
    def cards(self) -> dict[Card, str]:
        return {card: f"{self.id}-c{number}" for number, card in enumerate(dict.fromkeys(self._card_of.values()))}

    @property
    def write_ups(self) -> Iterator[MarkedWriteUp]:
        """Those with contradicted numbers first, then those with the most numbers."""
        claims: dict[Path, list[Claim]] = {path: [] for path in self.exhibits.write_ups}
        for claim in self.audit.claims:
            claims[claim.location.path].append(claim)
        verdicts = {path: Counter[str](claim.verdict for claim in found) for path, found in claims.items()}
        for path in sorted(claims, key=lambda path: (-verdicts[path]["contradicted"], -len(claims[path]))):
            html = marked_up(self.exhibits.write_ups[path], [self._mark(claim) for claim in claims[path]])
            yield MarkedWriteUp(self.path(path), verdicts[path], html)

    def _mark(self, claim: Claim) -> Mark:
        card, span = self.cards[self._card_of[claim.location]], self.exhibits.spans[claim.location]
        text = visible(self.exhibits.write_ups[claim.location.path].text[slice(*span)].replace("\\", ""))
        button = _BUTTON.format(claim.verdict, self.anchor(claim.location), card, text)
        return Mark(span, button)

    def condition(self, outcome: Outcome) -> str:
        """With its file, where another condition has the same name."""
        unique = self._conditions_named[outcome.condition] == 1
        return outcome.condition if unique else f"{self.path(outcome.path)}::{outcome.condition}"

    @cached_property
    def _conditions_named(self) -> Counter[str]:
        return Counter(outcome.condition for outcome in self.audit.results if outcome.main)

    @property
    def condition_plots(self) -> Iterator[tuple[str, Axis, list[Outcome]]]:
        by_metric = defaultdict(list)
        for outcome in self.audit.results:
            if outcome.main:
                by_metric[outcome.metric].append(outcome)
        for metric, outcomes in sorted(by_metric.items(), key=lambda plot: -len(plot[1])):
            yield metric, Axis.around(end for outcome in outcomes for end in outcome.interval), outcomes

    @property
    def difference_plots(self) -> Iterator[tuple[str, Axis, list[Contrast]]]:
        by_metric = defaultdict(list)
        for contrast in self.exhibits.contrasts:
            by_metric[contrast.metric].append(contrast)
        for metric, found in by_metric.items():
            ends = (end for contrast in found for end in (contrast.difference, *(contrast.interval or ())))
            yield metric, Axis.of_differences(ends), found

    @property
    def heat_maps(self) -> Iterator[tuple[GroupScores, Axis]]:
        for scores in self.exhibits.group_scores:
            yield scores, Axis.around(value.number for _, values in scores.conditions for value in values)

    @property
    def unchecked(self) -> dict[str, list[str]]:
        """The files that went unchecked, by reason."""
        by_reason = defaultdict(list)
        for skipped in self.audit.skipped:
            by_reason[skipped.reason].append(self.path(skipped.path))
        return by_reason


def excerpt(location: Location) -> tuple[str, str, str] | None:
    """The text before, at and after a location, on its line."""
    line = source_line(location)
    if not line or location.column is None or line.strip() in ("{", "["):
        return None
    start = location.column - 1
    end = start + min(location.length, _CONTEXT)
    before = "…" * (start > _CONTEXT) + line[max(0, start - _CONTEXT) : start].lstrip()
    return before, line[start:end], clipped(line[end:], _CONTEXT)
