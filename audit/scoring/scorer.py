"""The interface of a scorer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from audit import plugins
from audit.errors import AuditError
from audit.evidence.experiment import Experiment
from audit.evidence.stored import Rows


@dataclass(frozen=True)
class Scores:
    """What a scorer makes of one table's responses."""

    response: str
    """The field that it read."""
    responses: int
    fields: Mapping[str, Sequence[float | None]]
    """New values for stored fields, one for each of the column's values; None where it cannot tell."""
    wrong_answers: Sequence[str | None]
    """For each row, the answer if it is wrong."""
    certain: bool = False
    """Whether the scorer is known to apply, whatever the stored outcomes say."""
    caveats: tuple[str, ...] = ()
    """What was left unscored, and why."""


def always(_: Rows) -> bool:
    return True


def never(_: Rows) -> bool:
    return False


@dataclass(frozen=True)
class Scorer:
    """Offer one through the entry-point group `claim_audit.scorers`; `matching_scorer` builds the usual kind."""

    name: str
    readings: Callable[[Rows, Experiment], Sequence[Scores]]
    """Each way in which it can score the table, the preferred first. The one that fits the outcomes is used."""
    rank: int = 100
    """Of scorers that fit equally well, the lowest rank is taken."""
    suits: Callable[[Rows], bool] = always
    """Whether it is worth trying on a table for which it was not named. Every table is asked, so it must be quick."""
    is_clear: Callable[[str, str], bool] | None = None
    """For a kind of scoring with many variants: whether they would all agree on this response and gold answer."""
    with_argument: Callable[[str], Scorer] | None = None
    """The scorer that `NAME:ARGUMENT` means."""


class NotScorableError(AuditError):
    """The scorer is the right kind for the table, but lacks something that it needs."""


def installed_scorers() -> list[Scorer]:
    return sorted(plugins.installed("scorers", Scorer), key=lambda scorer: (scorer.rank, scorer.name))


def scorer_named(name: str) -> Scorer:
    offered = {scorer.name: scorer for scorer in installed_scorers()}
    kind, colon, argument = name.partition(":")
    if colon and kind in offered and (configured := offered[kind].with_argument):
        return configured(argument)
    spelled = name.lower().replace("normalized", "normalised")
    if name not in offered and spelled not in offered:
        raise AuditError(f"there is no scorer `{name}`; choose from {', '.join(offered)}")
    return offered.get(name) or offered[spelled]
