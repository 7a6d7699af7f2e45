"""Several programs for each task, as the code benchmarks store them."""

from collections.abc import Callable, Mapping

from audit.evidence.location import Location, Pointer
from audit.evidence.stored import Origin, ResultFile, Rows
from audit.readers.harness.records import Fields, RenamedTable, roles_for
from audit.stats.pass_at_k import pass_at_k

NOT_EXECUTED = "they come from running model-written code, which is never executed here"

_REPORTED_K = (1, 10, 100)


def code_rows(
    location: Location,
    harness: str,
    fields: Fields,
    verdicts: Mapping[str, str],
    place: Callable[[int, int], Location],
    pointers: Mapping[str, Pointer],
) -> ResultFile:
    """A row for each task, with its samples inside, so that a task with more samples weighs no more than another.

    `verdicts` names the fields of pass flags, each with what its pass@k fields are to be prefixed with.
    """
    estimates = {
        f"{prefix}pass@{k}": [pass_at_k(len(passed), sum(passed), k) for passed in fields[field]]
        for k in _REPORTED_K
        for field, prefix in verdicts.items()
        if min(map(len, fields[field])) >= k
    }
    table = RenamedTable(location, fields | estimates, place, pointers)
    origin = Origin(harness, str(fields["task_id"][0]).partition("/")[0], unscorable=NOT_EXECUTED)
    rows = Rows(table, roles_for(table, "task_id", estimates), origin=origin)
    return ResultFile(location.path, (rows,), harness=harness)
