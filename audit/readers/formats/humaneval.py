"""HumanEval: `*_results.jsonl`, with a line for each program."""

from collections import defaultdict
from typing import Any

from audit.evidence import names
from audit.evidence.location import Location
from audit.evidence.stored import ResultFile
from audit.readers.harness.code_samples import code_rows
from audit.readers.harness.records import has_keys, understood, verdict
from audit.readers.reader import Reader, Source

_KEYS = ("task_id", "completion", "result", "passed")


@understood("HumanEval")
def _read(source: Source) -> ResultFile | None:
    first = source.first_record
    if not has_keys(first, *_KEYS) or not isinstance(first["result"], str) or source.document is not None:
        return None
    source.require_objects()
    records = source.json_lines
    # The harness passes the user's own fields through. Where they split the rows, the file is a table like any other.
    labels = [key for key in first if names.plain(key) in names.CONDITIONS | names.GROUPS]
    if any(record.get(key) != first[key] for key in labels for record in records.values()):
        return None
    by_task: dict[Any, list[int]] = defaultdict(list)
    for line, record in records.items():
        by_task[record["task_id"]].append(line)
    lines = list(by_task.values())
    fields: dict[str, list[Any]] = {
        "task_id": list(by_task),
        "prompt": [records[own[0]].get("prompt") for own in lines],
        "response": [[records[line]["completion"] for line in own] for own in lines],
        "passed": [[verdict(records[line]["passed"]) for line in own] for own in lines],
    }

    def place(row: int, sample: int) -> Location:
        return Location(source.path, lines[row][sample])

    pointers = {"response": ("completion",), "passed": ("passed",), "pass@1": ("passed",), "prompt": ("prompt",)}
    return code_rows(Location(source.path), "humaneval", fields, {"passed": ""}, place, pointers)


HUMANEVAL = Reader("humaneval", (".jsonl",), _read)
