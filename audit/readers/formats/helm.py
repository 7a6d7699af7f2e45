"""HELM: a folder for each run, with `per_instance_stats.json`, `stats.json`, `scenario_state.json` and its spec."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from audit.evidence import names
from audit.evidence.column import by_field
from audit.evidence.location import Location
from audit.evidence.quantity import Measure, Quantity
from audit.evidence.stored import Origin, ResultFile, Rows, Setting, StoredValue
from audit.evidence.table import Where
from audit.readers.harness.aggregates import defined, is_number, not_recomputed
from audit.readers.harness.records import (
    RenamedTable,
    dig,
    has_keys,
    roles_for,
    run_labels,
    settings_at,
    understood,
)
from audit.readers.reader import Reader, Source

_HARNESS = "helm"
_ROWS, _STATE, _SPEC = "per_instance_stats.json", "scenario_state.json", "run_spec.json"
_CONTEXT = ("split", "sub_split", "perturbation")
_BOOKKEEPING = ("num_", "training_", "inference_", "batch_", "finish_reason", "prompt_truncated", "max_prob", "logprob")
_TRIAL = "train_trial_index"


@understood("HELM")
def _read(source: Source) -> ResultFile | None:
    first, path = source.first_record, source.path
    if has_keys(first, "instance_id", "stats", _TRIAL):
        return _read_instances(source)
    if has_keys(first, "name", "sum_squared") and has_keys(first["name"], "name"):
        return _read_stats(source)
    if has_keys(first, "adapter_spec") and path.with_name(_ROWS) in source.library.within(path.parent):
        return ResultFile(path, harness=_HARNESS, companions=(path.with_name(_ROWS),))
    return None


def _run(source: Source) -> tuple[dict[str, Setting], str]:
    """The run's settings, and its name without the model."""
    path = source.path.with_name(_SPEC)
    spec = source.library.document(path)
    keys = {"num_fewshot": "max_train_instances", "item_limit": "max_eval_instances", "prompt_style": "method"}
    keys |= {name: name for name in ("model", "temperature", "max_tokens")}
    settings = settings_at(spec, Location(path), **{name: ("adapter_spec", key) for name, key in keys.items()})
    scenario, _, arguments = (dig(spec, "name") or path.parent.name).partition(":")
    kept = [part for part in arguments.split(",") if part and not part.startswith(("model=", "model_deployment="))]
    return settings, ":".join(filter(None, [scenario, ",".join(kept)]))


def _perturbation(description: Mapping[str, Any] | None) -> str:
    """Its name and options. How it was computed is part of them, so `worst` is never taken for the perturbed rows."""
    options = {key: value for key, value in (description or {}).items() if key not in ("robustness", "fairness")}
    name = options.pop("name", "original")
    return " ".join([name, *(f"{key}={value}" for key, value in options.items() if value != "perturbed")])


def _context(name: Mapping[str, Any]) -> dict[str, str]:
    split, sub_split = name.get("split") or "", name.get("sub_split") or ""
    return {"split": split, "sub_split": sub_split, "perturbation": _perturbation(name.get("perturbation"))}


def _read_instances(source: Source) -> ResultFile:
    root = Location(source.path)
    requests = defaultdict(list)
    for state in dig(source.library.document(source.path.with_name(_STATE)), "request_states") or ():
        instance = state["instance"]
        requests[instance["id"], state[_TRIAL], _perturbation(instance.get("perturbation"))].append(state)
    # Each metric may write a record of its own for one instance.
    records: dict[object, dict[str, Any]] = {}
    places: dict[object, int] = {}
    metrics: dict[str, None] = {}
    for position, entry in enumerate(source.document):
        key = entry["instance_id"], entry[_TRIAL], _perturbation(entry.get("perturbation"))
        record = records.setdefault(key, {"instance_id": key[0], _TRIAL: key[1], **_exchange(requests[key])})
        places.setdefault(key, position)
        for stat in entry["stats"]:
            context, metric = _context(stat["name"]), stat["name"]["name"]
            if "computed_on=worst" not in context["perturbation"]:
                mean = float(stat["mean"]) if stat.get("mean") is not None else None
                record |= context | {"perturbation": key[2], metric: mean}
                metrics[metric] = None
    positions = list(places.values())
    fields = by_field(list(records.values()))
    table = RenamedTable(root, fields, lambda row, _: root.child(positions[row]), {})
    outcomes = [name for name in metrics if not name.startswith(_BOOKKEEPING)]
    outcomes.sort(key=lambda name: ("@" in name, names.SUCCESS.isdisjoint(names.split_words(name))))
    # Where a pattern picks the letter out of the response, the scorer is left to be inferred.
    by_pattern = dig(source.library.document(source.path.with_name(_SPEC)), "adapter_spec", "output_mapping_pattern")
    scorer = None if by_pattern else _HARNESS
    roles = roles_for(table, "instance_id", outcomes, conditions=_CONTEXT, samples=[_TRIAL], scorer=scorer)
    settings, task = _run(source)
    rows = Rows(table, roles, settings, run_labels(settings, task), Origin(_HARNESS, task))
    return ResultFile(source.path, (rows,), harness=_HARNESS)


def _exchange(states: list[Mapping[str, Any]]) -> dict[str, Any]:
    """The prompt, response and gold answer. Methods that send a request for each choice have no one response."""
    if len(states) != 1:
        return {}
    state, completions = states[0], dig(states[0], "result", "completions") or [{}]
    completion = max(completions, key=lambda found: found.get("logprob", 0))
    golds = [found["output"]["text"] for found in state["instance"]["references"] if "correct" in found["tags"]]
    mapping, chat = state.get("output_mapping"), dig(state, "request", "messages")
    letters = [letter for letter, text in (mapping or {}).items() if text in golds]
    return {
        "messages" if chat else "prompt": chat or dig(state, "request", "prompt"),
        "question": dig(state, "instance", "input", "text"),
        "response": completion.get("text"),
        "target": dig(letters or golds, 0),
        "targets": golds,
        "output_mapping": list(mapping.items()) if mapping else None,
        "finish_reason": dig(completion, "finish_reason", "reason"),
        "errored": dig(state, "result", "success") is False,
    }


def _read_stats(source: Source) -> ResultFile:
    path = source.path
    file = source.library.companion(path.with_name(_ROWS))
    rows = file.tables[0] if file and file.tables else None
    settings, task = _run(source)
    values, own = [], []
    for position, stat in enumerate(source.document):
        metric, context = stat["name"]["name"], _context(stat["name"])
        if not is_number(stat.get("mean")) or (metric.startswith(_BOOKKEEPING) and metric != "num_instances"):
            continue
        labels = (*run_labels(settings, task), *((k, v) for k, v in context.items() if v not in ("", "original")))
        stored = StoredValue(Location(path, pointer=(position, "mean")), stat["mean"], (metric,), labels)
        values.append(_defined(stored, rows, tuple(context.items())) if rows else stored)
        own += values[-1:] * (context["perturbation"] == "original")
    why = "it is no mean of a per-instance value" if rows else f"there is no {_ROWS} beside it"
    companions = (path.with_name(_ROWS),) if rows else ()
    unchecked = not_recomputed(own, why)
    if rows and any(not value.definition for value in values if value not in own):
        unchecked += ("the worst cases over perturbations were not recomputed",)
    return ResultFile(path, (), tuple(values), settings, _HARNESS, companions, unchecked=unchecked)


def _defined(stored: StoredValue, rows: Rows, context: Where) -> StoredValue:
    """A statistic's `count` is that of the trials: each trial is averaged first, and then the trials are."""
    table, metric = rows.table, stored.keys[0]
    if not all(field in table.columns for field in _CONTEXT) or not len(table.rows(context)):
        return stored
    where = tuple(pair for pair in context if pair[0] in rows.roles.conditions)
    if metric == "num_instances":
        return defined(stored, [Quantity(table, Measure("instance_id"), where, "distinct")])
    mean = Quantity(table, Measure(metric), where, per=_TRIAL if rows.roles.samples else None)
    # The runner averages whatever a metric yields for each instance, but a metric may replace that for its own names.
    matching = not names.SUCCESS.isdisjoint(names.split_words(metric))
    return defined(stored, [mean], certain=matching) if metric in rows.roles.outcomes else stored


HELM = Reader(_HARNESS, (".json",), _read)
