"""Chooses how to read a write-up."""

from pathlib import Path

from audit.errors import UnreadableError
from audit.evidence.location import Location
from audit.readers.content import read_text
from audit.reports.document import Document
from audit.reports.formats.latex import read_latex
from audit.reports.formats.markdown import read_markdown
from audit.reports.formats.notebook import read_notebook
from audit.reports.formats.plain_text import read_plain_text

MAX_CHARACTERS = 5_000_000

_FORMATS = {".md": read_markdown, ".markdown": read_markdown, ".tex": read_latex, ".ipynb": read_notebook}


def read_report(path: Path) -> Document:
    return parse_report(path, read_text(path))


def parse_report(path: Path, text: str) -> Document:
    read = _FORMATS.get(path.suffix.lower(), read_plain_text)
    if len(text) > MAX_CHARACTERS and read is not read_notebook:  # a notebook's size is its images
        raise UnreadableError(Location(path), f"it is longer than the limit of {MAX_CHARACTERS:,} characters")
    return read(path, text)
