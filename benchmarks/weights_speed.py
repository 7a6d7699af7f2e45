"""Whole-process time and memory of `audit weights`, against loading both models and merging again with PEFT.

python benchmarks/weights_speed.py FOLDER [--shape 1.1b] [--layers N] [--dtype bfloat16] [--rank 32]
    [--devices cpu cuda] [--runs 3] [--no-peer]

It builds a random Llama of TinyLlama's shape or of Llama 3 8B's, and an adapter on every linear layer, in FOLDER, which
takes 4.5 GB or 33 GB, and keeps them for the next run. They are built and merged on the last of the devices.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

AUDIT = Path(sys.executable).with_name("audit")
SIZES = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_key_value_heads", "vocab_size")
SHAPES = {"1.1b": (2048, 5632, 22, 4, 32000), "8b": (4096, 14336, 32, 8, 128256)}

BUILD = """
from audit.weights.hub_kernels import refuse_hub_kernels; refuse_hub_kernels()
import json, sys, peft, torch, transformers
sizes, dtype, rank, device = json.loads(sys.argv[1])
torch.manual_seed(0)
config = transformers.LlamaConfig(**sizes, num_attention_heads=32)
with torch.device(device):
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=getattr(torch, dtype))
model.save_pretrained("base")
model = peft.get_peft_model(model, peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear"))
for name, parameter in model.named_parameters():
    if "lora_B" in name:
        torch.nn.init.normal_(parameter, std=1e-3)
model.save_pretrained("adapter")
model.merge_and_unload().save_pretrained("merged")
"""
PEER = """
from audit.weights.hub_kernels import refuse_hub_kernels; refuse_hub_kernels()
import sys, peft, torch, transformers
load = transformers.AutoModelForCausalLM.from_pretrained
base, merged = (load(name, device_map=sys.argv[1]) for name in ("base", "merged"))
again = peft.PeftModel.from_pretrained(base, "adapter").merge_and_unload().state_dict()
assert all(torch.equal(again[key], tensor) for key, tensor in merged.state_dict().items())
"""


def measured(command: list[str | Path], folder: Path) -> tuple[float, float]:
    """Seconds, and the peak resident memory in MB."""
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shape", choices=SHAPES, default="1.1b")
    parser.add_argument("--layers", type=int)
    parser.add_argument("--dtype", default="bfloat16")
    parser.add_argument("--rank", type=int, default=32)
    parser.add_argument("--devices", nargs="+", default=["cpu"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    sizes = dict(zip(SIZES, SHAPES[options.shape], strict=True))
    layers = sizes["num_hidden_layers"] = options.layers or sizes["num_hidden_layers"]
    folder = options.folder / f"{options.shape}-{layers}-layers-{options.dtype}-rank-{options.rank}"
    last = options.devices[-1]
    if not (folder / "merged").exists():
        folder.mkdir(parents=True, exist_ok=True)
        measured([sys.executable, "-c", BUILD, json.dumps([sizes, options.dtype, options.rank, last])], folder)
    full = [AUDIT, "weights", "merged", "--base", "base", "--adapter", "adapter"]
    commands = {f"audit weights --device {device}": [*full, "--device", device] for device in options.devices}
    commands["audit weights --quick"] = [*full, "--quick"]
    commands |= {} if options.no_peer else {"PEFT": [sys.executable, "-c", PEER, last]}
    measured(full, folder)  # every contender then finds the files in the page cache
    rounds = [{name: measured(command, folder) for name, command in commands.items()} for _ in range(options.runs)]
    seconds = {name: statistics.median(times[name][0] for times in rounds) for name in commands}
    for name in commands:
        ratio = f", {seconds['PEFT'] / seconds[name]:.1f} times PEFT's speed" if "PEFT" in seconds else ""
        print(f"{name}: {seconds[name]:.2f} s, {max(times[name][1] for times in rounds):.0f} MB{ratio}")
    print(f"median of {options.runs}; {len(os.sched_getaffinity(0))} cores; load {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
