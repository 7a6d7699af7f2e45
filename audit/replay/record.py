"""The record that `--save` writes, so that a replay made beside the weights counts where they are absent."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from audit.evidence.location import Location
from audit.evidence.run import Run
from audit.evidence.stored import Setting
from audit.replay.lineup import Candidate
from audit.replay.outcome import Replay, Ruling
from audit.replay.responses import responses_digest
from audit.weights.identity import Weights
from audit.weights.inquiry import Inquiry
from audit.weights.record import Recorded, encoded_record, identity_of, opened_record, recorded_from

REPLAY_FORMAT = "claim-audit-replay"
REPLAY_VERSION = 1


def record_content(replays: Iterable[Replay]) -> bytes:
    entries = [json.loads(replay.entry) for replay in replays if replay.entry]
    return encoded_record(REPLAY_FORMAT, REPLAY_VERSION, {"replays": entries})


class Recorder:
    """Hashes each model once."""

    def __init__(self) -> None:
        self._identity = cache(identity_of)

    def entry(self, run: Run, ruling: Ruling, declared: Candidate, best: Candidate) -> str:
        return json.dumps(
            {
                "of": run.condition,
                "digest": responses_digest(run),
                "verdict": ruling.verdict,
                "explanation": ruling.explanation,
                "notes": ruling.notes,
                "nothing_fits": ruling.nothing_fits,
                "declared": self._described(declared),
                "writer": self._described(best) if ruling.writer else None,
                "modules": ruling.writer.modules if ruling.writer else (),
            }
        )

    def _described(self, candidate: Candidate) -> dict[str, Any]:
        return {"model": self._identity(candidate.model), "adapters": list(map(self._identity, candidate.adapters))}


@dataclass(frozen=True)
class SavedReplay:
    digest: str
    model: Recorded
    adapters: tuple[Recorded, ...]
    ruling: Ruling

    def tested(self, inquiry: Inquiry) -> bool:
        """Whether it put the weights on trial that this run declares."""
        declared = inquiry.declared
        if declared.checkpoint and not self.adapters:
            return inquiry.recognises(self.model, declared.checkpoint)
        return len(self.adapters) == len(declared.adapters) and inquiry.covers(self.model, self.adapters)


def saved_ruling(saved: Sequence[SavedReplay], run: Run, inquiry: Inquiry) -> Ruling | None:
    """Of those about these responses and these weights, the gravest."""
    digest = responses_digest(run) if saved else None
    rulings = [one.ruling for one in saved if one.digest == digest and one.tested(inquiry)]
    return max(rulings, key=lambda r: (r.verdict == "refuted", r.verdict == "confirmed", r.nothing_fits), default=None)


def read_replays(stored: Setting) -> list[SavedReplay]:
    with opened_record(stored, REPLAY_VERSION) as content:
        return [_saved(entry, stored.location.child("replays", at)) for at, entry in enumerate(content["replays"])]


def _saved(entry: dict[str, Any], place: Location) -> SavedReplay:
    if entry["verdict"] not in ("confirmed", "refuted", "undecidable"):
        raise ValueError(entry["verdict"])
    writer = None
    if entry["verdict"] != "undecidable":
        base, adapters = _weights(entry["writer"])
        held, modules = tuple(adapter.weights for adapter in adapters), tuple(map(str, entry["modules"]))
        writer = Weights(None, "recorded", base=base.weights, adapters=held, modules=modules)
    notes = tuple(map(str, entry["notes"]))
    ruling = Ruling(entry["verdict"], str(entry["explanation"]), notes, writer, entry["nothing_fits"] is True, place)
    return SavedReplay(str(entry["digest"]), *_weights(entry["declared"]), ruling)


def _weights(entry: dict[str, Any]) -> tuple[Recorded, tuple[Recorded, ...]]:
    return recorded_from(entry["model"]), tuple(map(recorded_from, entry["adapters"]))
