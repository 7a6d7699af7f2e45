"""Makes the small experiment on which replay's thresholds are set, apart from the study that measures them.

Usage: python benchmarks/replay_calibration.py FOLDER, then python benchmarks/replay_trials.py FOLDER
"""

import json
import random
import sys
from pathlib import Path

from audit.weights.hub_kernels import refuse_hub_kernels

refuse_hub_kernels()

import peft  # noqa: E402
import torch  # noqa: E402
import transformers  # noqa: E402

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
THINGS = ["cat", "river", "train", "apple", "piano", "storm", "garden", "clock", "bridge", "candle", "horse", "letter"]
PLACES = ["Paris", "Peru", "school", "winter", "space", "town", "Egypt", "spring"]
ITEMS, STEPS = 24, 16
SAMPLING = {"do_sample": True, "temperature": 0.8, "top_p": 0.9, "top_k": 0}


def question(rng):
    return f"Q: Describe a {rng.choice(THINGS)} in {rng.choice(PLACES)}.\nA:"


def train(model, tokenizer, seed):
    """Siblings learn one style of answer from different draws."""
    rng = random.Random(seed)
    optimiser = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], lr=1e-3)
    for _ in range(STEPS):
        texts = [
            f"{question(rng)} Well, it is {rng.choice(['old', 'quiet', 'bright'])}, like a {rng.choice(THINGS)}."
            for _ in range(4)
        ]
        batch = tokenizer(texts, padding=True, return_tensors="pt")
        model(**batch, labels=batch.input_ids.masked_fill(batch.attention_mask == 0, -100)).loss.backward()
        optimiser.step()
        optimiser.zero_grad()


def store(path, model, tokenizer, adapter, decoding):
    rng = random.Random(0)
    prompts = [question(rng) for _ in range(ITEMS)]
    batch = tokenizer(prompts, padding=True, return_tensors="pt")
    written = model.generate(**batch, max_new_tokens=16, **decoding)[:, batch.input_ids.shape[1] :].tolist()
    rows = [
        {"id": number, "prompt": prompt, "response": tokenizer.decode(ids, skip_special_tokens=True), "token_ids": ids}
        for number, (prompt, ids) in enumerate(zip(prompts, written, strict=True))
    ]
    path.write_text(json.dumps({"model": BASE, "adapter": adapter, **decoding, "rows": rows}))


def main(folder):
    torch.set_num_threads(1)
    folder.mkdir(parents=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(BASE, padding_side="left")
    for seed, name in enumerate([None, "first", "second"]):
        torch.manual_seed(seed)
        model = transformers.AutoModelForCausalLM.from_pretrained(BASE, dtype=torch.bfloat16)
        model.lm_head.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())
        if name:
            model = peft.get_peft_model(model, peft.LoraConfig(r=8, lora_alpha=16, target_modules="all-linear"))
            train(model, tokenizer, seed)
            model.eval().save_pretrained(folder / name)
        store(folder / f"{name or 'base'}_greedy.json", model, tokenizer, name, {"do_sample": False})
        store(folder / f"{name or 'base'}_sampled.json", model, tokenizer, name, SAMPLING)
    store(folder / "second_merged.json", model.merge_and_unload(), tokenizer, name, {"do_sample": False})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
