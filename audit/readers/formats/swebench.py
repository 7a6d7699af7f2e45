"""SWE-bench: a run's report, which lists the ids of each outcome and states no rate."""

from dataclasses import replace
from typing import Any

from audit.evidence.location import Location
from audit.evidence.quantity import Measure, Quantity
from audit.evidence.stored import Origin, ResultFile, Rows, StoredValue
from audit.readers.harness.aggregates import defined, is_number
from audit.readers.harness.code_samples import NOT_EXECUTED
from audit.readers.harness.records import RenamedTable, has_keys, roles_for, settings_at, understood
from audit.readers.reader import Reader, Source

_HARNESS = "swebench"
_ATTEMPTED = ("resolved", "unresolved", "error", "empty_patch", "completed", "submitted")


@understood("SWE-bench")
def _read(source: Source) -> ResultFile | None:
    report, root = source.document, Location(source.path)
    if not has_keys(report, "resolved_ids", "unresolved_ids", "total_instances"):
        return None
    listed = {kind: report[f"{kind}_ids"] for kind in (*_ATTEMPTED, "incomplete") if f"{kind}_ids" in report}
    places = {
        instance: root.child(f"{kind}_ids", position)
        for kind, instances in reversed(listed.items())
        for position, instance in enumerate(instances)
    }
    ids = sorted(places)
    if not ids:
        return ResultFile(source.path, harness=_HARNESS, unchecked=("it lists no instances",))
    members = {kind: set(instances) for kind, instances in listed.items()}
    # Errors and empty patches are in neither `resolved_ids` nor `unresolved_ids`, and still count as failures.
    members.setdefault("submitted", set().union(*(members.get(kind, ()) for kind in _ATTEMPTED)))
    flags: dict[str, list[Any]] = {kind: [instance in found for instance in ids] for kind, found in members.items()}
    fields = {"instance_id": ids, "repository": [instance.rpartition("-")[0] for instance in ids], **flags}
    fields["resolved"] = [ok if sent else None for ok, sent in zip(flags["resolved"], flags["submitted"], strict=True)]
    whole_set = len(members["submitted"]) < len(ids) == report["total_instances"]
    if whole_set:
        fields["resolved of the whole set"] = flags["resolved"]
    table = RenamedTable(root, fields, lambda row, _: places[ids[row]], {})
    counts = {f"{kind}_instances": Quantity(table, Measure(kind), reducer="sum") for kind in flags}
    counts["total_instances"] = Quantity(table, Measure(""), reducer="count")
    values = [
        defined(StoredValue(root.child(key), report[key], (key,)), [quantity], certain=key != "total_instances")
        for key, quantity in counts.items()
        if is_number(report.get(key))
    ]
    roles = roles_for(table, "instance_id", ["resolved", "resolved of the whole set"])
    roles = replace(roles, groups=("repository",), labels=("repository",))
    settings = settings_at(report, root, items_available=("total_instances",))
    rows = Rows(table, roles, settings, origin=Origin(_HARNESS, "SWE-bench", unscorable=NOT_EXECUTED))
    return ResultFile(source.path, (rows,), tuple(values), harness=_HARNESS)


SWEBENCH = Reader(_HARNESS, (".json",), _read)
