"""The heuristic word lists of the linker, as stems."""

from audit.vocabulary.tokenization import build_stem_set

GENERIC_TOKENS = build_stem_set(
    "aggregate analysis artifacts data detail details eval evaluation final json log logs main mean metric metrics "
    "output overall rate record report result row run score stats summary table total value"
)
"""Tokens of names that do not identify a source."""
REPORTING_TOKENS = build_stem_set(
    "reach reaches score achieve get gets got obtain solve give gave gives model adapter arm pass result stood stands "
    "came comes hit yield rise rose rises fell fall drop improve increase decrease raise lift stay remain only also "
    "still just about around both all but versus against over retain keep kept maintain split set method summary tl dr "
    "finding conclusion readout overview headline key outcome discussion experiment abstract goes went"
)
"""Tokens of write-ups that report a number without identifying its source."""
HEDGE_TOKENS = build_stem_set(
    "would should will must might could if unless expect predict require aim hope assume suppose threshold bar least "
    "preregister registered paper predecessor original historical known chance quotation related prior previous "
    "earlier published literature future plan goal hypothesis criteria criterion requirement cumulative running "
    "excluding subset"
)
"""Tokens that mark a goal, a rule, another study's result or another aggregate."""
BASELINE_TOKENS = build_stem_set(
    "base frozen control before initial original vanilla untrained reference zero none pre"
)
SETTING_TOKENS = build_stem_set("config configuration args params hyperparameters settings threshold thresholds")
DIFFERENCE_TOKENS = build_stem_set("delta gain gap change lift improvement minus drop ratio shift speedup")
AGGREGATE_TOKENS = build_stem_set(
    "mean average avg all total overall pooled macro micro aggregate combined median min max best worst sum std range"
)
TRIAL_RUN_TOKENS = build_stem_set("smoke pilot debug checkpoint partial old backup tmp dry mock archive")
ERROR_BAR_TOKENS = build_stem_set("ci sem se stderr error confidence interval std sd deviation range")
INTERVAL_TOKENS = build_stem_set("ci wilson bootstrap")
RATE_TOKENS = build_stem_set("rate accuracy coverage score")
ROLE_TOKENS = {
    "low": build_stem_set("low lcb min"),
    "high": build_stem_set("high ucb max"),
    "spread": build_stem_set("std sem stderr se halfwidth ci"),
    "p": build_stem_set("p"),
}
"""For each role of a printed number, the tokens of the metrics that can fill it."""
STATISTIC_TOKENS = build_stem_set("std sem stderr se variance min max median low high ci wilson lcb ucb")
"""Tokens that make a metric something other than a plain value."""


def _build_classes(*classes: str) -> dict[str, int]:
    return {stem: index for index, words in enumerate(classes) for stem in build_stem_set(words)}


EXCLUSIVE_CLASSES = {
    "split": _build_classes("train", "val dev", "test"),
    "metric": _build_classes(
        "accuracy correct exact em success",
        "error wer cer",
        "loss nll",
        "perplexity ppl",
        "precision",
        "recall",
        "auc auroc roc",
        "bleu",
        "rouge",
        "ndcg",
        "mrr",
        "mae",
        "rmse mse",
        "latency",
    ),
    "statistic": _build_classes("median", "std variance", "min", "max"),
}
"""For each aspect, the class of each stem. A claim and its source conflict if they name different classes."""
