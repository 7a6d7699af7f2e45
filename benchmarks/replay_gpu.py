"""Verdicts of replay on responses that a GPU generated, and its time against generating them again.

python benchmarks/replay_gpu.py FOLDER [--shape 1.1b] [--runs bfloat16:greedy nf4:sampled] [--items 120] [--tokens 128]

It builds a random Llama with two rank-32 adapters in FOLDER, and keeps them for the next run. One adapter answers
prompts of 100 to 300 tokens, in one padded batch. Times leave out loading.
"""

import argparse
import json
import os
import random
import sys
import time
from pathlib import Path

from audit.engine.replay import neighbourhood
from audit.readers.experiment import open_run
from audit.replay.session import Request, Session
from audit.weights.hub_kernels import refuse_hub_kernels
from audit.weights.locator import Reach

refuse_hub_kernels()
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import peft  # noqa: E402
import tokenizers  # noqa: E402
import torch  # noqa: E402
import transformers  # noqa: E402
from weights import tiny  # noqa: E402
from weights_speed import SHAPES, SIZES  # noqa: E402

QUANTISED = {
    "nf4": {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4", "bnb_4bit_compute_dtype": "bfloat16"},
    "int8": {"load_in_8bit": True},
}
DECODINGS = {
    "greedy": {"do_sample": False},
    "sampled": {"do_sample": True, "temperature": 0.8, "top_p": 0.95, "top_k": 0},
    "penalised": {"do_sample": False, "repetition_penalty": 1.2},
}
RUNS = [
    *(f"bfloat16:{decoding}" for decoding in DECODINGS),
    *(f"{precision}:greedy" for precision in ("float16", "float32", *QUANTISED)),
]


def build(folder, sizes, device):
    torch.manual_seed(0)
    config = transformers.LlamaConfig(**sizes, num_attention_heads=32)
    with torch.device(device):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    # A trained model's logits have a spread of about 3.
    model.lm_head.weight.data.normal_(std=3 / config.hidden_size**0.5)
    model.generation_config = transformers.GenerationConfig()
    model.save_pretrained(folder / "base")
    vocabulary = {f"w{number}": number for number in range(config.vocab_size)}
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "w0"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(folder / "base")
    for seed, name in enumerate(("one", "two"), 1):
        tiny.save_adapter(folder / "adapters" / name, model, size=0.05, seed=seed, r=32)
    (folder / "audit.toml").write_text("version = 1\n")


def generating(folder, precision, decoding, options):
    """Stores the result, and returns the seconds that generating took."""
    packing = QUANTISED.get(precision)
    dtype = "bfloat16" if packing else precision
    config = packing and transformers.BitsAndBytesConfig(**packing)
    model = transformers.AutoModelForCausalLM.from_pretrained(
        folder / "base", dtype=dtype, device_map=options.device, quantization_config=config
    )
    model = peft.PeftModel.from_pretrained(model, folder / "adapters/one")
    rng, tokens = random.Random(0), range(1, model.config.vocab_size)
    prompts = [rng.choices(tokens, k=rng.randint(100, 300)) for _ in range(options.items)]
    ids = torch.tensor([[0] * (300 - len(prompt)) + prompt for prompt in prompts], device=options.device)
    arguments = {"input_ids": ids, "attention_mask": ids > 0, "pad_token_id": 0, **DECODINGS[decoding]}
    model.generate(**arguments, max_new_tokens=2)  # the first call loads kernels
    start = time.perf_counter()
    written = model.generate(**arguments, max_new_tokens=options.tokens)[:, 300:].tolist()
    seconds = time.perf_counter() - start
    rows = [
        {"id": number, "prompt_token_ids": prompt, "token_ids": new, "response": " ".join(f"w{one}" for one in new)}
        for number, (prompt, new) in enumerate(zip(prompts, written, strict=True))
    ]
    settings = {"dtype": dtype, **DECODINGS[decoding], **(packing or {})}
    (folder / "results").mkdir(exist_ok=True)
    result = {"model": "base", "adapter": "adapters/one", **settings, "double_quant": False, "rows": rows}
    (folder / "results/run.json").write_text(json.dumps(result))
    return seconds


def replaying(folder, device, every_item):
    experiment, run = open_run(str(folder / "results/run.json"))
    session = Session(experiment, neighbourhood(experiment, run, Reach()), Request(device, every_item=every_item))
    trial = session.trial(run)
    for candidate in trial.lineup.candidates:
        session.runner.load(candidate, trial.readings()[0][0])
    start = time.perf_counter()
    found = session.replay(run)
    return found, time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shape", choices=SHAPES, default="1.1b")
    parser.add_argument("--runs", nargs="+", default=RUNS)
    parser.add_argument("--items", type=int, default=120)
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--device", default="cuda:0")
    options = parser.parse_args()
    folder = options.folder.resolve() / f"replay-{options.shape}"
    if not (folder / "audit.toml").exists():
        build(folder, dict(zip(SIZES, SHAPES[options.shape], strict=True)), options.device)
    os.chdir(folder)  # which shortens the adapters' names
    for run in options.runs:
        again = generating(folder, *run.split(":"), options)
        print(f"{run}: generating {again:.2f} s")
        for label, every_item in (("replay", False), ("replay --all", True)):
            found, seconds = replaying(folder, options.device, every_item)
            agreement = ", ".join(f"{name} {one.agreement:.1%}" for name, one in found.standings)
            print(
                f"  {label}: {seconds:.2f} s, {again / seconds:.1f} times as fast; "
                f"{found.ruling.verdict} on {found.items} items; first choice: {agreement or found.ruling.explanation}"
            )


if __name__ == "__main__":
    main()
