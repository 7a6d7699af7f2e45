"""From the scores of responses to a verdict. It knows no model, so that it can be tried on stored scores."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

Verdict = Literal["confirmed", "refuted", "undecidable"]
Ground = Literal["fits", "another fits", "tie", "nothing fits", "too little text", "unknown temperature"]

ROUNDING = 0.25
"""How far 16-bit arithmetic alone puts a greedy token below the top logit."""
MISS = 0.75
"""A greedy token that is further below the top logit than this was not the model's choice."""
MARGIN = 9.0
"""The lead, in nats, at which one candidate is ahead of another."""
_MOST_FROM_ONE_ITEM = MARGIN / 3
_MISSES_PER_TOKEN = {False: 0.005, True: 0.02}
"""What a candidate may miss and still fit, by whether the text was tokenised again."""
_DEVIATIONS = 3.0
_HOPELESS = 4.0
_FEWEST_TOKENS = 32
_ENOUGH_TO_STOP = (8, 64)
_ENOUGH_TO_DESPAIR = (16, 128)
_ENOUGH_TO_GIVE_UP = (48, 256)
"""Each as items and tokens."""


@dataclass(frozen=True)
class Score:
    """One response under one candidate."""

    tokens: int
    agreeing: int
    """Tokens that are the candidate's first choice."""
    cost: float
    """Greedy: the summed gaps to the top logit, beyond rounding. Sampled: the negative log-likelihood."""
    misses: int = 0
    retokenised: bool = False
    entropy: float = 0.0
    variance: float = 0.0
    """With `entropy`, the mean and variance that `cost` has in the candidate's own samples."""


@dataclass(frozen=True)
class Standing:
    items: int
    tokens: int
    agreement: float
    misfit: float
    """As a multiple of what the true writer may show."""
    behind: float
    """In nats, behind the best candidate."""

    @property
    def fits(self) -> bool:
        return self.misfit <= 1


@dataclass(frozen=True)
class Decision:
    ground: Ground
    best: int
    margin: float | None
    """The best candidate's lead over the declared one, or over the next if it is the declared one."""
    standings: tuple[Standing, ...]

    @property
    def verdict(self) -> Verdict:
        return "confirmed" if self.ground == "fits" else "refuted" if self.ground == "another fits" else "undecidable"


Scoring = Callable[[Sequence[int], int], dict[int, list[Score]]]
"""The scores of the first so many responses, under each of these candidates. Candidate 0 is the declared one."""


def decide(
    score: Scoring, candidates: int, responses: int, *, sampled: bool, assumed: bool = False, stop_early: bool = True
) -> Decision:
    """Scores more and more responses, under the candidates that are still in the running."""
    scores: dict[int, list[Score]] = {}
    running, count = list(range(candidates)), 0
    while True:
        count = min(responses, count + max(4, count // 8 * 4))
        scores |= score(running, count)
        decision = _judged(scores, running, sampled, assumed)
        if count == responses or (stop_early and _is_final(decision)):
            return decision
        running = [number for number, found in enumerate(decision.standings) if not number or found.behind < MARGIN]


def _is_final(decision: Decision) -> bool:
    best = decision.standings[decision.best]
    hopeless = decision.ground == "nothing fits" and best.misfit > _HOPELESS
    settled = decision.verdict != "undecidable"
    items, tokens = _ENOUGH_TO_STOP if settled else _ENOUGH_TO_DESPAIR if hopeless else _ENOUGH_TO_GIVE_UP
    return best.items >= items and best.tokens >= tokens


def _judged(scores: dict[int, list[Score]], running: list[int], sampled: bool, assumed: bool) -> Decision:
    misfits = {number: _misfit(found, sampled) for number, found in scores.items()}
    # Fit comes before rank: under wrong settings the wrong candidate may well come first.
    pool = [number for number in running if misfits[number] <= 1] or running
    best = max(pool, key=lambda number: min(_lead(scores[number], scores[other]) for other in pool))
    standings = tuple(
        Standing(
            items=len(found),
            tokens=(tokens := sum(one.tokens for one in found)),
            agreement=sum(one.agreeing for one in found) / tokens,
            misfit=misfits[number],
            behind=_lead(scores[best], found),
        )
        for number, found in sorted(scores.items())
    )
    margin = standings[0].behind if best else min((rival.behind for rival in standings[1:]), default=None)
    return Decision(_ground(standings, best, margin, sampled, assumed), best, margin, standings)


def _ground(standings: Sequence[Standing], best: int, margin: float | None, sampled: bool, assumed: bool) -> Ground:
    if standings[best].tokens < _FEWEST_TOKENS:
        return "too little text"
    if not standings[best].fits:
        return "nothing fits"
    if sampled and assumed:  # any model fits at a temperature that is high enough
        return "unknown temperature"
    if margin is None:
        return "tie" if sampled else "fits"
    if margin < MARGIN or (best and standings[0].fits):
        return "tie"
    return "another fits" if best else "fits"


def _lead(ours: Sequence[Score], theirs: Sequence[Score]) -> float:
    """Over the responses that both have scored. One odd response cannot decide it."""
    differences = (other.cost - own.cost for own, other in zip(ours, theirs, strict=False))
    return sum(max(-_MOST_FROM_ONE_ITEM, min(_MOST_FROM_ONE_ITEM, difference)) for difference in differences)


def _misfit(scores: Sequence[Score], sampled: bool) -> float:
    if not sampled:
        allowed = 0.5 + sum(score.tokens * _MISSES_PER_TOKEN[score.retokenised] for score in scores)
        return sum(score.misses for score in scores) / allowed
    # One-sided: an unrecorded top-k, or keeping only the good samples, makes honest text less surprising.
    excess = sum(min(s.cost - s.entropy, _MOST_FROM_ONE_ITEM + _DEVIATIONS * math.sqrt(s.variance)) for s in scores)
    return max(excess, 0.0) / (_DEVIATIONS * math.sqrt(1 + sum(score.variance for score in scores)))
