"""What a replay found, and what follows for the run's findings and provenance."""

from dataclasses import dataclass, replace
from pathlib import Path

from audit.evidence.findings import Finding, Related
from audit.evidence.location import Location
from audit.replay.decision import Decision, Standing, Verdict
from audit.replay.lineup import BASE, Candidate
from audit.weights.identity import Provenance, Weights

CHECK = "replay-mismatch"


@dataclass(frozen=True)
class Ruling:
    """All of a replay that `audit check` uses, and that a saved record keeps."""

    verdict: Verdict
    explanation: str
    notes: tuple[str, ...] = ()
    writer: Weights | None = None
    """The weights that the responses were traced to."""
    nothing_fits: bool = False
    record: Location | None = None
    """Where it was read, if it was not replayed here."""

    def findings(self, place: Location, subject: str) -> list[Finding]:
        if self.verdict != "refuted" and not self.nothing_fits:
            return []
        related = (Related(self.record, "the record of the replay"),) if self.record else ()
        found = Finding(self.explanation, place, subject, notes=self.notes, related=related, check=CHECK)
        return [replace(found, severity="warning" if self.nothing_fits else "error")]

    def applied_to(self, known: Provenance) -> Provenance:
        """A replay overturns no contradiction, and a tie takes nothing from what a receipt or a merge has shown."""
        if self.verdict == "refuted":
            return replace(known, established=self.writer, verdict="contradicted", detail=self.explanation)
        if known.verdict == "contradicted":
            return known
        if self.verdict == "confirmed":
            merge_proven = known.verdict == "verified" and known.established and known.established.name
            writer = known.established if merge_proven else self.writer
            return replace(known, established=writer, verdict="verified", detail=self.explanation)
        if known.verdict == "verified" and not self.nothing_fits:
            return known
        return replace(known, verdict="unchecked", detail=self.explanation)


@dataclass(frozen=True)
class Replay:
    condition: str
    path: Path
    ruling: Ruling
    responses: int = 0
    """How many could have been replayed."""
    candidates: tuple[str, ...] = ()
    """The declared one first."""
    decision: Decision | None = None
    """None where no model could be run."""
    reading: str | None = None
    """The decoding, model and precision that the responses were scored under."""
    left_out: tuple[str, ...] = ()
    entry: str | None = None
    """Its part of a saved record, as JSON. Only made when asked for, since the weights must be hashed."""

    @property
    def standings(self) -> list[tuple[str, Standing]]:
        standings = self.decision.standings if self.decision else ()
        return list(zip(self.candidates, standings, strict=True))

    @property
    def best(self) -> str | None:
        """None where no candidate fits."""
        if self.decision is None or not self.decision.standings[self.decision.best].fits:
            return None
        return self.candidates[self.decision.best]

    @property
    def margin(self) -> float | None:
        return self.decision.margin if self.decision and self.best else None

    @property
    def items(self) -> int:
        return self.decision.standings[0].items if self.decision else 0


def ruling_on(decision: Decision, candidates: list[Candidate], causes: list[str]) -> Ruling:
    """`causes` are the likely ones, should nothing fit."""
    names = ["the bare base" if candidate.name == BASE else candidate.name for candidate in candidates]
    explanation, best = _explanation(decision, names), decision.standings[decision.best]
    if decision.ground == "nothing fits":
        closest = (
            f"the closest, {names[decision.best]}, has {best.agreement:.1%} of {best.tokens:,} tokens as first choice"
        )
        return Ruling("undecidable", explanation, (closest, *(f"likely cause: {c}" for c in causes)), nothing_fits=True)
    if decision.verdict == "undecidable":
        return Ruling("undecidable", explanation)
    notes = [
        f"{names[number]} has {found.agreement:.1%} of {found.tokens:,} stored tokens as its first choice"
        for number, found in enumerate(decision.standings)
        if number in (0, decision.best)
    ]
    notes += [f"the margin is {decision.margin:.1f} nats over {best.items} items"] if decision.margin else []
    return Ruling(decision.verdict, explanation, tuple(notes), candidates[decision.best].weights)


def _explanation(decision: Decision, names: list[str]) -> str:
    declared, best, standings = names[0], names[decision.best], decision.standings
    match decision.ground:
        case "fits":
            rivals = "and none of the alternatives comes close" if len(names) > 1 else "but no alternative was tried"
            return f"the responses fit {declared}, {rivals}"
        case "another fits":
            return f"{declared} is declared, but the responses fit {best} instead"
        case "nothing fits":
            return f"the responses fit neither {declared} nor any alternative, as prompted and decoded here"
        case "too little text":
            return f"its {standings[0].tokens} response tokens are too few to tell weights apart"
        case "unknown temperature":
            return "the responses look sampled, but no temperature is recorded; add it to `settings` in audit.toml"
    if len(names) == 1:
        return "sampled text can only be ranked, and there is no alternative; name one with --candidate"
    rival = decision.best or min(range(1, len(names)), key=lambda number: standings[number].behind)
    ahead = f", though {best} fits better" if decision.best and decision.margin else ""
    return f"{standings[0].items} responses do not tell {declared} from {names[rival]}{ahead}"
