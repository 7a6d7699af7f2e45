from collections import defaultdict
from collections.abc import Iterator

from audit import Dossier, Finding, ItemTable, Quantity, Related, Statement, StoredValue, define_check

_Fault = tuple[StoredValue, Statement, Quantity]
_FIELDS_OF_ONE_EDIT = 2


@define_check("summary-mismatch", "error")
def summary_mismatch(dossier: Dossier) -> Iterator[Finding]:
    """A stored summary disagrees with its rows, or rows are missing.

    Write-ups are usually copied from summaries, so a summary that its rows do not give spreads to every number that
    quotes it. Those numbers are unchecked and listed with this finding.

    It is an error if the summary's name matches the field, and the values stored beside it or like it agree with the
    same rows. It is a warning if only one of these holds, or if it is off in its last digit. Nothing is reported for a
    setting, or for a value that another usual aggregation gives: a subset of the rows, a macro or weighted mean, or
    rows that were rounded afterwards.

    Before: `"summary": {"n": 120, "accuracy": 0.85}` above 119 rows, of which 101 are correct.

    After: restore the lost row, or compute the summary again.
    """
    by_table: dict[ItemTable, list[_Fault]] = defaultdict(list)
    for stored, statement in dossier.summaries.items():
        if statement.severity and not statement.cause and isinstance(statement.source, Quantity):
            by_table[statement.source.table].append((stored, statement, statement.source))
    for faults in by_table.values():
        by_field: dict[str, list[_Fault]] = defaultdict(list)
        for fault in faults:
            by_field[fault[2].measure.field].append(fault)
        # When many fields are off at once, the rows changed; that is one cause.
        rows_changed = len(by_field) > _FIELDS_OF_ONE_EDIT or any(map(_is_count, faults))
        for group in [faults] if rows_changed else by_field.values():
            yield _finding(dossier, group)


def _is_count(fault: _Fault) -> bool:
    return fault[2].reducer in ("count", "distinct")


def _subject(fault: _Fault) -> str:
    return f"{fault[0].formula}: {fault[1].subject}"


def _related(fault: _Fault) -> Related:
    statement = fault[1]
    note = f"{statement.printed.text}, where the rows give {statement.right}"
    return Related(statement.location, note, _subject(fault))


def _finding(dossier: Dossier, faults: list[_Fault]) -> Finding:
    lead = min(faults, key=lambda fault: (not _is_count(fault), len(fault[2].where), len(fault[0].keys)))
    stored, statement, quantity = lead
    name, stated = "/".join(stored.keys), statement.printed.text
    if _is_count(lead):
        message = f"the summary counts {stated} ({name}), but the rows number {statement.right}"
    else:
        message = f"the summary says {stated} ({name}), but the rows give {statement.right}{statement.counts}"
    return Finding(
        message,
        statement.location,
        severity="error" if any(found.severity == "error" for _, found, _ in faults) else "warning",
        subject=_subject(lead),
        stated=stated,
        recomputed=statement.right,
        notes=(f"evidence: {quantity}",),
        related=(
            *(_related(fault) for fault in faults if fault is not lead),
            *dossier.consequences(found.location for _, found, _ in faults),
        ),
    )
