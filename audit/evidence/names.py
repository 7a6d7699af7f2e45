"""What researchers call things. Names are only hints: whoever uses one also looks at the values."""

import re
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+(?:\.\d+)?")


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


@lru_cache(maxsize=1 << 16)
def split_words(name: str) -> tuple[str, ...]:
    """`meanTop5_acc` gives mean, top, 5 and acc."""
    found = _WORD.findall(name)
    return tuple(found if name.isascii() and name.islower() else map(str.lower, found))


@lru_cache(maxsize=1 << 16)
def plain(name: str) -> str:
    """One spelling for `Task ID`, `taskId` and `task_id`."""
    return "_".join(split_words(name))


@lru_cache(maxsize=1 << 16)
def leaf(field: str) -> str:
    """The plain last step of a nested field's name."""
    return plain(re.split(r"\.(?!\d)", field)[-1])


ITEM_NOUNS = vocabulary("task item example problem question record episode doc instance case file prompt query qid")
ID_WORDS = vocabulary("id idx uid uuid qid index")
CONDITIONS = vocabulary(
    "adapter policy budget arm arm_name method run run_name run_id variant condition cond tag model model_id "
    "model_name system treatment checkpoint strategy config mode setting approach"
)
GROUPS = vocabulary(
    "family split kind depth dataset level suite category subject topic domain group difficulty type benchmark "
    "language cluster subset"
)
STRATA = vocabulary("split depth level difficulty length fold")
"""Groups that the experimenter fixed, and so are no sample of clusters."""
SAMPLES = vocabulary(
    "s sample sample_index sample_idx sample_id seed epoch trial rep repeat replicate attempt trajectory rollout "
    "completion_id candidate_id candidate_index draw"
)
AXES = vocabulary("step steps epoch seed k depth length level budget layer round rank size shots iteration alpha")
"""Numbers that label a row rather than measure it."""
COUNTS = vocabulary(
    "n count total records rows tasks items examples problems episodes questions cases instances samples size"
)
RESPONSES = (
    *("raw", "raw_response", "raw_completion", "raw_output", "response", "completion", "generation", "output"),
    *("model_output", "text", "prediction", "pred", "predicted", "model_answer", "code", "program", "parsed"),
    *("parsed_answer", "extracted", "extracted_answer", "responses", "completions", "outputs", "generations"),
    "y_pred",
)
"""From the rawest to the most processed."""
GOLD = (
    *("expected", "gold", "target", "reference", "ground_truth", "gold_answer", "expected_answer", "expected_output"),
    *("correct_answer", "target_program", "answer", "label", "y_true"),
)
INPUTS = vocabulary("input inputs prompt question messages query instruction problem")
SUCCESS = vocabulary(
    "correct pass passed passes exact success solved match em accuracy acc resolved hit win score reward cov coverage"
)
STATISTICS = vocabulary("mean avg average rate pct percent frac fraction median std sd sum min max count loss")
"""Words that mark a field as a measurement, and so as no label."""
CIRCUMSTANCE = vocabulary(
    "parse parsed valid truncated forced closed safe error timeout cap applied present cached done"
)
"""Flags that say how an attempt went rather than whether it was right."""
ROW_LABELS = "Unnamed: 0"
"""The name that pandas gives to its own index, when it reads it back."""

SETTINGS = {
    "model": ("model_id", "model", "model_name", "base_model", "model_name_or_path", "pretrained"),
    "revision": ("revision", "model_revision"),
    "adapter": ("adapter", "adapter_path", "adapter_dir", "lora", "lora_path", "peft"),
    "data": ("data", "data_file", "data_path", "eval_data", "eval_file", "dataset_path", "dataset"),
    "seed": ("seed",),
    "temperature": ("temperature",),
    "top_p": ("top_p",),
    "top_k": ("top_k",),
    "max_tokens": ("max_new_tokens", "max_tokens", "max_gen_toks"),
    "samples": ("num_samples", "n_samples", "samples_per_task", "k"),
    "backend": ("backend", "engine"),
}


@lru_cache(maxsize=1 << 14)
def is_id(name: str) -> bool:
    return leaf(name).rpartition("_")[2] in ID_WORDS


@lru_cache(maxsize=1 << 14)
def is_outcome(name: str) -> bool:
    """Whether the name ends in a word of success: `is_correct`, `exact_match`, but not `correct_answer`."""
    return leaf(name).rpartition("_")[2] in SUCCESS


@lru_cache(maxsize=1 << 14)
def is_axis(name: str) -> bool:
    """Whether a number of this name labels its record: `depth`, `train_steps`, but not `mean_length`."""
    words = split_words(name)
    return bool(words) and words[-1] in AXES | GROUPS and not STATISTICS.intersection(words)


@lru_cache(maxsize=1 << 14)
def counts_items(name: str) -> bool:
    """Whether a summary's field of this name says how many items there were: `n`, `records`, `n_tasks`."""
    words = split_words(name)
    return 0 < len(words) <= 2 and all(word in COUNTS | {"num"} or f"{word}s" in COUNTS for word in words)
