"""Repeats HELM's exact and prefix matches, after `helm/benchmark/metrics/evaluate_reference_metrics.py`."""

from collections.abc import Callable

from audit.evidence.experiment import Experiment
from audit.evidence.stored import Rows
from audit.scoring.extraction import answer_words
from audit.scoring.likelihoods import Verdicts
from audit.scoring.matching import harness_scorer, harness_scores
from audit.scoring.scorer import Scores


def _quasi(text: str) -> str:
    return " ".join(answer_words(text))


_METRICS: dict[str, Callable[[str, str], bool]] = {
    "exact_match": lambda answer, gold: answer.strip() == gold.strip(),
    "quasi_exact_match": lambda answer, gold: _quasi(answer) == _quasi(gold),
    "prefix_exact_match": lambda answer, gold: answer.strip().startswith(gold.strip()),
    "quasi_prefix_exact_match": lambda answer, gold: _quasi(answer).startswith(_quasi(gold)),
}


def _readings(rows: Rows, _: Experiment) -> list[Scores]:
    columns = rows.table.columns
    if not (rows.roles.response and rows.roles.gold):
        return []
    responses, golds = columns["response"].values, columns["targets"].values
    mappings = columns["output_mapping"].values if "output_mapping" in columns else [None] * len(responses)
    # A letter stands for its choice's text, and anything else that the model wrote for nothing.
    answers = [
        dict(mapping).get(text.strip(), "") if mapping and text is not None else text
        for text, mapping in zip(responses, mappings, strict=True)
    ]
    fields: dict[str, Verdicts] = {
        name: [
            None if answer is None or not own else any(answer.strip() and matches(answer, gold) for gold in own)
            for answer, own in zip(answers, golds, strict=True)
        ]
        for name, matches in _METRICS.items()
    }
    return [harness_scores(rows, "response", fields, responses)]


HELM = harness_scorer("helm", _readings)
