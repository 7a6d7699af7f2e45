"""The settings under which an arm was evaluated, and which of them can move its metric."""

import re
from typing import NamedTuple

import numpy as np

from audit.comparisons.arm import Arm
from audit.comparisons.truncation import truncated_rows
from audit.evidence import names
from audit.evidence.column import level_text
from audit.evidence.location import Location
from audit.evidence.quantity import Quantity
from audit.evidence.stored import Setting, Settings, find_setting

ASPECTS = {
    "data file": ["data", "data_sha_256 dataset_sha_256 input_sha_256"],
    "prompts": [
        "prompt_mode prompt_name prompt_style prompt_format prompt_version prompt_variant",
        "prompt_template template",
        "system_prompt system_instruction",
        "chat_template apply_chat_template",
        "num_fewshot n_shot n_shots num_shots shots few_shot fewshot",
    ],
    "thinking": ["thinking think enable_thinking reasoning", "reasoning_effort"],
    "thinking budget": ["thinking_budget think_budget reasoning_budget max_thinking_tokens"],
    "token budget": ["max_tokens max_output_tokens max_completion_tokens", "answer_max_tokens answer_max", "budget"],
    "number of samples": ["samples num_return_sequences num_generations"],
    "decoding": [
        *("temperature", "greedy", "do_sample", "top_p", "top_k", "min_p", "num_beams"),
        *("repetition_penalty", "presence_penalty", "frequency_penalty"),
    ],
    "backend": ["backend"],
    "task version": ["task_version"],
    "limit": ["item_limit"],
    "quantisation": [
        "quantization quantisation quant",
        "load_in_4_bit load_4_bit",
        "load_in_8_bit",
        "dtype torch_dtype",
    ],
}
"""For each aspect its settings, and for each setting its spellings as `names.plain` gives them."""

_SAMPLING_ONLY = ("temperature", "greedy", "do_sample", "top_p", "top_k", "min_p")
_SAMPLING_METRIC_TOKENS = names.vocabulary("k cov coverage any best maj majority vote")
_MIN_TOKEN_BUDGET = 64
_OFF = names.vocabulary("false off none no disabled 0")
_THINKING_IN_NAME = re.compile(r"(?:^|_)(?:(no_?think(?:ing)?|non_?thinking|nt)|think(?:ing)?)(?:_|$)")


class Stored(NamedTuple):
    """A setting under the name that its file gives it."""

    name: str
    text: str
    location: Location


def protocol_of(arm: Arm) -> dict[tuple[str, str], Stored]:
    """The arm's known settings, by aspect and by the setting's first spelling."""
    found = {}
    for aspect, settings in ASPECTS.items():
        for spellings in map(str.split, settings):
            setting = find_setting(arm.settings, *spellings)
            if setting and _is_setting(setting.value, aspect, spellings[0]):
                stored = _stored(setting, arm.settings, spellings[0])
                if stored.name != "k" or _is_sampled(arm):
                    found[aspect, spellings[0]] = stored
    if thinking := _THINKING_IN_NAME.search(names.plain(arm.name)):
        text = "off" if thinking[1] else "on"
        found.setdefault(("thinking", "thinking"), Stored("thinking in the name", text, arm.location))
    if samples := _samples_in_rows(arm):
        found.setdefault(("number of samples", "samples"), Stored("samples for each item", str(samples), arm.location))
    return found


def _is_setting(value: object, aspect: str, name: str) -> bool:
    """Beside summaries, `greedy: 0.25` and `think: 0.4` are scores. Null is unknown, but for "not quantised"."""
    if isinstance(value, float) and not value.is_integer():
        return aspect == "decoding" and name not in ("greedy", "do_sample")
    if name in ("greedy", "do_sample", "thinking"):
        return isinstance(value, bool | str)
    return value is not None or aspect == "quantisation"


def _stored(setting: Setting, settings: Settings, fallback: str) -> Stored:
    key = next((key for key, other in settings.items() if other is setting), fallback)
    text = level_text(setting.value).removeprefix("torch.") or "none"
    return Stored(re.split(r"\.(?!\d)", key)[-1], text, setting.location)


def _is_sampled(arm: Arm) -> bool:
    """Return whether a setting named `k` counts samples, and not steps, neighbors or retrieved documents."""
    has_sampling_metric = not _SAMPLING_METRIC_TOKENS.isdisjoint(names.split_words(arm.metric))
    return has_sampling_metric or find_setting(arm.settings, "temperature", "top_p", "do_sample") is not None


def is_token_count(text: str) -> bool:
    """Return whether `text`, the value of a setting named `budget`, is large enough to be a number of tokens."""
    return text.isdigit() and int(text) >= _MIN_TOKEN_BUDGET


def is_off(text: str) -> bool:
    return text.lower() in _OFF


def _samples_in_rows(arm: Arm) -> int | None:
    """How many samples an any-of-k or all-of-k metric ranges over, if that is the same for all items."""
    if not (arm.run and isinstance(arm.source, Quantity)) or arm.source.measure.over not in ("any", "all", "sum"):
        return None
    if arm.source.per:
        return None
    run, owners = arm.run, arm.run.table.column(arm.source.measure.field).owners
    if owners is None:
        counts = np.unique(run.table.grouped(run.roles.key).codes[run.rows], return_counts=True)[1]
    else:
        counts = np.bincount(owners, minlength=run.table.size)[run.rows]
    return int(counts[0]) if (owners is not None or run.roles.key) and counts.min() == counts.max() else None


def why_harmless(aspect: str, setting: str, arms: tuple[Arm, Arm], stored: tuple[Stored, Stored]) -> str | None:
    """The reason why a difference in this setting cannot move the metric, if there is one."""
    greedy_metric = all("greedy" in names.split_words(arm.metric) for arm in arms)
    if aspect == "number of samples" and greedy_metric:
        return "the metric uses the greedy response alone"
    if aspect == "number of samples" and all(map(_is_mean_of_samples, arms)):
        return "the metric is a mean over samples"
    if setting in _SAMPLING_ONLY and (greedy_metric or all(map(_decodes_greedily, arms))):
        return "decoding was greedy"
    if aspect == "token budget" and setting != "budget" and all(side.text.isdigit() for side in stored):
        tighter = arms[int(stored[1].text) < int(stored[0].text)]
        truncated = truncated_rows(tighter.run) if tighter.run else None
        if truncated is not None and not truncated.any():
            return "no response reached the lower cap"
    return None


def _is_mean_of_samples(arm: Arm) -> bool:
    if not (arm.run and isinstance(arm.source, Quantity)) or arm.source.measure.over in ("any", "all", "sum"):
        return False
    return bool(arm.run.roles.samples) or arm.run.table.column(arm.source.measure.field).owners is not None


def _decodes_greedily(arm: Arm) -> bool:
    marks = {"temperature": "0", "greedy": "true", "do_sample": "false"}
    found = ((find_setting(arm.settings, name), mark) for name, mark in marks.items())
    return any(setting and level_text(setting.value) == mark for setting, mark in found)
