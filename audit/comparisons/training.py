"""Which files are training data, which arm was trained on each, and which items each run was evaluated on."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from audit.comparisons.arm import without_trials
from audit.comparisons.declared import Design
from audit.comparisons.identity import Identity, sounds_like_base
from audit.comparisons.overlap import Examples, Overlap, overlap
from audit.errors import UnreadableError
from audit.evidence import names
from audit.evidence.experiment import Experiment
from audit.evidence.paths import named_steps
from audit.evidence.run import Run, file_stem

_TRAINING = names.vocabulary("train training sft finetune finetuning")
_EVALUATION = names.vocabulary("eval evaluation test val valid validation dev heldout holdout")
_ABOUT_TRAINING = names.vocabulary("log logs loss losses metrics summary history results predictions curve")
_SEEN_ON_PURPOSE = names.vocabulary("iid indist seen retention")
_TRAINED_ON = ("train_data", "train_file", "train_path", "training_data", "training_file", "train_dataset", "train")


@dataclass(frozen=True, eq=False)
class Exposure:
    """An arm, or a training file that no arm could be tied to, and how much of an evaluation it has seen."""

    name: str
    training: Path
    overlap: Overlap


@dataclass(frozen=True, eq=False)
class Evaluation:
    """One set of items, and the runs on it."""

    examples: Examples
    rows: list[int]
    in_distribution: bool
    """Whether it is named as being like the training data, so that shared answers are no surprise."""
    runs: dict[str, Run] = field(default_factory=dict)


def is_training_data(relative_path: str) -> bool:
    """By its name, or else by its folder's. In `sft_eval.json` and `results/sft.jsonl` the word names an arm."""
    path = Path(relative_path)
    own, folders = set(names.split_words(file_stem(path))), set(names.split_words(str(path.parent)))
    if own & (_EVALUATION | _ABOUT_TRAINING) or folders & {"eval", "evals", "results", "reports", "analysis"}:
        return False
    return bool(own & {"train", "training"} or ((own | folders) & _TRAINING and folders & {"data", "datasets"}))


def exposures(
    experiment: Experiment, design: Design, runs: Mapping[Run, str]
) -> Iterator[tuple[Evaluation, list[Exposure]]]:
    declared = [path for condition in design.conditions.values() for path in condition.train]
    named = [file.path for file in experiment.files if is_training_data(experiment.relative(file.path))]
    paths = without_trials(list(dict.fromkeys([*declared, *named])), experiment.relative)
    examples = cache(partial(_examples, experiment))
    training = [path for path in paths if examples(path)]
    recorded = any(run.setting(*_TRAINED_ON) for run in runs)
    for evaluation in _evaluations(experiment, runs, set(paths)) if training or recorded else ():
        arms: dict[Path, str] = {}
        for name, run in evaluation.runs.items():
            condition = design.condition_of(run)
            for path in _trained_on(run, name, experiment, design, training):
                arms.setdefault(path, condition.name if condition else _weights_name(run) or name)
        yield (
            evaluation,
            [
                Exposure(name, path, overlap(evaluation.examples, evaluation.rows, taught))
                for path, name in (arms or {path: experiment.relative(path) for path in training}).items()
                if (taught := examples(path))
            ],
        )


def _examples(experiment: Experiment, path: Path | None) -> Examples | None:
    try:
        tables = experiment.read(path).item_tables if path and path.is_file() else []
    except UnreadableError:  # reported as unreadable evidence
        return None
    largest = max(tables, key=lambda rows: rows.table.size, default=None)
    found = Examples(largest) if largest else None
    return found if found and (found.input or found.contents or found.gold) else None


def _evaluations(experiment: Experiment, runs: Mapping[Run, str], training: set[Path]) -> list[Evaluation]:
    """The items of each run, from its own rows or its data file; then the evaluation data that no run names."""
    found: dict[object, Evaluation] = {}
    used = set(training)
    for run, name in runs.items():
        if not run.outcomes or _is_data(experiment, run.path, training):
            continue
        setting = run.setting("data")
        data = experiment.resolve(setting.value, run.path) if setting and isinstance(setting.value, str) else None
        own, stored = Examples(run.source), _examples(experiment, data) if data not in training else None
        if stored and not own.input and (stored.input or not own.gold):
            examples, rows = stored, _held_out_rows(stored)
        elif own.input or own.gold:
            examples, rows = own, sorted(set(_one_row_an_item(run)).intersection(_held_out_rows(own)))
        else:
            continue
        used.update(filter(None, [data]))
        texts = examples.texts([*examples.rows.roles.key, *filter(None, [examples.gold])])
        items = tuple(texts[row] for row in rows)
        seen = _is_in_distribution(f"{file_stem(data) if data else ''} {name}")
        found.setdefault(items, Evaluation(examples, rows, seen)).runs[name] = run
    for file in experiment.files:
        words = set(names.split_words(experiment.relative(file.path)))
        unused = file.path not in used and words & _EVALUATION and words & {"data", "datasets"}
        if unused and (held_out := _examples(experiment, file.path)):
            rows = _held_out_rows(held_out)
            found[file.path] = Evaluation(held_out, rows, _is_in_distribution(file.path.name))
    return [evaluation for evaluation in found.values() if evaluation.rows]


def _is_data(experiment: Experiment, path: Path, training: set[Path]) -> bool:
    """Training data, and what it was drawn from, may hold verdicts too."""
    words = names.split_words(experiment.relative(path))
    return path in training or bool({"mining", "pool", "train"}.intersection(words[:-1]) and "eval" not in words)


def _held_out_rows(examples: Examples) -> list[int]:
    """A file may hold its training split too."""
    table = examples.rows.table
    split = table.find("split")
    if split is None or split.kind != "text":
        return list(range(table.size))
    return [row for row, level in enumerate(split.values) if not str(level).lower().startswith("train")]


def _one_row_an_item(run: Run) -> list[int]:
    rows = run.rows.tolist()
    codes = run.table.grouped(run.roles.key).codes[run.rows].tolist() if run.roles.key else rows
    return sorted(dict(zip(reversed(codes), reversed(rows), strict=True)).values())


def _is_in_distribution(name: str) -> bool:
    return not _SEEN_ON_PURPOSE.isdisjoint(names.split_words(name))


def _weights_name(run: Run) -> str:
    identity = Identity.of(run.settings)
    steps = [step for step in named_steps(identity.own) if step not in ("adapter", "final", "merged")]
    return steps[-1] if identity.trained and steps else ""


def _trained_on(run: Run, name: str, experiment: Experiment, design: Design, training: list[Path]) -> list[Path]:
    """As declared, as recorded, or the file whose distinguishing words are all in the arm's name."""
    if (condition := design.condition_of(run)) and condition.train:
        return list(condition.train)
    recorded = run.setting(*_TRAINED_ON)
    if recorded and isinstance(recorded.value, str) and (path := experiment.resolve(recorded.value, run.path)):
        return [path]
    if not training or (sounds_like_base(name) and not Identity.of(run.settings).trained):
        return []
    words = {path: set(names.split_words(experiment.relative(path))) for path in training}
    common = set.intersection(*words.values()) | _TRAINING
    arm = set(names.split_words(_weights_name(run) or name))
    fitting = {path: len(own - common) for path, own in words.items() if set() < own - common <= arm}
    return [path for path, fit in fitting.items() if fit == max(fitting.values())]
