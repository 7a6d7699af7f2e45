"""lighteval: `results/<model>/results_<time>.json`, and `details/<model>/<time>/details_<task>_<time>.parquet`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from audit.evidence.column import by_field
from audit.evidence.evaluate import evaluate
from audit.evidence.location import Location
from audit.evidence.quantity import Measure, Quantity
from audit.evidence.stored import Origin, ResultFile, Rows, Setting, StoredValue
from audit.readers.harness.aggregates import defined, is_number, not_recomputed, worked_out
from audit.readers.harness.parquet_columns import read_columns
from audit.readers.harness.records import (
    Fields,
    RenamedTable,
    dig,
    has_keys,
    roles_for,
    run_labels,
    settings_at,
    settings_under,
    understood,
)
from audit.readers.literals import python_literal
from audit.readers.reader import Reader, Source

_HARNESS = "lighteval"
_DETAILS = re.compile(r"details_(.+)_(\d{4}-\d\d-\d\dT[\d.:-]+)\.parquet")
_BULKY = re.compile(r"(?:^|\.)(?:input_tokens|logits|pred_logits|prediction_logits|fewshot_samples|images)(?:\.|$)")
_LISTED = ("metrics", "predictions", "gold", "choices", "gold_index", "cont_tokens")
_STDERR = "_stderr"


@understood(_HARNESS)
def _read(source: Source) -> ResultFile | None:
    if _is_results(source.document):
        return _read_results(source)
    named = _DETAILS.fullmatch(source.path.name)
    return _read_details(source, named[1], named[2]) if named else None


def _is_results(document: Any) -> bool:
    return has_keys(document, "config_general", "results", "config_tasks")


def _twins(folder: Path, ours: str, theirs: str) -> list[Path]:
    """The same model's folder in the other tree, and the folder itself, for files that were copied together."""
    parts = folder.parts
    return [*(Path(*parts[:n], theirs, *parts[n + 1 :]) for n, part in enumerate(parts) if part == ours), folder]


def _task_key(document: Mapping[str, Any], part: str, task: str) -> str:
    """Releases differ in whether a key has the number of shots, and some systems cannot put `|` in a file's name."""
    keys: dict[str, str] = {re.sub(r"\W", "_", key): key for key in document.get(part) or ()}
    spelled = re.sub(r"\W", "_", task)
    return keys.get(spelled) or keys.get(spelled.rpartition("_")[0], task)


def _settings(document: Mapping[str, Any], root: Location, task: str | None = None) -> dict[str, Setting]:
    model = ("config_general", "model_config")
    found = {}
    if task:
        config = ("config_tasks", _task_key(document, "config_tasks", task))
        found = settings_at(
            document,
            root,
            max_tokens=(*config, "generation_size"),
            task_version=(*config, "version"),
        )
        found = {name: setting for name, setting in found.items() if setting.value != -1}
        found["num_fewshot"] = Setting(task.rpartition("|")[2], root.child("results", task))
    found |= settings_under(document, root, *model) | settings_under(document, root, *model, "generation_parameters")
    found |= settings_under(document, root, "config_general", "generation_parameters")
    general = {"model": "model_name", "revision": "model_sha", "dtype": "model_dtype"}
    found |= settings_at(document, root, **{name: ("config_general", key) for name, key in general.items()})
    limit = ("config_general", "max_samples")
    return found | {"item_limit": Setting(dig(document, *limit) or "none", root.child(*limit))}


def _read_details(source: Source, task: str, time: str) -> ResultFile | None:
    columns = read_columns(source, lambda name: not _BULKY.search(name))
    if not ({"doc", "model_response"} <= columns.keys() or {"predictions", "metrics"} <= columns.keys()):
        return None
    path, folder = source.path, source.path.parent
    folders = _twins(folder.parent if folder.name == time else folder, "details", "results")
    documents = ((at, source.library.document(at)) for at in (f / f"results_{time}.json" for f in folders))
    summary, document = next((pair for pair in documents if _is_results(pair[1])), (None, {}))
    task = _task_key(document, "results", task)
    settings = _settings(document, Location(summary), task) if summary else {}
    if isinstance(dig(columns, "metrics", 0), str):  # some releases of 2024 stored every value as its `str`
        columns |= {name: list(map(python_literal, columns[name])) for name in _LISTED if name in columns}
    stored_in = "metric" if "metric" in columns else "metrics"
    metrics = by_field([found if isinstance(found, dict) else {} for found in columns[stored_in]])
    fields = _nested(columns) if "doc" in columns else _flat(columns)
    pointers = {name: (stored_in, name) for name in metrics}
    table = RenamedTable(Location(path), fields | metrics, lambda row, _: Location(path, pointer=(row,)), pointers)
    origin = Origin(_HARNESS, task, summary)
    rows = Rows(table, roles_for(table, "id", metrics), settings, run_labels(settings, task), origin)
    return ResultFile(path, (rows,), harness=_HARNESS)


def _flat(columns: Fields) -> Fields:
    """The layout until mid-2025. Its rows have no ids, and the token ids of a generation tell its length."""
    absent = [None] * len(columns["predictions"])
    choices, indexes, golds = (columns.get(name, absent) for name in ("choices", "gold_index", "gold"))
    golds = [gold or _chosen(*pair) for gold, *pair in zip(golds, choices, indexes, strict=True)]
    texts = [[text for text in found or () if isinstance(text, str)] for found in columns["predictions"]]
    tokens = [dig(found, 0, 0) for found in columns.get("cont_tokens", absent)]
    return {
        "question": columns.get("example", absent),
        "prompt": columns.get("full_prompt", absent),
        "output_tokens": [len(found) if isinstance(found, list) else None for found in tokens],
        **_answers(texts, golds),
    }


def _nested(columns: Fields) -> Fields:
    docs, responses = columns["doc"], columns["model_response"]
    prompts = [response.get("input") for response in responses]
    likelihoods = [response.get("logprobs") or None for response in responses]
    tokens = [dig(response, "output_tokens", 0) if response.get("text") else None for response in responses]
    golds = [_chosen(doc.get("choices"), doc.get("gold_index")) for doc in docs]
    return {
        "id": [doc.get("id") or None for doc in docs],
        "question": [doc.get("query") for doc in docs],
        "messages" if isinstance(prompts[0], list) else "prompt": prompts,
        "choices": [doc.get("choices") if found else None for doc, found in zip(docs, likelihoods, strict=True)],
        "loglikelihoods": likelihoods,
        "output_tokens": [len(found) if found else None for found in tokens],
        **_answers([response.get("text") or [] for response in responses], golds),
    }


def _chosen(choices: Any, indexes: Any) -> list[Any]:
    return [dig(choices, index) for index in (indexes if isinstance(indexes, list) else [indexes])]


def _answers(texts: list[list[str]], golds: list[list[Any]]) -> Fields:
    return {
        "response": list(texts) if max(map(len, texts)) > 1 else [dig(found, 0) for found in texts],
        "target": [dig(found, 0) for found in golds],
        "targets": [found if len(found) > 1 else None for found in golds],
    }


def _read_results(source: Source) -> ResultFile:
    document, path, root = source.document, source.path, Location(source.path)
    time = path.stem.removeprefix("results_")
    folders = [folder for twin in _twins(path.parent, "results", "details") for folder in (twin / time, twin)]
    details = [at for folder in folders for at in source.library.within(folder) if at.name.endswith(f"_{time}.parquet")]
    tables = [rows for at in details if (file := source.library.companion(at)) for rows in file.tables]
    by_task = {rows.origin.task: rows for rows in tables if rows.origin and rows.origin.summary == path}
    tasks = [task for task in document["results"] if task != "all" and ":_average|" not in task]
    of_task = {task: list(_task_values(document, root, task, by_task.get(task))) for task in tasks}
    values = [value for found in of_task.values() for value in found]
    unchecked = not_recomputed(values, "there are no details for it, or its aggregation is not the mean")
    for name in document["results"]:
        if name not in of_task:
            family, _, shots = name.partition(":_average")
            members = [t for t in tasks if name == "all" or (t.startswith(f"{family}:") and t.endswith(shots))]
            values += _averages(document, root, name, [value for task in members for value in of_task[task]])
    companions = tuple(rows.table.location.path for rows in by_task.values())
    return ResultFile(path, (), tuple(values), _settings(document, root), _HARNESS, companions, unchecked=unchecked)


def _stated(document: Mapping[str, Any], root: Location, task: str) -> Iterator[StoredValue]:
    labels = run_labels(_settings(document, root), task)
    for key, number in document["results"][task].items():
        if is_number(number):
            yield StoredValue(root.child("results", task, key), number, (key,), labels)


def _task_values(document: Mapping[str, Any], root: Location, task: str, rows: Rows | None) -> Iterator[StoredValue]:
    at = ("config_tasks", _task_key(document, "config_tasks", task))
    declared = dig(document, *at, "metric") or dig(document, *at, "metrics") or ()
    means = [dig(metric, "metric_name") for metric in declared if dig(metric, "corpus_level_fn") == "mean"]
    size = dig(document, *at, "effective_num_docs")
    counts = (size,) if type(size) is int and size > 0 else ()
    for stored in _stated(document, root, task):
        stored, metric = replace(stored, counts=counts), stored.keys[0].removesuffix(_STDERR)
        if rows and metric in rows.roles.outcomes:
            quantity = Quantity(rows.table, Measure(metric), reducer="mean" if metric == stored.keys[0] else "sem")
            stored = defined(stored, [quantity], certain=metric in means)
        yield stored
    # A limit and several few-shot seeds change the number of rows, and not always this count.
    general = document["config_general"]
    if rows and counts and not general.get("max_samples") and general.get("num_fewshot_seeds", 1) <= 1:
        stored = StoredValue(root.child(*at, "effective_num_docs"), size, ("n",), rows.labels)
        # An item has a row for each kind of request that its metrics need, so only too few rows are a fault.
        yield defined(stored, [Quantity(rows.table, Measure(""), reducer="count")], certain=rows.table.size < size)


def _averages(
    document: Mapping[str, Any], root: Location, name: str, parts: list[StoredValue]
) -> Iterator[StoredValue]:
    """lighteval averages its tasks without weights, and their standard errors in the same way."""
    for stored in _stated(document, root, name):
        known = [part.definition for part in parts if part.keys == stored.keys]
        numbers = [evaluate(quantity).number for quantity in known if quantity]
        if numbers and len(numbers) == len(known):
            mean = worked_out(root, f"mean over tasks of {stored.keys[0]}", fmean(numbers))
            stored = defined(replace(stored, parts=tuple(parts)), [mean])
        yield stored


LIGHTEVAL = Reader(_HARNESS, (".json", ".parquet"), _read)
