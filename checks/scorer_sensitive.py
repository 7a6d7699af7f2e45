from collections import Counter
from collections.abc import Iterator
from itertools import combinations

from audit import Dossier, Finding, Regraded, Related, define_check, spelling

_NOTICEABLE = 0.01


@define_check("scorer-sensitive", "warning")
def scorer_sensitive(dossier: Dossier) -> Iterator[Finding]:
    """Right answers were marked wrong over spacing, case, end tokens or failed extraction.

    Each failed response is matched with its gold answer again, without an end-of-turn token, without spaces around
    punctuation, without case, and by its last line. The check reports the flips of each arm once they reach 1% of an
    arm or change the ranking. Case and spacing are left alone in tasks that reformat their input. Where no outcome is
    stored, only end tokens are looked for, and an exact match stands in for the outcome.

    A right number is also found behind `$29.00` for 29, behind a lone comma that was taken as the answer, and before
    run-on text whose last number was. In harness output the check counts the responses from which no answer was
    extracted, once there are five and they are a tenth of an arm or fall unequally on the arms.

    Before: `a > b` is marked wrong against `a>b`.

    After: normalise both sides before matching, score all arms again, and say so in the report.
    """
    yield from dossier.contrasts.failed_extractions
    arms = dossier.contrasts.regraded
    flipped = [arm for arm in arms if arm.flips]
    swap = next((two for two in combinations(arms, 2) if _change_places(*two)), None) if flipped else None
    if not (swap or any(len(arm.flips) >= _NOTICEABLE * arm.n for arm in flipped)):
        return
    causes = Counter(flip.cause for arm in flipped for flip in arm.flips)
    example = max(flipped, key=lambda arm: len(arm.flips) / arm.n).flips[0]
    changes = [f"{arm.name} {len(arm.flips)} ({arm.before}/{arm.n} becomes {arm.after}/{arm.n})" for arm in flipped]
    ranking = f"the ranking of {swap[0].name} and {swap[1].name} changes" if swap else "the ranking does not change"
    verb = "is" if causes.total() == 1 else "are"
    yield Finding(
        f"{causes.total()} of {sum(arm.n for arm in arms)} responses {verb} right but for "
        f"{spelling.listed([cause for cause, _ in causes.most_common()])}: {spelling.listed(changes, 4)}",
        example.location,
        subject="lenient matching",
        notes=(f"{example.response[-60:]!r} fails against {example.gold[-60:]!r}", *[ranking] * (len(arms) > 1)),
        related=tuple(Related(arm.flips[0].location, change) for arm, change in zip(flipped, changes, strict=True)),
    )


def _change_places(one: Regraded, other: Regraded) -> bool:
    return one.n == other.n and (one.before - other.before) * (one.after - other.after) < 0
