"""Comparing pieces of model-written text with answers."""

import re
from typing import Any

from audit.evidence.column import level_text

END_TOKENS = re.compile(
    r"<\|(?:im_end|endoftext|end_of_text|eot_id|eom_id|end|eos|return|end_of_turn)\|>|</s>|<eos>|<end_of_turn>|<pad>"
    r"|<｜end▁of▁sentence｜>",
    re.IGNORECASE,
)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else level_text(value)


def squeezed(text: str) -> str:
    """The text with each run of white space as one space."""
    if "  " not in text and text.isprintable():  # no other white space is printable
        return text.strip()
    return " ".join(text.split())
