"""Lists and dictionaries that a script saved with `str`."""

import ast
from typing import Any

_MAX_LENGTH = 100_000


def python_literal(text: str | None) -> Any:
    """The list or dictionary that the text spells, or None. Nothing in it is evaluated."""
    try:
        return ast.literal_eval(text) if text and text[0] in "[{" and len(text) <= _MAX_LENGTH else None
    except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
        return None
