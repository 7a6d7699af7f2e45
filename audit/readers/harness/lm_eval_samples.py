"""The per-item records of lm-evaluation-harness, and the settings of the run that wrote them."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import Any

import jiter

from audit.evidence.column import by_field
from audit.evidence.location import Location, Pointer
from audit.evidence.stored import Origin, Rows, Setting
from audit.readers.harness.records import (
    Fields,
    RenamedTable,
    descriptive_fields,
    dig,
    roles_for,
    run_labels,
    settings_at,
    settings_under,
)

HARNESS = "lm-eval"
INVALID = "[invalid]"

_OWN_KEYS = frozenset(
    {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter", "metrics"}
    | {"doc_hash", "prompt_hash", "target_hash"}
)
_ARGUMENT = re.compile(r"(?:^|,)\s*(\w+)=([^,]*)")
_POINTERS: dict[str, Pointer] = {
    "prompt": ("arguments", "gen_args_0", "arg_0"),
    "messages": ("arguments", "gen_args_0", "arg_0"),
    "response": ("resps", 0),
    "extracted": ("filtered_resps", 0),
    "extraction_failed": ("filtered_resps", 0),
    "choices": ("arguments",),
    "loglikelihoods": ("filtered_resps",),
    "is_greedy": ("filtered_resps",),
}


@dataclass(frozen=True, eq=False)
class Results:
    """A results file."""

    path: Path
    document: Mapping[str, Any]

    def config(self, task: str) -> Mapping[str, Any]:
        return dig(self.document, "configs", task) or {}

    def scores(self, task: str) -> dict[tuple[str, str], Any]:
        """The stored aggregates of a task or group, by metric and filter."""
        split = ((key.partition(","), value) for key, value in (dig(self.document, "results", task) or {}).items())
        return {(metric, name): value for (metric, comma, name), value in split if comma}

    @cached_property
    def settings(self) -> dict[str, Setting]:
        document, root = self.document, Location(self.path)
        arguments, at = dig(document, "config", "model_args"), root.child("config", "model_args")
        if isinstance(arguments, str):
            given = {name: Setting(value.strip(), at) for name, value in _ARGUMENT.findall(arguments)}
        else:
            given = settings_under(document, root, "config", "model_args")
        found = given | settings_at(
            document,
            root,
            backend=("config", "model"),
            revision=("config", "model_sha"),
            dtype=("config", "model_dtype"),
            seed=("config", "random_seed"),
            fewshot_seed=("config", "fewshot_seed"),
            response_cache=("config", "use_cache"),
        )
        if "revision" in found and found["revision"].value == "main":  # a branch, which names no weights
            del found["revision"]
        if "pretrained" in found:
            found["model"] = found.pop("pretrained")
        if "model" in found:
            found["adapter"] = found.get("peft") or found.get("lora_local_path") or Setting(None, at)
        found["item_limit"] = Setting(dig(document, "config", "limit") or "none", root.child("config", "limit"))
        # Only whether there was a template: two templates can differ and still give the same prompts.
        if "chat_template" in document:
            found["chat_template"] = Setting(document["chat_template"] is not None, root.child("chat_template"))
        if "system_instruction" in document:
            found["system_prompt"] = Setting(document["system_instruction"] or "none", root.child("system_instruction"))
        return found

    def task_settings(self, task: str) -> dict[str, Setting]:
        root = Location(self.path)
        own = settings_at(
            self.document,
            root,
            num_fewshot=("n-shot", task),
            task_version=("versions", task),
            items_available=("n-samples", task, "original"),
        )
        return self.settings | settings_under(self.document, root, "configs", task, "generation_kwargs") | own


@dataclass(frozen=True, eq=False)
class Samples:
    """The records of one task: one for each item and filter."""

    location: Location
    records: Sequence[Mapping[str, Any]]
    place: Callable[[int, int], Location]

    def values(self, key: str) -> list[Any]:
        return self._by_key.get(key) or [None] * len(self.records)

    @cached_property
    def _by_key(self) -> Fields:
        """In one pass, as the records are far larger than the processor's cache."""
        keys = list(self.records[0])
        try:
            return dict(zip(keys, map(list, zip(*map(itemgetter(*keys), self.records), strict=True)), strict=True))
        except KeyError:  # some records lack a field
            return by_field(self.records)

    @cached_property
    def task_hash(self) -> str:
        parts = zip(*map(self.values, ("doc_hash", "prompt_hash", "target_hash")), strict=True)
        hashes = [f"{doc}{prompt}{target}" for doc, prompt, target in parts]
        return hashlib.sha256("".join(hashes).encode(errors="replace")).hexdigest()

    def filters(self, config: Mapping[str, Any]) -> list[str]:
        """Records from before late 2024 name no filter; an item's records come in the order of `filter_list`."""
        if "filter" in self.records[0]:
            return self.values("filter")
        listed = [chain["name"] for chain in config.get("filter_list") or [{"name": "none"}]]
        seen: Counter[Any] = Counter()
        found = []
        for item in self.values("doc_id"):
            found.append(listed[seen[item] % len(listed)] if config else f"filter {seen[item] + 1}")
            seen[item] += 1
        return found

    def rows(self, task: str, results: Results | None) -> Rows:
        first, config = self.records[0], results.config(task) if results else {}
        reported = [metric for metric, _ in results.scores(task)] if results else []
        metrics = [name for name in [*reported, *first.get("metrics", ())] if name in first]
        metrics = list(dict.fromkeys(metrics or [key for key in first if key not in _OWN_KEYS]))
        plain = ["doc_id", "target", "prompt_hash", "doc_hash", *metrics]
        generated = isinstance(dig(first, "resps", 0, 0), str) and config.get("output_type") != "loglikelihood_rolling"
        described = descriptive_fields(self.values("doc"), "doc")
        fields = {name: self.values(name) for name in plain} | {"filter": self.filters(config)} | self._prompts()
        fields |= (self._generations(config) if generated else self._likelihoods()) | described
        pointers = _POINTERS | {name: (name,) for name in (*plain, "filter")} | dict.fromkeys(described, ("doc",))
        table = RenamedTable(self.location, fields, self.place, pointers)
        roles = roles_for(table, "doc_id", metrics, conditions=["filter"], scorer=HARNESS if config else None)
        settings = results.task_settings(task) if results else {}
        intact = results is not None and dig(results.document, "task_hashes", task) == self.task_hash
        origin = Origin(HARNESS, task, results.path if results else None, config, intact=intact)
        return Rows(table, roles, settings, run_labels(settings, task), origin)

    @cached_property
    def _requests(self) -> list[list[Any]]:
        """For each record, the arguments of each request. Until mid-2024 they were stored as lists."""
        found = self.values("arguments")
        if isinstance(found[0], dict):
            return [list(requests.values()) for requests in found]
        return [[dict(zip(("arg_0", "arg_1"), pair, strict=False)) for pair in requests or ()] for requests in found]

    def _prompts(self) -> Fields:
        prompts: list[Any] = [requests[0]["arg_0"] if requests else None for requests in self._requests]
        if not isinstance(prompts[0], list):
            return {"prompt": prompts}
        # For a chat API the request is a list that holds the messages, as JSON text.
        try:
            return {"messages": [jiter.from_json(p[0].encode()) if isinstance(p[0], str) else p for p in prompts]}
        except ValueError:
            return {}

    def _generations(self, config: Mapping[str, Any]) -> Fields:
        responses = [dig(found, 0) or [None] for found in self.values("resps")]
        extracted = [dig(found, 0) for found in self.values("filtered_resps")]
        steps = [step for chain in config.get("filter_list") or () for step in chain["filter"]]
        failures = [INVALID, *(step["fallback"] for step in steps if isinstance(step, dict) and "fallback" in step)]
        return {
            "response": responses if max(map(len, responses)) > 1 else [found[0] for found in responses],
            "extracted": extracted,
            "extraction_failed": [answer in failures for answer in extracted],
        }

    def _likelihoods(self) -> Fields:
        scored = self.values("filtered_resps")
        if not isinstance(dig(scored, 0, 0), list):  # one log-likelihood of a whole text, for perplexity
            return {}
        try:
            likelihoods = [[float(pair[0]) for pair in pairs] for pairs in scored]
        except TypeError, ValueError:  # a backend's own objects, as text; the outcomes are of use all the same
            return {}
        return {
            "choices": [[request.get("arg_1") for request in requests] for requests in self._requests],
            "loglikelihoods": likelihoods,
            "is_greedy": [pairs[0][1] in (True, "True") if len(pairs) == 1 else None for pairs in scored],
        }
