"""Stems that indicate what a file holds, when they occur in its path."""

from audit.vocabulary.tokenization import build_stem_set

RESULT_FILE_TOKENS = build_stem_set(
    "result metric score prediction preds summary eval evals evaluation generation output run report benchmark "
    "leaderboard response"
)
AUXILIARY_FILE_TOKENS = build_stem_set(
    "config configuration settings args params hparams schema lock tokenizer vocab log history trainer train loss cache"
)
"""Configuration and training logs."""
DATA_FILE_TOKENS = build_stem_set("data dataset corpus fixture assets")
