from collections.abc import Iterator

from audit.engine.gate import GateResult
from audit.evidence.location import shown
from audit.render.digest import digest
from audit.render.text.findings import findings_lines


def lines(result: GateResult) -> Iterator[str]:
    summary = digest(result)
    yield from findings_lines(result.findings, line_at=result.source_lines.get, fingerprints=True)
    if summary.coverage:
        yield from ("Checked", *(f"  {line}" for line in summary.coverage), "")
    for title, remarks in summary.lists.items():
        yield from (title, *(f"  {shown(remark.path)}: {remark.text}" for remark in remarks), "")
    yield summary.outcome
