"""The Markdown cells of a Jupyter notebook, with every character's place in the notebook file."""

import json
import re
from dataclasses import replace
from pathlib import Path

from audit.errors import UnreadableError
from audit.evidence.location import Location
from audit.readers.positions import JsonText
from audit.reports.document import Document, Embedding
from audit.reports.formats.markdown import read_markdown

_CHARACTER = re.compile(r"\\u[dD][89abAB]..\\u....|\\u....|\\.|.", re.DOTALL)


def read_notebook(path: Path, text: str) -> Document:
    source = JsonText(text)
    characters: list[str] = []
    offsets: list[int] = []
    try:
        cells = json.loads(text)["cells"]
        for position, cell in enumerate(cells):
            if cell["cell_type"] != "markdown":
                continue
            start, end = source.span(("cells", position, "source"))
            for opening, closing in source.members(start).values() if text[start] == "[" else [(start, end)]:
                for match in _CHARACTER.finditer(text, opening + 1, closing - 1):
                    characters.append(match[0] if len(match[0]) == 1 else json.loads(f'"{match[0]}"'))
                    offsets.append(match.start())
                end = closing - 1
            characters += "\n\n"
            offsets += [end, end]
    except json.JSONDecodeError as error:
        raise UnreadableError(
            Location(path, error.lineno, error.colno), f"it is not valid JSON: {error.msg}"
        ) from error
    except (LookupError, TypeError, RecursionError) as error:
        raise UnreadableError(Location(path), "it is not a notebook in format 4") from error
    markdown = "".join(characters).encode(errors="replace").decode()
    return replace(read_markdown(path, markdown), embedding=Embedding(text, [*offsets, len(text)]))
