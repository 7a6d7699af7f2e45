"""Trains an adapter on SmolLM2-135M-Instruct, merges it rightly and wrongly with PEFT, and audits each result.

python benchmarks/weights_smollm.py
"""

import copy
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from audit.weights.hub_kernels import refuse_hub_kernels

refuse_hub_kernels()

import peft  # noqa: E402
import torch  # noqa: E402
import transformers  # noqa: E402

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from weights import grid, tiny  # noqa: E402

AUDIT = Path(sys.executable).with_name("audit")
INSTRUCT, PRETRAINED = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-135M"
STEPS = 8


def train(folder: Path, seed: int) -> Path:
    torch.manual_seed(seed)
    tokenizer = transformers.AutoTokenizer.from_pretrained(INSTRUCT)
    config = peft.LoraConfig(r=8, lora_alpha=16, target_modules="all-linear", use_rslora=True)
    model = peft.get_peft_model(tiny.load(INSTRUCT, torch.float32), config)
    optimiser = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], lr=1e-4)
    for step in range(STEPS):
        tokens = tokenizer(f"{step} plus {step + 3} is (add {step} {step + 3}).", return_tensors="pt").input_ids
        model(tokens, labels=tokens).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    model.save_pretrained(folder)
    return folder


def audit(label: str, *arguments: str | Path) -> None:
    process = subprocess.run([AUDIT, "weights", *arguments, "--format", "json"], capture_output=True, text=True)
    if not process.stdout:
        print(f"{label}: exit {process.returncode}, {process.stderr.strip()}")
        return
    report = json.loads(process.stdout)
    verdicts = dict(Counter(module["verdict"] for module in report["modules"]))
    said = [finding["recomputed"] or finding["message"] for finding in report["findings"]]
    print(f"{label}: exit {process.returncode}, {verdicts}, {said or report['survival']}", flush=True)


def main(folder: Path) -> None:
    adapter, sibling, base = train(folder / "adapter", 0), train(folder / "sibling", 1), tiny.load(INSTRUCT)

    def miss_one(adapted: peft.PeftModel) -> None:
        grid.rescale(0, slice(100, 101))(adapted)

    def edited() -> torch.nn.Module:
        model = tiny.merged(base, adapter)
        model.model.layers[17].mlp.up_proj.weight.data[1234] *= 1.02
        return model

    cases = {
        "correct": lambda: tiny.merged(base, adapter),
        "safe_merge": lambda: tiny.merged(base, adapter, safe=True),
        "merged in fp32": lambda: tiny.merged(copy.deepcopy(base).float(), adapter).half(),
        "not merged": lambda: base,
        "one module missed": lambda: tiny.merged(base, adapter, change=miss_one),
        "one row edited": edited,
        "merged twice": lambda: tiny.merged(base, adapter, adapter),
        "rsLoRA ignored": lambda: tiny.merged(base, adapter, change=grid.rescale(8**-0.5)),
        "scale 1.3": lambda: tiny.merged(base, adapter, change=grid.rescale(1.3)),
        "sibling adapter": lambda: tiny.merged(base, sibling),
        "earlier merge": lambda: tiny.merged(base, sibling, adapter),
        "NF4 base": lambda: tiny.merged(grid.dequantised(base), adapter),
    }
    claim = (folder / "merged", "--base", INSTRUCT, "--adapter", adapter)
    for label, make in cases.items():
        tiny.save(folder / "merged", make())
        audit(label, *claim)
    audit("pretrained as Instruct", PRETRAINED, "--base", INSTRUCT)
    tiny.save(folder / "merged", tiny.merged(tiny.load(PRETRAINED), adapter))
    audit("merged into the pretrained model", *claim)
    audit("the same, with --candidate", *claim, "--candidate", PRETRAINED)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
