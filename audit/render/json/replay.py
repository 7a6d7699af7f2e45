from typing import Any

from audit.evidence.location import shown
from audit.replay.outcome import Replay
lazy from audit.engine.replay import ReplayResult


def fields(result: ReplayResult) -> dict[str, Any]:
    return replay_entry(result.replay)


def replay_entry(replay: Replay) -> dict[str, Any]:
    return {
        "path": shown(replay.path),
        "condition": replay.condition,
        "verdict": replay.ruling.verdict,
        "explanation": replay.ruling.explanation,
        "best": replay.best,
        "margin": replay.margin,
        "items": replay.items,
        "responses": replay.responses,
        "reading": replay.reading,
        "candidates": [
            {
                "name": name,
                "declared": number == 0,
                "fits": found.fits,
                "items": found.items,
                "tokens": found.tokens,
                "agreement": found.agreement,
                "misfit": found.misfit,
                "behind": found.behind,
            }
            for number, (name, found) in enumerate(replay.standings)
        ],
        "left_out": replay.left_out,
    }
