"""LaTeX text and tables. Nothing is expanded or run: markup is blanked out where it stands."""

import re
from collections.abc import Iterator
from pathlib import Path

from audit.reports.document import Document, Passage, Span, Table

_GROUP = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}"
_OPTION = r"(?:\[[^\]]*\])?"
_COMMENT = re.compile(r"(?<!\\)%(.*)")
_UNREAD = re.compile(
    r"\A.*?\\begin\{document\}|\\begin\{(verbatim|lstlisting|minted|tikzpicture|equation|align)\*?\}.*?\\end\{\1\*?\}",
    re.DOTALL,
)
_TABULAR = re.compile(
    rf"\\begin\{{(?P<name>tabular[x*y]?|longtable)\}}{_OPTION}(?:{_GROUP}){{1,2}}(?P<body>.*?)\\end\{{(?P=name)\}}",
    re.DOTALL,
)
_FLOAT = re.compile(r"\\begin\{table\*?\}.*?\\end\{table\*?\}", re.DOTALL)
_CAPTION = re.compile(rf"\\caption{_OPTION}({_GROUP})")
_SECTION = re.compile(rf"\\(?:(?:sub)*section|paragraph)\*?({_GROUP})")
_SPANNING = re.compile(r"\\multicolumn\{(\d{1,2})\}")
_SYMBOLS = {"pm": "±", "to": "→", "rightarrow": "→", "times": "×", "sim": "~", "approx": "≈", "Delta": "Δ"}
_SYMBOLS |= {"le": "≤", "leq": "≤", "ge": "≥", "geq": "≥"}
_MARKUP = re.compile(
    rf"""
      \\(?P<symbol>{"|".join(_SYMBOLS)})(?![a-zA-Z])
    | \\(?:multicolumn|multirow){_OPTION}{_GROUP}{_GROUP}
    | \\(?:begin|end|label|[a-zA-Z]*ref|cite[a-z]*|url|includegraphics|[vh]space\*?|c(?:mid)?(?:line|rule)|[a-z]*color
          |setlength|renewcommand|resizebox|input)(?:\([a-z]*\))?{_OPTION}{_GROUP}(?:\[[^\]]*\]|\{{[\d.!]+[a-z]*\}})?
    | \\\\{_OPTION} | \\[a-zA-Z]+\*? | \\(?!%). | \$\^\{{?[^$]*\$
    | [$~&] | (?!(?<=\d)\{{,\}}\d)(?!(?<=\d\{{,)\}}\d)[{{}}]  # the braces of `0{{,}}103` are part of the number
    """,
    re.VERBOSE,
)


def read_latex(path: Path, text: str) -> Document:
    comments = [(Span(*match.span()), match[1].strip()) for match in _COMMENT.finditer(text)]
    source = _UNREAD.sub(_blank, _COMMENT.sub(_blank, text))
    visible = _MARKUP.sub(
        lambda m: _SYMBOLS.get(m["symbol"], "").rjust(len(m[0])) if m["symbol"] else _blank(m), source
    )
    # A minus sign in mathematics must touch its number, and a double hyphen is a dash.
    visible = re.sub(
        r"(?<=\s)([-+])( {1,2})(?=\d)", lambda m: m[2] + m[1] if source[m.end(1)] == "$" else m[0], visible
    )
    visible = re.sub(r"(?<=[\d%])--(?=\d)", "– ", visible)
    sections = [(match.start(), visible[slice(*match.span(1))]) for match in _SECTION.finditer(source)]

    def headings(offset: int) -> tuple[str, ...]:
        return ("", *[title for start, title in sections if start <= offset][-2:])

    tables = [
        _table(source, visible, Span(*match.span("body")), headings(match.start()))
        for match in _TABULAR.finditer(source)
    ]
    prose = _TABULAR.sub(lambda match: "\n" * len(match[0]), source)
    prose = _SECTION.sub(lambda match: "\n" * len(match[0]), prose.replace("\\item", "\n\n   "))
    paragraphs = re.finditer(r"\S.*(?:\n[^\S\n]*\S.*)*", prose)
    passages = [Passage(Span(*match.span()), headings(match.start())) for match in paragraphs]
    return Document(path, visible, [table for table in tables if len(table.rows) > 1], passages, [], comments)


def _blank(match: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", match[0])


def _pieces(source: str, span: Span, border: str) -> Iterator[Span]:
    start = span.start
    for match in re.compile(border).finditer(source, *span):
        yield Span(start, match.start())
        start = match.end()
    yield Span(start, span.end)


def _table(source: str, visible: str, body: Span, headings: tuple[str, ...]) -> Table:
    lines = [line for line in _pieces(source, body, r"\\\\") if visible[slice(*line)].strip()]
    rule = source.find("\\midrule", *body)
    header_count = max(1, sum(line.end <= rule for line in lines))
    rows = [_cells(source, line, repeat=number < header_count) for number, line in enumerate(lines)]
    width = max(map(len, rows), default=0)
    rows = [row + [Span(0, 0)] * (width - len(row)) for row in rows]
    over = tuple(" ".join(visible[slice(*row[column])] for row in rows[: header_count - 1]) for column in range(width))
    around = next((match for match in _FLOAT.finditer(source) if match.start() < body.start < match.end()), None)
    caption = _CAPTION.search(source, *around.span()) if around else None
    return Table(rows[header_count - 1 :], headings, visible[slice(*caption.span(1))] if caption else "", over)


def _cells(source: str, line: Span, *, repeat: bool) -> list[Span]:
    """A header cell that spans columns labels each of them; a value that does is still one value."""
    cells = []
    for cell in _pieces(source, line, r"(?<!\\)&"):
        spanning = _SPANNING.search(source, *cell)
        cells += [cell] + [cell if repeat else Span(0, 0)] * (int(spanning[1]) - 1 if spanning else 0)
    return cells
