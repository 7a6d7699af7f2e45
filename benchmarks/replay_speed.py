"""Replay of adapter or base against generating the result again, in CPU seconds on one thread, and replay's memory.

Usage: python benchmarks/replay_speed.py [RESULT], for a greedy result of the bridge study
The model must be in the Hub cache, where `audit replay RESULT --fetch` puts it.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from audit.engine.replay import neighbourhood
from audit.readers.experiment import open_run
from audit.replay.session import Request, Session
from audit.weights.locator import Reach

STUDY = Path(__file__).parents[1] / "fixtures/bridge/experiment"
IMPORTS = "from audit.weights.hub_kernels import refuse_hub_kernels as r; r(); import audit.replay.runner"


def process(*command):
    """CPU seconds and peak resident megabytes."""
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def replaying(path):
    """Seconds without loading, and the model's megabytes."""
    experiment, run = open_run(str(path))
    session = Session(experiment, neighbourhood(experiment, run, Reach()), Request("cpu"))
    trial = session.trial(run)
    declared = trial.lineup.candidates[0]
    session.runner.load(declared, trial.readings()[0][0])
    start = time.process_time()
    found = session.replay(run)
    seconds = time.process_time() - start
    print(f"replay: {found.ruling.verdict} on {found.items} of {found.responses} items in {seconds:.2f} s")
    return seconds, sum(source.size for source in {tensor.source for tensor in declared.model.tensors.values()}) / 1e6


def generating(result, adapter):
    import peft
    import transformers

    name, size = result["model_id"], result["batch_size"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=result["dtype"])
    # Without this, torch on a CPU copies the output matrix for each row, which would flatter replay.
    model.lm_head.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())
    model = peft.PeftModel.from_pretrained(model, adapter, autocast_adapter_dtype=False)
    prompts = [row["prompt"] for row in result["rows"]]
    start = time.process_time()
    for first in range(0, len(prompts), size):
        batch = tokenizer(prompts[first : first + size], add_special_tokens=False, padding=True, return_tensors="pt")
        model.generate(**batch, do_sample=False, max_new_tokens=result["max_new_tokens"])
    return time.process_time() - start


def main(source):
    os.environ["OMP_NUM_THREADS"] = "1"
    result = json.loads(source.read_text())
    with tempfile.TemporaryDirectory() as folder:
        path = Path(shutil.copy(source, folder))
        adapter = shutil.copytree(STUDY / result["adapter"], Path(folder, result["adapter"]))
        whole, peak = process(Path(sys.executable).with_name("audit"), "replay", path, "--device", "cpu")
        _, libraries = process(sys.executable, "-c", IMPORTS)
        seconds, model = replaying(path)
        again = generating(result, adapter)
    print(f"generating again: {again:.1f} s, {again / seconds:.1f} times as long")
    print(f"audit replay, whole process: {whole:.1f} s, {peak:.0f} MB, of which the imports take {libraries:.0f} MB")
    print(f"beyond the imports: {(peak - libraries) / model:.2f} times the model's {model:.0f} MB")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else STUDY / "reports/eval/seed_frontier.json")
