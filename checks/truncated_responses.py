import math
from collections.abc import Iterator

from audit import ALPHA, Count, Cut, Dossier, Finding, Related, define_check, fisher, spelling

_MANY = 0.1
_AT_LEAST = 5


@define_check("truncated-responses", "warning")
def truncated_responses(dossier: Dossier) -> Iterator[Finding]:
    """The token cap, not the model, decided many outcomes.

    A response hit the cap if its row says so, if it finished for its length, or if its token count is the run's
    limit. The check reports the runs in which at least five responses, and a tenth of all, hit the cap and did not
    succeed, and says whether the arms were hit unequally. Thinking that a budget closes on purpose does not count.

    Before: 36 of 40 responses stop at 1,024 tokens, in the middle of their reasoning, and score 0.

    After: raise the cap until few responses reach it, or report the score as one under that cap.
    """
    cohorts = [cuts for cuts in dossier.contrasts.cuts if any(map(_is_decisive, cuts))]
    if not cohorts:
        return
    shown = sorted(
        max(cohorts, key=lambda cuts: max(cut.failed / cut.n for cut in cuts)), key=lambda cut: cut.hit / cut.n
    )
    least, most = shown[0], shown[-1]
    # These two are the extremes of all pairs of arms, which Bonferroni's correction allows for.
    unequal = fisher(Count(least.hit, least.n), Count(most.hit, most.n)) * max(1, math.comb(len(shown), 2)) < ALPHA
    cap = most.run.setting("max_tokens")
    tallies = spelling.listed([f"{cut.hit}/{cut.n} in {cut.name}" for cut in shown[::-1] if cut.hit or cut is least])
    others = [cut for cuts in cohorts for cut in cuts if cut is not most and _is_decisive(cut)]
    yield Finding(
        f"responses hit the token cap{f' of {cap.value}' if cap and cap.value else ''}"
        f"{', unequally across arms' if unequal else ''}: {tallies}",
        most.first,
        subject="token cap",
        notes=(
            "a difference between these arms may be one of length and not of ability"
            if unequal
            else "the scores measure what fits under the cap, and may understate ability",
        ),
        related=tuple(Related(cut.first, f"{cut.hit}/{cut.n} in {cut.name}") for cut in others),
    )


def _is_decisive(cut: Cut) -> bool:
    return cut.failed >= max(_AT_LEAST, _MANY * cut.n)
