"""promptfoo: the JSON output of an evaluation, in its versions 1 to 3."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from audit.evidence.column import by_field
from audit.evidence.location import Location, Pointer
from audit.evidence.quantity import Measure, Quantity
from audit.evidence.roles import Roles
from audit.evidence.stored import Origin, ResultFile, Rows, StoredValue
from audit.evidence.table import ItemTable, Where
from audit.readers.harness.aggregates import defined, is_number
from audit.readers.harness.records import RenamedTable, dig, has_keys, roles_for, understood, verdict
from audit.readers.reader import Reader, Source

_HARNESS = "promptfoo"
_POINTERS: dict[str, Pointer] = {
    **{name: (name,) for name in ("success", "score", "provider")},
    "prompt": ("prompt", "raw"),
    "response": ("response", "output"),
    "errored": ("error",),
}
_FAILED_BY_ERROR = 2


@understood(_HARNESS)
def _read(source: Source) -> ResultFile | None:
    summary, at = source.document, Location(source.path)
    if isinstance(dig(summary, "results"), dict):
        summary, at = summary["results"], at.child("results")
    if not (has_keys(summary, "version", "results") and has_keys(summary.get("stats"), "successes", "failures")):
        return None
    if not summary["results"]:
        return ResultFile(source.path, harness=_HARNESS, unchecked=("it holds no results",))
    listed = at.child("results")
    fields = by_field(list(_records(summary["results"])))
    table = RenamedTable(Location(source.path), fields, lambda row, _: listed.child(row), _POINTERS)
    roles = roles_for(table, "test", ["success", "score"], conditions=["provider", "variant"], samples=["repeat"])
    rows = Rows(table, roles, origin=Origin(_HARNESS, "", unscorable="promptfoo's assertions are not run again"))
    counts = {"successes": "success", "failures": "failed", "errors": "errored"}
    values = list(_counts(summary["stats"], at.child("stats"), counts, table, ()))
    counts = {"testPassCount": "success", "testFailCount": "failed", "testErrorCount": "errored"}
    for position, prompt in enumerate(summary.get("prompts") or ()):
        if len(table.rows(where := (("variant", f"prompt {position + 1}"),))):
            values += _counts(
                prompt.get("metrics") or {}, at.child("prompts", position, "metrics"), counts, table, where
            )
    overall = Rows(table, Roles(outcomes=("success",)), labels=(("group", "all prompts and providers"),))
    return ResultFile(source.path, (rows,), tuple(values), harness=_HARNESS, pooled=(overall,) * bool(roles.conditions))


def _records(results: list[Mapping[str, Any]]) -> Iterator[dict[str, Any]]:
    """A row's `id` is its own, and `--repeat` renumbers the tests, so a test is known by what it asks and asserts."""
    templates: dict[Any, int] = {}
    seen: Counter[object] = Counter()
    for result in results:
        prompt, output = result["prompt"], dig(result, "response", "output")
        template = templates.setdefault(prompt.get("label") or prompt.get("display"), len(templates))
        variables = json.dumps(result.get("vars"), sort_keys=True, ensure_ascii=False)
        assertions = json.dumps(dig(result, "testCase", "assert") or [], sort_keys=True)
        identity = {
            "test": variables if assertions == "[]" else f"{variables} {assertions}",
            "provider": dig(result, "provider", "label") or dig(result, "provider", "id"),
            "variant": f"prompt {int(result.get('promptIdx', template)) + 1}",
        }
        seen[key := tuple(identity.values())] += 1
        errored = result.get("failureReason") == _FAILED_BY_ERROR
        yield identity | {
            "repeat": seen[key],
            "prompt": prompt.get("raw"),
            "response": output if isinstance(output, str | None) else json.dumps(output),
            "finish_reason": dig(result, "response", "finishReason"),
            "success": verdict(result["success"]),
            "score": result.get("score"),
            "failed": not (result["success"] or errored),
            "errored": errored,
        }


def _counts(
    stated: Mapping[str, Any], at: Location, fields: Mapping[str, str], table: ItemTable, where: Where
) -> Iterator[StoredValue]:
    for key, field in fields.items():
        if is_number(stated.get(key)):
            stored = StoredValue(at.child(key), stated[key], (key,), where)
            yield defined(stored, [Quantity(table, Measure(field), where, "sum")])


PROMPTFOO = Reader(_HARNESS, (".json",), _read)
