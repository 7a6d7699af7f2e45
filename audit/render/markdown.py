"""Markdown for a pull request's comment or a job's summary.

Audited text appears only as code. An escape would stop markup, but GitHub would still link URLs and notify @names.
"""

import re
from collections.abc import Iterable, Iterator

from audit.engine.result import Result
from audit.readers.positions import source_line
from audit.render.digest import Remark, digest, from_top
from audit.render.text import joined
from audit.render.text.findings import findings_lines
from audit.spelling import clipped, counted

# GitHub refuses a comment of more than 65,536 characters.
_ROOM_FOR_FINDINGS = 40_000
_ROOM_FOR_A_LIST = 5_000
_LONGEST_LINE = 500


def render(result: Result) -> str:
    summary = digest(result)
    parts = [
        joined([f"### audit {result.command}: {summary.outcome}", "", *(f"- {line}" for line in summary.coverage)])
    ]
    parts += _fitted(_findings(result), len(result.findings), "finding", _ROOM_FOR_FINDINGS)
    for title, remarks in summary.lists.items():
        # What could hide a fault is shown at once.
        opening = "<details>" if title == "Unchecked" else "<details open>"
        items = "".join(_fitted(map(_item, remarks), len(remarks), "line", _ROOM_FOR_A_LIST))
        parts.append(f"{opening}<summary>{title} ({len(remarks):,})</summary>\n\n{items}\n</details>\n")
    return "\n".join(parts)


def _findings(result: Result) -> Iterator[str]:
    audited = getattr(result, "source_lines", None)
    for finding in result.findings:
        lines = findings_lines([finding], line_at=source_line if audited is None else audited.get, fingerprints=True)
        block = joined(clipped(line, _LONGEST_LINE) for line in lines).rstrip()
        fence = _backticks(block, 3)
        title = f"**{finding.severity}** {_code(finding.check)} in {_code(from_top(finding.location.path))}"
        yield f"{title}\n\n{fence}text\n{block}\n{fence}\n"


def _item(remark: Remark) -> str:
    return f"- {_code(from_top(remark.path))}: {_code(remark.text)}\n"


def _fitted(blocks: Iterable[str], count: int, noun: str, room: int) -> Iterator[str]:
    for position, block in enumerate(blocks):
        room -= len(block)
        if room < 0:
            yield f"\nThere is no room for {counted(count - position, f'more {noun}')}; `--format json` has them all.\n"
            return
        yield block


def _code(text: str) -> str:
    text = joined([clipped(text, _LONGEST_LINE)]).strip()
    fence = _backticks(text, 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _backticks(text: str, fewest: int) -> str:
    """A run that the text does not hold, and so cannot close."""
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])
