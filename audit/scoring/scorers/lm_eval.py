"""Repeats what lm-evaluation-harness did, from the task's stored `filter_list` and `metric_list`."""

import string
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

from audit.evidence.column import level_text
from audit.evidence.experiment import Experiment
from audit.evidence.stored import Rows
from audit.readers.literals import python_literal
from audit.scoring.extraction import without_punctuation
from audit.scoring.likelihoods import Verdicts, closest, gold_positions, in_bytes, lengths_of, picks, verdicts_on
from audit.scoring.matching import harness_scorer, harness_scores
from audit.scoring.patterns import Pattern
from audit.scoring.scorer import NotScorableError, Scores

Config = Mapping[str, Any]
Step = Callable[[Any], Any]
"""A filter, from an item's responses to what is left of them."""

_NO_DIGITS = str.maketrans("", "", string.digits)
_LENGTHS: dict[str, Callable[[str], int]] = {"acc_norm": len, "acc_bytes": in_bytes}
_FEW_ROWS = 5


def _readings(rows: Rows, _: Experiment) -> list[Scores]:
    config = rows.origin.rules if rows.origin else {}
    if config.get("process_results") or not config.get("metric_list"):
        raise NotScorableError("the task is scored by Python code of its own, which is never executed here")
    if "extracted" in rows.table.columns and rows.roles.gold:
        return [_generated(rows, config)]
    if "loglikelihoods" in rows.table.columns and rows.roles.gold:
        return [_by_likelihood(rows, config)]
    return []


def _by_likelihood(rows: Rows, config: Config) -> Scores:
    table = rows.table
    likelihoods, choices, golds = (table.column(name).values for name in ("loglikelihoods", "choices", "target"))
    if config.get("output_type") == "loglikelihood":
        greedy = table.column("is_greedy").values
        return harness_scores(rows, "loglikelihoods", {"acc": greedy}, ["not the greedy text"] * table.size)
    if len(choices[0]) > 1 and len(set(choices[0])) == 1:
        raise NotScorableError("the task varies the context and not the continuation, and the right one is not stored")
    if any(entry.get("metric") == "acc_mutual_info" for entry in config["metric_list"]):
        likelihoods = [row[: len(row) // 2] for row in likelihoods]  # the other half were scored without context
    delimiter, plain = config.get("target_delimiter", " "), picks(likelihoods)
    positions = cache(lambda text_first: gold_positions(golds, choices, text_first=text_first))

    def ways(metric: str) -> Iterator[Verdicts]:
        # The delimiter is no part of a choice's length, and with a chat template there is none.
        for less in (len(delimiter), 0) if metric in _LENGTHS else (0,):
            chosen = picks(likelihoods, lengths_of(choices, _LENGTHS[metric], less)) if metric in _LENGTHS else plain
            yield from (verdicts_on(chosen, positions(text_first)) for text_first in (False, True))

    known = [metric for metric in rows.roles.outcomes if metric == "acc" or metric in _LENGTHS]
    answers = [None if pick is None else row[pick] for pick, row in zip(plain, choices, strict=True)]
    return harness_scores(rows, "loglikelihoods", {m: closest(table.column(m), ways(m)) for m in known}, answers)


def _generated(rows: Rows, config: Config) -> Scores:
    options = next((entry for entry in config["metric_list"] if entry.get("metric") == "exact_match"), None)
    if options is None or "exact_match" not in rows.roles.outcomes:
        raise NotScorableError("of the metrics for generated text, only exact_match is known")
    golds = list(map(level_text, rows.table.column("target").values))
    if choices := config.get("doc_to_choice"):
        if not isinstance(choices, list):
            raise NotScorableError("its targets are positions in a list of choices that is not stored")
        by_position = {str(position): str(choice) for position, choice in enumerate(choices)}
        golds = [by_position.get(gold, gold) for gold in golds]
    (answers, caveats), normalise = _extracted(rows, config), cache(_normaliser(options))

    def judged(accepted: Callable[[str], list[str]]) -> Verdicts:
        pairs = zip(answers, golds, strict=True)
        return [
            normalise(text) in map(normalise, accepted(gold)) if isinstance(text, str) else None for text, gold in pairs
        ]

    # A list of targets is stored as its `str`, which a single target could be too.
    verdicts = closest(rows.table.column("exact_match"), map(judged, (lambda gold: [gold], _listed)))
    return harness_scores(rows, "response", {"exact_match": verdicts}, answers, caveats)


def _listed(gold: str) -> list[str]:
    found = python_literal(gold)
    return list(map(str, found)) if isinstance(found, list) else [gold]


def _normaliser(options: Config) -> Callable[[str], str]:
    removals = [Pattern(text).remover() for text in options.get("regexes_to_ignore") or ()]

    def normalise(text: str) -> str:
        for remove in removals:
            text = remove(text)
        text = text.lower() if options.get("ignore_case") else text
        text = without_punctuation(text) if options.get("ignore_punctuation") else text
        return text.translate(_NO_DIGITS) if options.get("ignore_numbers") else text

    return normalise


def _extracted(rows: Rows, config: Config) -> tuple[list[Any], list[str]]:
    """Each row's answer by its filter. Where a filter cannot be repeated, the stored answers stand in."""
    table, caveats = rows.table, []
    responses, answers = table.column("response").values, list(table.column("extracted").values)
    for chain in config.get("filter_list") or [{"name": "none", "filter": [{"function": "take_first"}]}]:
        own, steps = table.rows((("filter", chain["name"]),)).tolist(), list(map(_step, chain["filter"]))
        ours = {row: _filtered(responses[row], steps) for row in own} if all(steps) else {}
        # Releases differ in how much space `remove_whitespace` removes.
        trims = any(step.get("function") == "remove_whitespace" for step in chain["filter"] if all(steps))
        changed = {
            row: text for row, text in ours.items() if text != (str(answers[row]).strip() if trims else answers[row])
        }
        if not all(steps) or len(changed) > max(_FEW_ROWS, len(own) // 2):
            caveats.append(f"the filter {chain['name']} could not be repeated, so its stored answers were scored")
            continue
        for row, text in changed.items():
            answers[row] = text
    return answers, caveats


def _filtered(response: Any, steps: list[Any]) -> Any:
    found = [text or "" for text in (response if isinstance(response, list) else [response])]
    for step in steps:
        found = step(found)
    return found


def _step(options: Any) -> Step | None:
    """After `lm_eval/filters`. None for a filter that needs the task's code or its documents."""
    function = options.get("function") if isinstance(options, dict) else None
    if function == "regex":
        return _regex_step(options)
    steps: dict[Any, Step] = {
        "take_first": lambda texts: texts[0] if texts else None,
        "take_first_k": lambda texts: texts[: options["k"]],
        "majority_vote": lambda texts: [Counter(texts).most_common(1)[0][0]],
        "remove_whitespace": lambda texts: [text.strip() for text in texts],
        "lowercase": lambda texts: [text.lower() for text in texts],
        "uppercase": lambda texts: [text.upper() for text in texts],
        "map": lambda texts: [(options.get("mapping_dict") or {}).get(t, options.get("default_value")) for t in texts],
    }
    return steps.get(function)


def _regex_step(options: Config) -> Step:
    pattern = Pattern(options.get("regex_pattern", r"#### (\-?[0-9\.\,]+)"))
    position, fallback = options.get("group_select", 0), options.get("fallback", "[invalid]")

    def extract(text: str) -> Any:
        found = pattern.matches(text)
        if not -len(found) <= position < len(found):
            return fallback
        groups = found[position]
        return (groups[0] if len(groups) == 1 else next(filter(None, groups), fallback)).strip()

    return lambda texts: list(map(extract, texts))


LM_EVAL = harness_scorer("lm-eval", _readings)
