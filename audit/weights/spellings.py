"""What scripts call the settings that say which weights ran."""

from audit.evidence import names

PARENT = ("base_model", "base_model_path", "base_path", "base_model_name_or_path", "base")
MERGED = ("merged", "merged_model", "merged_path", "merged_dir", "merged_model_path", "merged_checkpoint")
CHECKPOINT = ("checkpoint", "checkpoint_path", "checkpoint_dir", "ckpt")
OVERRIDE = ("model_override", "local_model")
"""What was loaded in place of the stock model."""
MODEL_PATH = ("model_path", "model_dir")
NOTHING = names.vocabulary("none null false base no") | {""}
"""Values that say that there were no such weights."""
