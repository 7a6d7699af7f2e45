"""Audited text as it may stand in the page."""

import re

from markupsafe import Markup, escape

from audit.render.text import printable

# The page may be printed into a CI log, where a line that starts with `::`, or holds `##[`, is a command.
_WORKFLOW_COMMAND = re.compile(r":(?=:)|#(?=#(?:vso)?\[)")
_BETWEEN_BLANKS = re.compile(r"[^\t\r\n]+")


def visible(text: str) -> Markup:
    """Escaped for HTML, with control characters and overrides of writing direction spelled out."""
    spelled = _BETWEEN_BLANKS.sub(lambda match: printable(match[0]), text).replace("\r", "")
    return Markup(_WORKFLOW_COMMAND.sub(lambda match: f"&#{ord(match[0])};", str(escape(spelled))))
