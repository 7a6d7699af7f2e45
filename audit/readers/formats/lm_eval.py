"""lm-evaluation-harness: `results_<time>.json`, and a `samples_<task>_<time>.jsonl` beside it for each task."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from statistics import fmean
from typing import Any

from audit.evidence import names
from audit.evidence.location import Location
from audit.evidence.run import file_stem
from audit.evidence.stored import ResultFile, Rows
from audit.readers.harness.aggregates import is_number
from audit.readers.harness.lm_eval_aggregates import Aggregates
from audit.readers.harness.lm_eval_samples import HARNESS, Results, Samples
from audit.readers.harness.records import dig, has_keys, understood
from audit.readers.reader import Reader, Source, format_suffix

_SUFFIXES = (".json", ".jsonl")
_TIME = re.compile(r"_?(\d{4}-\d\d-\d\dT\d\d[-:]\d\d[-:]\d\d(?:\.\d+)?)")

_Candidate = tuple[Results, str]
"""A task of a results file, to which some samples may belong."""


@understood(HARNESS)
def _read(source: Source) -> ResultFile | None:
    if _is_results(source.document):
        return _read_results(source)
    return _read_samples(source) if has_keys(source.first_record, "doc_id", "resps", "filtered_resps") else None


def _is_results(document: Any) -> bool:
    return has_keys(document, "results", "configs", "versions") and isinstance(document["results"], dict)


@lru_cache(maxsize=1 << 12)
def _time(path: Path) -> str | None:
    return found[1] if (found := _TIME.search(path.name)) else None


def _contemporaries(source: Source) -> list[Path]:
    """The files beside this one, but for those whose names carry another run's time."""
    own = _time(source.path)
    beside = [path for path in source.library.within(source.path.parent) if own is None or _time(path) in (own, None)]
    return [path for path in beside if format_suffix(path) in _SUFFIXES and path != source.path]


def _read_results(source: Source) -> ResultFile:
    results = Results(source.path, source.document)
    inside = list(_embedded_samples(results))
    files = [] if inside else [file for path in _contemporaries(source) if (file := source.library.companion(path))]
    beside = [rows for file in files for rows in file.tables if rows.origin and rows.origin.summary == source.path]
    # Of several copies of a task's samples, the intact one speaks for the run.
    origins = [(rows.origin, rows) for rows in (*inside, *beside) if rows.origin]
    by_task = {origin.task: rows for origin, rows in sorted(origins, key=lambda pair: pair[0].intact)}
    aggregates = Aggregates(results, by_task)
    tasks = list(results.document["configs"])
    return ResultFile(
        source.path,
        tuple(inside),
        tuple(aggregates.values),
        results.task_settings(tasks[0]) if len(tasks) == 1 else results.settings,
        HARNESS,
        tuple(rows.table.location.path for rows in beside),
        tuple(aggregates.pooled),
        aggregates.unchecked if aggregates.values else ("it states no score as a number",),
    )


def _embedded_samples(results: Results) -> Iterator[Rows]:
    """What `simple_evaluate` returns holds the samples too, and many scripts save it whole."""
    for task, records in (results.document.get("samples") or {}).items():
        if records:
            yield _listed(Location(results.path, pointer=("samples", task)), records).rows(task, results)


def _listed(location: Location, records: list[Any]) -> Samples:
    return Samples(location, records, lambda row, _: location.child(row))


def _read_samples(source: Source) -> ResultFile:
    path = source.path
    if isinstance(source.document, list):
        samples = _listed(Location(path), source.document)
    else:
        source.require_objects()
        lines = list(source.json_lines)
        samples = Samples(Location(path), list(source.json_lines.values()), lambda row, _: Location(path, lines[row]))
    results, task = _own_results(source, samples) or (None, _TIME.sub("", file_stem(path)).removeprefix("samples_"))
    rows = samples.rows(task, results)
    if not _time(path) and file_stem(path) != f"samples_{task}":  # whoever renamed it has named the condition
        rows = replace(rows, labels=(("run", file_stem(path).removeprefix("samples_")),))
    unchecked = [] if rows.roles.outcomes else ["none of its metrics is a number in every row"]
    if results is None:
        unchecked.append("no results file was found for it, so its settings and aggregates are unknown")
    elif dig(results.document, "task_hashes", task) and not _hash_fits(samples, (results, task)):
        unchecked.append("its rows do not give the run's task hash, so some were removed, replaced or reordered")
    return ResultFile(path, (rows,), harness=HARNESS, unchecked=tuple(unchecked))


def _own_results(source: Source, samples: Samples) -> _Candidate | None:
    """The run and task that these samples belong to. Renamed files are matched by what they hold, then by name."""
    path, beside = source.path, _contemporaries(source)
    usual = [other for other in beside if other.name.startswith("results_") and _time(other) == _time(path)]
    others = [other for other in beside if format_suffix(other) == ".json" and not other.name.startswith("samples_")]
    documents = {other: source.library.document(other) for other in (usual if usual and _time(path) else others)}
    runs = [Results(other, document) for other, document in documents.items() if _is_results(document)]
    tasks = [(results, task) for results in runs for task in results.document["configs"]]
    named = [candidate for candidate in tasks if candidate[1] in path.name]
    stem = _TIME.sub("", file_stem(path))
    named = _best(named, lambda candidate: len(candidate[1]) + stem.endswith(f"_{candidate[1]}") * len(stem))
    if _time(path) and len(named) == 1 and _time(named[0][0].path):
        return named[0]
    candidates = [candidate for candidate in tasks if _hash_fits(samples, candidate)] or named
    fitting = [candidate for candidate in candidates if _gives_its_scores(samples, candidate)]
    found = _best(fitting or candidates, lambda candidate: _shared_words(path, candidate))
    if len(found) != 1:
        return None
    # Rows that do not give a run's scores may be another run's, unless the names tie them or there is no other.
    rivals = [other for other in beside if other not in documents and found[0][1] in other.name]
    return found[0] if fitting or _shared_words(path, found[0]) or not rivals else None


def _best(candidates: list[_Candidate], merit: Callable[[_Candidate], int]) -> list[_Candidate]:
    most = max(map(merit, candidates), default=0)
    return [candidate for candidate in candidates if merit(candidate) == most]


def _hash_fits(samples: Samples, candidate: _Candidate) -> bool:
    return bool(dig(candidate[0].document, "task_hashes", candidate[1]) == samples.task_hash)


def _gives_its_scores(samples: Samples, candidate: _Candidate) -> bool:
    results, task = candidate
    filters, checks = samples.filters(results.config(task)), []
    for (metric, name), stated in results.scores(task).items():
        values = [value for value, own in zip(samples.values(metric), filters, strict=True) if own == name]
        if values and is_number(stated) and all(isinstance(value, int | float) for value in values):
            checks.append(math.isclose(fmean(values), stated, abs_tol=1e-6))
    return bool(checks) and all(checks)


def _shared_words(path: Path, candidate: _Candidate) -> int:
    ours, theirs = (set(names.split_words(_TIME.sub("", file_stem(file)))) for file in (path, candidate[0].path))
    return len(ours & theirs - set(names.split_words(candidate[1])))


LM_EVAL = Reader(HARNESS, _SUFFIXES, _read)
