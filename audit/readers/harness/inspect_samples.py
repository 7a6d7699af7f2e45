"""One sample of an Inspect log, as one row."""

import hashlib
import math
from collections.abc import Iterator, Mapping
from typing import Any

from audit.evidence.location import Pointer
from audit.readers.harness.records import dig

POINTERS: dict[str, Pointer] = {
    **{name: (name,) for name in ("id", "epoch", "input", "target", "messages", "choices")},
    "targets": ("target",),
    "prompt_hash": ("messages",),
    "finish_reason": ("output", "choices", 0, "stop_reason"),
    "output_tokens": ("output", "usage", "output_tokens"),
    "errored": ("error",),
}
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_ATTACHMENT = "attachment://"


def row_of(sample: Mapping[str, Any]) -> dict[str, Any]:
    attachments = sample.get("attachments") or {}
    messages = sample.get("messages") or []
    chat = [{"role": message["role"], "content": _text(message["content"], attachments)} for message in messages]
    given = sample.get("input")
    # What was asked ends where the model first spoke; what the response answers ends where it last did.
    turns = [turn for turn, message in enumerate(messages) if message["role"] == "assistant"]
    spoken = [turn for turn in turns if messages[turn].get("source") == "generate"] or turns[-1:] or [len(chat)]
    targets = sample.get("target")
    targets = targets if isinstance(targets, list) else [targets]
    content = dig(sample, *response_pointer(sample))
    return {
        "id": sample["id"],
        "epoch": sample.get("epoch", 1),
        "input": given if isinstance(given, str) else _text(dig(given, -1, "content"), attachments),
        "messages": chat[: spoken[-1]] or None,
        "prompt_hash": hashlib.sha256(ascii(chat[: spoken[0]]).encode()).hexdigest() if chat else None,
        "response": None if content is None else _text(content, attachments),
        "target": dig(targets, 0) or None,
        "targets": targets if len(targets) > 1 else None,
        "choices": sample.get("choices"),
        "finish_reason": dig(sample, *POINTERS["finish_reason"]),
        "output_tokens": dig(sample, *POINTERS["output_tokens"]),
        "errored": bool(sample.get("error")),
        "edited": any(score.get("history") for score in (sample.get("scores") or {}).values()) or None,
        "metadata": sample.get("metadata"),
    }


def response_pointer(sample: Mapping[str, Any]) -> Pointer:
    """Scorers read `completion`, which older logs lack, and which an agent may set apart from its last message."""
    if dig(sample, "output", "completion"):
        return ("output", "completion")
    return ("output", "choices", 0, "message", "content")


def scores_of(sample: Mapping[str, Any], only_scorer: str | None) -> Iterator[tuple[str, Pointer, Any]]:
    """Each stored score: its field's name, its place and its value. A dictionary gives a field for each key."""
    if only_scorer and sample.get("score"):  # a log of version 1
        yield only_scorer, ("score", "value"), sample["score"]["value"]
    for scorer, score in (sample.get("scores") or {}).items():
        at = ("scores", scorer, "value")
        if isinstance(score["value"], dict):
            yield from ((f"{scorer}.{key}", (*at, key), value) for key, value in score["value"].items())
        else:
            yield f"{scorer} score" if scorer in (*POINTERS, "response") else scorer, at, score["value"]


def as_number(value: Any) -> float | None:
    """Inspect's `value_to_float`, but None for what it cannot convert, and for NaN, which means unscored."""
    if isinstance(value, str):
        value = _GRADES.get(value, _WORDS.get(value.lower(), value))
    try:
        return number if math.isfinite(number := float(value)) else None
    except TypeError, ValueError:
        return None


def _text(content: Any, attachments: Mapping[str, str]) -> str:
    """The text of a message, without its reasoning, images and tool calls."""
    if isinstance(content, list):
        return "\n".join(_text(part["text"], attachments) for part in content if part.get("type") == "text")
    text = str(content or "")
    return attachments.get(text.removeprefix(_ATTACHMENT), text) if text.startswith(_ATTACHMENT) else text
