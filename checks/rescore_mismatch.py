from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from audit import Dossier, Finding, Related, Rescoring, define_check


@define_check("rescore-mismatch", "error")
def rescore_mismatch(dossier: Dossier) -> Iterator[Finding]:
    """A stored outcome is not what its stored response scores.

    Every rate in a write-up rests on these outcomes. They go stale when responses, gold answers or test cases are
    changed and the scoring is not repeated. The scorer is the one that reproduces the file's other outcomes. An outcome
    that a variant of that scorer explains is unchecked. Where the scorer is uncertain, this is a warning.

    Before: `{"response": "41", "expected": "42", "correct": true}`

    After: score the file again, or declare the scorer that was used in `audit.toml`.
    """
    by_file: dict[Path, list[Rescoring]] = defaultdict(list)
    for rescoring in dossier.rescorings:
        by_file[rescoring.rows.table.location.path].append(rescoring)
    for rescorings in by_file.values():
        rows = [changes for rescoring in rescorings for changes in rescoring.by_row.values()]
        if not rows:
            continue
        first = rows[0][0]
        rescoring = next(rescoring for rescoring in rescorings if rescoring.changes)
        size = sum(table.size for table in {rescoring.rows.table for rescoring in rescorings})
        counts: dict[str, int] = defaultdict(int)
        for changes in rows:
            for field in {change.field: None for change in changes}:
                counts[field] += 1
        extent = f"{len(rows)} of {size} rows {'scores' if len(rows) == 1 else 'score'} otherwise"
        yield Finding(
            f"{first.field} of {first.item} is stored as {first.stored}, but its response gives {first.rescored}; "
            + extent,
            first.location,
            subject=str(first),
            stated=first.stored,
            recomputed=first.rescored,
            notes=(
                f"scorer: {rescoring.scorer}, on {rescoring.scores.response}",
                "rows that differ, by field: " + ", ".join(f"{field} {count}" for field, count in counts.items()),
                *rescoring.blank_gold_note(),
            ),
            related=(
                Related(first.response, "the response"),
                *(Related(changes[0].location, str(changes[0]), str(changes[0])) for changes in rows[1:]),
                *dossier.consequences(change.location for changes in rows for change in changes),
            ),
            severity=None if any(found.proven and found.changes for found in rescorings) else "warning",
        )
