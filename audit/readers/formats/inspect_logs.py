"""Inspect AI logs: `.json`, or `.eval`, which is a zip archive of a header and a member for each sample."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from statistics import mode
from typing import Any

from audit.errors import UnreadableError
from audit.evidence.column import by_field
from audit.evidence.evaluate import combine, evaluate
from audit.evidence.location import Location
from audit.evidence.quantity import Measure, Quantity
from audit.evidence.stored import Origin, ResultFile, Rows, Setting, StoredValue
from audit.evidence.table import ItemTable, Where
from audit.readers.harness.aggregates import defined, is_number, not_recomputed, worked_out
from audit.readers.harness.inspect_samples import POINTERS, as_number, response_pointer, row_of, scores_of
from audit.readers.harness.records import (
    RenamedTable,
    descriptive_fields,
    dig,
    has_keys,
    roles_for,
    run_labels,
    settings_at,
    settings_under,
    understood,
)
from audit.readers.reader import Reader, Source, format_suffix
lazy from audit.readers.harness.archive import Archive

_HARNESS = "inspect"
_HEADERS = ("header.json", "_journal/start.json")
"""A log that is still being written has only the second."""
_WITH_K = re.compile(r"(pass_at|at_least)_(\d{1,6})")


@understood("Inspect")
def _read(source: Source) -> ResultFile | None:
    root = Location(source.path)
    if format_suffix(source.path) == ".json":
        log = source.document
        if not (has_keys(log, "eval", "version") and has_keys(log["eval"], "task", "model")):
            return None
        return _read_log(log, root, ((root.child("samples", n), s) for n, s in enumerate(log.get("samples") or ())))
    archive = Archive(source)
    header = next((name for name in _HEADERS if name in archive.names), None)
    if header is None:
        raise UnreadableError(root, "the archive has no header.json, so it is no Inspect log")
    members = [name for name in archive.names if name.startswith("samples/") and name.endswith(".json")]
    return _read_log(archive.json(header), root.child(header), ((root.child(m), archive.json(m)) for m in members))


def _read_log(log: Mapping[str, Any], at: Location, samples: Iterable[tuple[Location, Any]]) -> ResultFile:
    settings = _settings(log, at)
    labels = run_labels(settings, str(log["eval"]["task"]).rpartition("/")[2])
    rows = _rows(log, Location(at.path), samples, settings, labels)
    values = tuple(_values(log, at, rows.table if rows else None, labels))
    unchecked = list(not_recomputed(values, "the metric is not a known one" if rows else "the log holds no samples"))
    if (status := log.get("status", "started")) != "success":
        unchecked.append(f"the run did not finish (status: {status}), so its samples may be only some of them")
    elif not values:
        unchecked.append("the log states no scores")
    return ResultFile(at.path, (rows,) if rows else (), values, settings, _HARNESS, unchecked=tuple(unchecked))


def _settings(log: Mapping[str, Any], at: Location) -> dict[str, Setting]:
    found = settings_under(log, at, "eval", "model_args") | settings_under(log, at, "eval", "model_generate_config")
    found |= settings_under(log, at, "plan", "config")
    found |= settings_at(log, at, task_version=("eval", "task_version"), items_available=("eval", "dataset", "samples"))
    found |= settings_at(log, at, shuffled=("eval", "dataset", "shuffled"))
    if dig(log, "eval", "config", "sample_shuffle") not in (None, False):
        found["shuffled"] = Setting(True, at.child("eval", "config", "sample_shuffle"))
    found |= {
        name: found_at for name, found_at in settings_under(log, at, "eval", "task_args").items() if "shot" in name
    }
    provider, _, model = str(log["eval"]["model"]).partition("/")
    named_at = at.child("eval", "model")
    if provider == "vllm" and ":" in model:
        model, _, adapter = model.partition(":")
        found["adapter"] = Setting(adapter, named_at)
    found |= {"backend": Setting(provider, named_at), "model": found.pop("model_path", Setting(model, named_at))}
    limit = dig(log, "eval", "config", "limit")
    return found | {"item_limit": Setting(str(limit or "none"), at.child("eval", "config", "limit"))}


def _rows(
    log: Mapping[str, Any],
    location: Location,
    samples: Iterable[tuple[Location, Any]],
    settings: Mapping[str, Setting],
    labels: Where,
) -> Rows | None:
    places, records, scores, pointers = [], [], [], dict(POINTERS)
    for place, sample in samples:  # one at a time, since a sample's events can be far larger than what is kept of it
        stored = list(scores_of(sample, dig(log, "results", "scorer", "name")))
        places.append(place)
        records.append(row_of(sample))
        scores.append({name: as_number(value) for name, _, value in stored})
        pointers |= {name: pointer for name, pointer, _ in stored}
        pointers |= {"response": response_pointer(sample)} if records[-1]["response"] else {}
    if not records:
        return None
    fields, outcomes = by_field(records), by_field(scores)
    fields |= descriptive_fields(fields.pop("metadata"), "metadata") | outcomes
    table = RenamedTable(location, fields, lambda row, _: places[row], pointers)
    options = {scorer["name"]: scorer.get("options") for scorer in log["eval"].get("scorers") or ()}
    options |= {score.get("scorer", score["name"]): score.get("params") for score in _stated_scores(log)}
    origin = Origin(_HARNESS, dict(labels)["task"], rules=options)
    return Rows(table, roles_for(table, "id", outcomes, samples=["epoch"], scorer=_HARNESS), settings, labels, origin)


def _stated_scores(log: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    if dig(log, "results", "scorer"):  # version 1 had one scorer, beside its metrics
        return [{**log["results"]["scorer"], "metrics": log["results"]["metrics"]}]
    return list(dig(log, "results", "scores") or ())


def _values(log: Mapping[str, Any], at: Location, table: ItemTable | None, labels: Where) -> Iterator[StoredValue]:
    counts = tuple(_count(log, at, table, labels))
    yield from counts
    reducers = dig(log, "eval", "config", "epochs_reducer")
    listed = [
        *(metric for scorer in log["eval"].get("scorers") or () for metric in _listed(scorer)),
        *_listed(log["eval"]),
    ]
    own = {name.rpartition("/")[2] for name in listed if not name.startswith("inspect_ai/")}
    means: dict[str, StoredValue] = {}
    for position, score in enumerate(_stated_scores(log)):
        reducer = score.get("reducer") or ("mean" if reducers is None else dig(reducers, 0))
        scorer = score.get("scorer", score["name"])
        field = next((name for name in (f"{scorer}.{score['name']}", scorer) if table and name in table.columns), None)
        mean = _reduced(table, field, reducer) if table and field else None
        readable = bool(table and field and _all_read(table, field))
        size = (evaluate(mean).n or 0,) if mean else ()
        named = (*labels, ("scorer", score["name"]), *[("reducer", reducer)] * (reducer not in ("mean", None)))
        for key, metric in score["metrics"].items():
            if not is_number(metric["value"]):
                continue
            place = at.child("results", *("scores", position) * ("scores" in log["results"]), "metrics", key, "value")
            parts = (*counts, *filter(None, [means.get(scorer)] if reducer != "mean" else []))
            stored = StoredValue(place, metric["value"], (key,), named, counts=size, parts=parts)
            plain = key in ("accuracy", "mean", "stderr") and key not in own and not metric.get("params")
            stored = defined(stored, _definitions(mean, key) if mean else (), certain=plain and readable)
            means.setdefault(scorer, stored)
            yield stored


def _all_read(table: ItemTable, field: str) -> bool:
    """Releases differ in whether a value that is no number counts as 0 or is left out."""
    values = zip(table.columns[field].values, table.columns["errored"].values, strict=True)
    return all(errored or value is not None for value, errored in values)


def _listed(holder: Mapping[str, Any]) -> list[str]:
    """The names of the metrics that a scorer or a task asks for, such as `inspect_ai/accuracy`."""
    metrics = holder.get("metrics") or []
    groups = metrics.values() if isinstance(metrics, dict) else [metrics]
    return [metric["name"] for group in groups for metric in group if has_keys(metric, "name")]


def _count(log: Mapping[str, Any], at: Location, table: ItemTable | None, labels: Where) -> Iterator[StoredValue]:
    total = dig(log, "results", "total_samples")
    if table and total and log.get("status") == "success" and not dig(log, "results", "early_stopping"):
        stored = StoredValue(at.child("results", "total_samples"), total, ("total_samples",), labels)
        yield defined(stored, [Quantity(table, Measure(""), reducer="count")])


def _reduced(table: ItemTable, field: str, reducer: str | None) -> Quantity | None:
    """The mean over items, after each item's epochs were reduced to one score. None for a reducer of the user's."""
    if reducer in (None, "mean"):
        return Quantity(table, Measure(field), per="id" if reducer and len(table.column("epoch").levels) > 1 else None)
    items, column = table.grouped(["id"]), table.columns[field]
    with_k = _WITH_K.fullmatch(reducer or "")
    if reducer in ("max", "median"):
        scores = combine(column.numbers, items.codes, len(items), reducer).tolist()
    elif with_k and with_k[1] == "pass_at":
        scores = combine(column.numbers, items.codes, len(items), f"pass@{with_k[2]}").tolist()
    elif with_k:
        scores = (
            combine((column.numbers >= 1).astype(float), items.codes, len(items), "sum") >= int(with_k[2])
        ).tolist()
    elif reducer == "mode":
        epochs: list[list[float]] = [[] for _ in range(len(items))]
        for row in table.column("epoch").numbers.argsort(kind="stable").tolist():  # a tie goes to the earlier epoch
            epochs[items.codes[row]] += [value for value in [column.values[row]] if value is not None]
        scores = [mode(values) if values else None for values in epochs]
    else:
        return None
    name = f"{reducer} of each item's {field}"
    return Quantity(ItemTable(table.location, {name: scores}), Measure(name))


def _definitions(mean: Quantity, metric: str) -> Iterator[Quantity]:
    if metric in ("accuracy", "mean"):
        yield mean
    elif metric in ("stderr", "std"):
        yield replace(mean, reducer="sem" if metric == "stderr" else "std")
    elif metric == "var":
        yield worked_out(
            mean.location, f"variance of {mean.measure}", evaluate(replace(mean, reducer="std")).number ** 2
        )


INSPECT = Reader(_HARNESS, (".json", ".eval"), _read)
