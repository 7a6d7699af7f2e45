"""EvalPlus: `*_eval_results.json`, with each program's status on the base tests and on the added ones."""

from dataclasses import replace
from typing import Any

from audit.evidence.location import Location
from audit.evidence.quantity import Measure, Quantity
from audit.evidence.stored import ResultFile, StoredValue
from audit.readers.harness.aggregates import defined, is_number
from audit.readers.harness.code_samples import code_rows
from audit.readers.harness.records import dig, has_keys, understood
from audit.readers.reader import Reader, Source

_HARNESS = "evalplus"
_PASSED = dict.fromkeys(("pass", "success"), True) | dict.fromkeys(
    ("fail", "failed", "timeout", "timed out", None), False
)


@understood("EvalPlus")
def _read(source: Source) -> ResultFile | None:
    document, root = source.document, Location(source.path)
    tasks = document["eval"] if has_keys(document, "eval") else None
    first = next(iter(tasks.values()), None) if isinstance(tasks, dict) else None
    if tasks is None or not (has_keys(dig(first, 0), "base_status") or has_keys(first, "base", "plus")):
        return None
    ids, programs = list(tasks), list(map(_programs, tasks.values()))
    base = [[_PASSED[program["base_status"]] for program in found] for found in programs]
    fields: dict[str, list[Any]] = {"task_id": ids, "base": base}
    verdicts = {"base": "base "}
    if any(program.get("plus_status") for found in programs for program in found):
        # The added tests count only on top of the base tests.
        fields["plus"] = [[_PASSED[p["base_status"]] and _PASSED[p["plus_status"]] for p in ps] for ps in programs]
        verdicts["plus"] = "plus "
    if isinstance(first, list):
        fields["response"] = [[program.get("solution") for program in found] for found in programs]

    def place(row: int, sample: int) -> Location:
        return root.child("eval", ids[row], *[sample] * isinstance(first, list))

    pointers = {"base": ("base_status",), "plus": ("plus_status",), "response": ("solution",)}
    file = code_rows(root, _HARNESS, fields, verdicts, place, pointers if isinstance(first, list) else {})
    table, values = file.tables[0].table, []
    for tests, stated in (document.get("pass_at_k") or {}).items():
        for key, number in stated.items():
            if is_number(number) and f"{tests} {key}" in table.columns:
                stored = StoredValue(
                    root.child("pass_at_k", tests, key), number, (f"{tests} {key}",), counts=(len(ids),)
                )
                values.append(defined(stored, [Quantity(table, Measure(f"{tests} {key}"))]))
    return replace(file, values=tuple(values))


def _programs(task: Any) -> list[dict[str, Any]]:
    """In older files a task holds a list of (status, details) for each set of tests, and no programs."""
    if isinstance(task, list):
        return task
    return [
        {"base_status": status, "plus_status": dig(task, "plus", position, 0)}
        for position, (status, *_) in enumerate(task["base"])
    ]


EVALPLUS = Reader(_HARNESS, (".json",), _read)
