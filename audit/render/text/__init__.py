"""Text for a terminal. The module named after a command has `lines(result)`."""

import re
from collections.abc import Iterable
from importlib import import_module

from audit.engine.result import Result

# Control characters, line separators, overrides of writing direction, and bytes of file names that are not text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_WORKFLOW_COMMAND = re.compile(r"^(\s*:)(?=:)|(##)(?=\[|vso\[)")


def render(result: Result) -> str:
    return joined(import_module(f"audit.render.text.{result.command}").lines(result))


def joined(lines: Iterable[str]) -> str:
    """Lines in which audited text can neither steer a terminal nor command a CI runner."""
    return "".join(_WORKFLOW_COMMAND.sub(r"\1\2 ", printable(line)).rstrip() + "\n" for line in lines)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
