"""Decides which proposed edits are made. A value, its repeats, its spread and its fraction change together."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from audit.changes.matches import is_same_value
from audit.changes.mentions import Mention, extract_layout
from audit.evidence.findings import Finding
from audit.evidence.levels import LinkBasis
from audit.evidence.location import Location
from audit.evidence.statement import Printed, Statement
from audit.notes.case import Case
from audit.notes.mending import can_be_made
from audit.notes.note import Edit, Unedited, Wording
from audit.vocabulary.label_words import NEUTRAL_TOKENS, SUCCESS_TOKENS
from audit.vocabulary.tokenization import tokenize_label

UNSAFE_OPTION = "--unsafe"

_COMPANION_NAMES = {"spread": "spread", "low": "interval", "high": "interval"}


class _EditBlocker(NamedTuple):
    """Why one number prevents the edits of its group."""

    printed: Printed
    relation: str
    """What the number is to the others of its group, such as `repeat`."""
    reason: str
    """A clause whose subject is the number."""
    option: str | None = None


def restrict_edits(case: Case, wordings: Mapping[Finding, Wording], *, unsafe: bool) -> dict[Finding, Wording]:
    """Return `wordings` with only the edits that may be made, and the reason for each that may not.

    `unsafe` also allows the edits of errors whose link is inferred.
    """
    planner = _EditPlanner(case, wordings, unsafe=unsafe)
    return {finding: planner.restrict_wording(finding) for finding in wordings}


class _EditPlanner:
    def __init__(self, case: Case, wordings: Mapping[Finding, Wording], *, unsafe: bool) -> None:
        self._case, self._wordings, self._is_unsafe = case, wordings, unsafe
        self._claims = {claim.location: claim for claim in case.claims}
        self._findings = {edit.location: finding for finding, wording in wordings.items() for edit in wording.edits}
        self._blockers: dict[Finding, list[_EditBlocker]] = defaultdict(list)
        self._neighbors: dict[Finding, dict[Finding, None]] = defaultdict(dict)
        for finding, wording in wordings.items():
            for edit in wording.edits:
                self._examine_edit(finding, edit)

    def restrict_wording(self, finding: Finding) -> Wording:
        wording = self._wordings[finding]
        blockers = [blocker for member in self._list_group(finding) for blocker in self._blockers[member]]
        if not blockers:
            return wording
        # A blocker that no option removes is the one to report.
        blockers = [blocker for blocker in blockers if blocker.option is None] or blockers
        unedited = tuple(self._explain_omission(edit, blockers) for edit in wording.edits)
        return replace(wording, edits=(), held_back=wording.held_back or unedited[0].reason, unedited=unedited)

    def _explain_omission(self, edit: Edit, blockers: list[_EditBlocker]) -> Unedited:
        if own := next((blocker for blocker in blockers if blocker.printed.location == edit.location), None):
            return Unedited(edit.location, edit.old, own.reason, own.option)
        other = blockers[0]
        location = f"{self._case.path(other.printed.location.path)}:{other.printed.location.line}"
        reason = f"it must change together with the {other.relation} {other.printed.text} at {location}: {other.reason}"
        return Unedited(edit.location, edit.old, reason, other.option)

    def _list_group(self, finding: Finding) -> list[Finding]:
        """Return the findings whose edits depend on those of `finding`, transitively."""
        group, visited = [finding], {finding}
        for member in group:
            group += [neighbor for neighbor in self._neighbors[member] if neighbor not in visited]
            visited.update(self._neighbors[member])
        return group

    def _examine_edit(self, finding: Finding, edit: Edit) -> None:
        claim = self._claims[edit.location]
        relation = _COMPANION_NAMES.get(claim.printed.role, "number")
        if reason := self._find_rejection_reason(claim, edit) or self._wordings[finding].held_back:
            self._blockers[finding].append(_EditBlocker(claim.printed, relation, reason))
        elif claim.basis is LinkBasis.INFERRED and not self._is_unsafe:
            reason = "it is neither bound nor verified in an earlier commit, so its source is only inferred"
            self._blockers[finding].append(_EditBlocker(claim.printed, relation, reason, UNSAFE_OPTION))
        for printed, relation in self._iter_companions(claim, edit):
            other = self._claims.get(printed.location)
            if other_finding := self._findings.get(printed.location):
                self._neighbors[finding][other_finding] = self._neighbors[other_finding][finding] = None
            elif printed.location not in self._case.exempt_locations and not (other and other.verdict == "verified"):
                reason = "it has no edit" if other and other.severity else "it is unchecked, so bind it or correct it"
                self._blockers[finding].append(_EditBlocker(printed, relation, reason))

    def _find_rejection_reason(self, claim: Statement, edit: Edit) -> str | None:
        """Return why no option edits `claim`, or None."""
        if claim.doubtful:
            return "it seems to repeat a wrong number, but another source fits it too"
        if claim.severity != "error" or self._findings[edit.location].severity != "error":
            return "it is only a warning, and warnings are never edited"
        if claim.source is None:
            return "no stored result says whether the percentage or the fraction is the wrong one"
        mention = self._mentions.get(claim.location)
        if claim.printed.bound or (mention and mention.implied_bound) or claim.printed.role in ("low", "high", "p"):
            return "it is not a point value"
        return None if can_be_made(edit) else "markup stands within the number"

    @cached_property
    def _mentions(self) -> dict[Location, Mention]:
        layouts = (extract_layout(document, str(document.path)) for document in self._case.documents)
        return {
            p.location: mention for layout in layouts for mention in layout.iter_mentions() for p in mention.literals
        }

    @cached_property
    def _qualifiers(self) -> dict[Location, list[Printed]]:
        """The spread and the interval ends of each value."""
        qualifiers = defaultdict(list)
        for claim in self._case.claims:
            if claim.about and claim.printed.role in _COMPANION_NAMES:
                qualifiers[claim.about.location].append(claim.printed)
        # The linker omits an integer that it cannot link, as in `90% ± 3`.
        previous = None
        for location, mention in self._mentions.items():
            if mention.first.role == "spread" and location not in self._claims and previous:
                qualifiers[previous.first.location].append(mention.first)
            previous = mention
        return qualifiers

    @cached_property
    def _unverified_mentions(self) -> list[Mention]:
        verified = {location for location, claim in self._claims.items() if claim.verdict == "verified"}
        return list(dict.fromkeys(m for location, m in self._mentions.items() if location not in verified))

    def _iter_companions(self, claim: Statement, edit: Edit) -> Iterator[tuple[Printed, str]]:
        """Yield each number that would be inconsistent with `claim` if only one of them changed, with its relation."""
        if claim.about:
            yield claim.about, "value"
        if (mention := self._mentions.get(claim.location)) is None:
            return
        for printed in mention.literals:
            yield printed, "fraction" if printed.total else "value"
            yield from ((other, _COMPANION_NAMES[other.role]) for other in self._qualifiers.get(printed.location, ()))
        label_tokens = mention.tokens - NEUTRAL_TOKENS - SUCCESS_TOKENS
        source_tokens = tokenize_label(self._case.local(claim.evidence or ""))
        names = label_tokens.intersection(source_tokens) or label_tokens
        for other in self._unverified_mentions:
            is_named = bool(names) and (names <= other.tokens if other.is_cell else not names.isdisjoint(other.tokens))
            for printed in other.literals:
                is_copy = printed.text == edit.old and other.is_informative and not other.is_cell
                if is_copy or (is_named and _states_wrong_value(printed, claim)):
                    yield printed, "repeat"


def _states_wrong_value(printed: Printed, claim: Statement) -> bool:
    """Return whether `printed` is a spelling of the wrong value of `claim`, and not of the correct one."""
    stated, value = claim.printed, claim.value
    if printed.role != stated.role or printed.bound in ("<", ">") or value is None or printed.reads_as(value.number):
        return False
    if printed.unit == "integer" and value.binary and value.n and stated.unit in ("percent", "fraction"):
        stated_count = stated.number if stated.total else round(stated.number / 100 * value.n)
        if printed.number == stated_count != round(value.number * value.n):
            return True
    return is_same_value(printed, stated)
