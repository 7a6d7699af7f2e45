from collections.abc import Iterator, Sequence

from audit.engine.replay import ReplayResult
from audit.evidence.location import shown
from audit.render.text.findings import findings_lines
from audit.render.text.layout import table
from audit.replay.outcome import Replay
from audit.spelling import clipped


def lines(result: ReplayResult) -> Iterator[str]:
    replay = result.replay
    if replay.decision:
        yield f"{shown(replay.path)}: {replay.reading}"
        rows = [
            (
                name + " (declared)" * (number == 0),
                str(found.items),
                f"{found.agreement:.1%}",
                "yes" if found.fits else "no",
                f"{found.behind:.1f}",
            )
            for number, (name, found) in enumerate(replay.standings)
        ]
        yield from (*table(("candidate", "items", "first choice", "fits", "nats behind"), rows, right=(1, 2, 4)), "")
    yield from findings_lines(result.findings)
    yield from (f"Left out: {reason}" for reason in replay.left_out)
    yield f"{replay.ruling.verdict.capitalize()}: {replay.ruling.explanation}."
    if replay.decision:
        yield f"Best fit: {replay.best or 'none'}; margin {_margin(replay)}; {_used(replay)} responses used."


def replay_lines(replays: Sequence[Replay]) -> Iterator[str]:
    """The table of `audit check --replay`."""
    rows = [
        (clipped(replay.condition, 40), replay.ruling.verdict, replay.best or "-", _margin(replay), _used(replay))
        for replay in replays
        if replay.decision
    ]
    if rows:
        yield from ("Replay", *table(("condition", "verdict", "best fit", "margin", "items"), rows, right=(3, 4)))
        undecided = (replay for replay in replays if replay.decision and replay.ruling.verdict == "undecidable")
        yield from (*(f"  {replay.condition}: {replay.ruling.explanation}" for replay in undecided), "")


def _margin(replay: Replay) -> str:
    return "-" if replay.margin is None else f"{replay.margin:.1f} nats"


def _used(replay: Replay) -> str:
    return f"{replay.items:,} of {replay.responses:,}"
