"""Makes the files under `runs/`: lm-eval and Inspect on SmolLM2-135M-Instruct, alone and with a small LoRA adapter.

    pip install torch "lm-eval[hf]" peft inspect-ai
    python tests/harnesses/make_runs.py SCRATCH_FOLDER

The tests only read the files. They were made with lm-eval 0.4.13 and inspect-ai 0.3.299.
"""

import json
import os
import random
import shutil
import sys
from pathlib import Path

from audit.weights.hub_kernels import refuse_hub_kernels

refuse_hub_kernels()

import torch  # noqa: E402
from peft import LoraConfig, get_peft_model  # noqa: E402
from transformers import AutoModelForCausalLM, AutoTokenizer  # noqa: E402

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RUNS = Path(__file__).resolve().with_name("runs")
TASKS = {
    "sums": """
task: sums
dataset_path: json
dataset_kwargs: {data_files: {test: sums.jsonl}}
test_split: test
output_type: generate_until
doc_to_text: "Q: {{question}}\\nA:"
doc_to_target: "{{answer}}"
generation_kwargs: {until: ["Q:"], do_sample: false, max_gen_toks: 16}
metric_list: [{metric: exact_match, aggregation: mean, higher_is_better: true, regexes_to_ignore: ['\\.$']}]
filter_list:
  - {name: strict, filter: [{function: regex, regex_pattern: '#### (\\d+)'}, {function: take_first}]}
  - {name: last-number, filter: [{function: regex, regex_pattern: '(\\d+)', group_select: -1}, {function: take_first}]}
metadata: {version: 1}
""",
    "sums_choice": """
task: sums_choice
dataset_path: json
dataset_kwargs: {data_files: {test: sums.jsonl}}
test_split: test
output_type: multiple_choice
doc_to_text: "Q: {{question}}\\nA:"
doc_to_choice: choices
doc_to_target: label
metric_list: [{metric: acc}, {metric: acc_norm}]
metadata: {version: 1}
""",
}


def make_items():
    rng = random.Random(0)
    pairs = rng.sample([(a, b) for a in range(2, 12) for b in range(2, 12)], 60)
    items = []
    for a, b in pairs:
        choices = rng.sample([str(a + b), str(a + b + 1), str(a * b + 2)], 3)
        question, answer = f"What is {a} + {b}?", str(a + b)
        items.append({"question": question, "answer": answer, "choices": choices, "label": choices.index(answer)})
    return items[:12], items[12:]


def train(items):
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    base = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    model = get_peft_model(base, LoraConfig(r=4, target_modules=["q_proj", "v_proj"]))
    optimiser = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], lr=4e-3)
    for step in range(24):
        texts = [f"Q: {item['question']}\nA: #### {item['answer']}\n" for item in items[step % 12 :: 12]]
        batch = tokenizer(texts, return_tensors="pt", padding=True)
        model(**batch, labels=batch.input_ids.masked_fill(batch.attention_mask == 0, -100)).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    model.save_pretrained("adapter")
    # Inspect's `hf` provider takes no adapter.
    model.merge_and_unload().save_pretrained("merged")
    tokenizer.save_pretrained("merged")


def run_lm_eval():
    from lm_eval.__main__ import cli_evaluate

    Path("tasks").mkdir(exist_ok=True)
    for name, text in TASKS.items():
        Path("tasks", f"{name}.yaml").write_text(text)
    for arm, adapter in (("base", ""), ("tuned", ",peft=adapter")):
        options = (
            f"--model_args pretrained={MODEL},dtype=float32{adapter} --tasks sums,sums_choice --include_path tasks"
        )
        sys.argv = f"lm_eval {options} --device cpu --batch_size 12 --log_samples --output_path out/{arm}".split()
        cli_evaluate()
        shutil.copytree(next(Path("out", arm).iterdir()), RUNS / "lm_eval" / arm)
    for path in RUNS.glob("lm_eval/*/results_*.json"):  # what describes the machine is no part of the fixture
        results = json.loads(path.read_text().replace(f"{Path.cwd()}/", "")) | {"pretty_env_info": ""}
        path.write_text(json.dumps(results, indent=1))


def run_inspect(items):
    from inspect_ai import Epochs, Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.scorer import includes, match

    samples = [Sample(f"Q: {item['question']}\nA:", target=item["answer"], id=n) for n, item in enumerate(items[:6], 1)]
    arms = ("base", f"hf/{MODEL}", {}, "eval"), ("tuned", "hf/local", {"model_path": "merged"}, "json")
    for arm, model, arguments, log_format in arms:
        epochs = Epochs(3, ["mean", "max", "pass_at_2"])
        task = Task(samples, scorer=[match(numeric=True), includes()], epochs=epochs, name="sums")
        options = {"max_tokens": 14, "temperature": 0.8, "seed": 0, "display": "none", "log_format": log_format}
        (log,) = eval(task, model, model_args={"device": "cpu", "dtype": "float32", **arguments}, **options)
        (RUNS / "inspect").mkdir(exist_ok=True)
        shutil.copy(log.location, RUNS / "inspect" / f"{arm}.{log_format}")


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    shutil.rmtree(RUNS, ignore_errors=True)
    evaluated, trained_on = make_items()
    Path("sums.jsonl").write_text("".join(json.dumps(item) + "\n" for item in evaluated))
    train(trained_on)
    run_lm_eval()
    run_inspect(evaluated)
