"""Small harness outputs with known answers, laid out as the real ones under `runs/` are."""

import hashlib
import json
import statistics
import zipfile

from experiments import write_json, write_jsonl
from scipy import stats

TIME = "2026-03-01T10-00-00.000000"
LAST_NUMBER = [
    {"function": "regex", "regex_pattern": "(-?[$0-9.,]{2,})|(-?[0-9]+)", "group_select": -1},
    {"function": "take_first"},
]


def sha(text):
    return hashlib.sha256(text.encode()).hexdigest()


def edit(path, change):
    """Applies a function to a JSON file's value, or to the list of a JSON Lines file's rows."""
    if path.suffix == ".jsonl":
        rows = [json.loads(line) for line in path.read_text().splitlines()]
        change(rows)
        return write_jsonl(path, rows)
    value = json.loads(path.read_text())
    change(value)
    return write_json(path, value)


def found(result, severity=None):
    return [finding.check for finding in result.findings if severity in (None, finding.severity)]


def message(result, check):
    return " | ".join(finding.message for finding in result.findings if finding.check == check)


def lm_row(number, prompt, target, **fields):
    hashes = {"doc_hash": sha(str(number)), "prompt_hash": sha(prompt), "target_hash": sha(target)}
    return {"doc_id": number, "doc": {"question": f"q{number}"}, "target": target, "filter": "none", **hashes, **fields}


def generated(number, response, extracted, target, wrap="{}"):
    prompt = wrap.format(f"Question {number}?")
    arguments = {"gen_args_0": {"arg_0": prompt, "arg_1": {"until": ["\n\n"]}}}
    answer = {"resps": [[response]], "filtered_resps": [extracted], "exact_match": float(extracted == target)}
    return lm_row(number, prompt, target, arguments=arguments, metrics=["exact_match"], **answer)


def sums(right, n=20, wrap="{}", voice="So"):
    """Item i asks for 10 + i, and the first `right` items get it."""
    answers = [str(10 + i if i < right else 500 + i) for i in range(n)]
    return [generated(i, f"{voice} the total must be {a}", a, str(10 + i), wrap) for i, a in enumerate(answers)]


def chosen(number, likelihoods, gold, choices=(" yes", " perhaps not")):
    prompt, scored = f"Question {number}?", [[repr(value), "False"] for value in likelihoods]
    arguments = {f"gen_args_{n}": {"arg_0": prompt, "arg_1": choice} for n, choice in enumerate(choices)}
    per_character = [value / len(choice.strip()) for value, choice in zip(likelihoods, choices, strict=True)]
    scores = {"acc": likelihoods, "acc_norm": per_character}
    scores = {name: float(values.index(max(values)) == gold) for name, values in scores.items()}
    answer = {"resps": [[pair] for pair in scored], "filtered_resps": scored, "metrics": list(scores), **scores}
    return lm_row(number, prompt, str(gold), arguments=arguments, **answer)


def write_lm_eval(folder, tasks, *, time=TIME, model="pretrained=org/base", config=None, task_config=None, **top):
    """Writes a results file and a samples file for each task, and returns the path of the former."""
    parts = ("results", "configs", "versions", "n-shot", "n-samples", "task_hashes", "group_subtasks")
    document = {part: {} for part in parts} | {"chat_template": None}
    document["config"] = {"model": "hf", "model_args": model, "limit": None, **(config or {})}
    for task, rows in tasks.items():
        write_jsonl(folder / f"samples_{task}_{time}.jsonl", rows)
        metrics, scores = rows[0]["metrics"], {}
        for metric in metrics:
            values = [row[metric] for row in rows]
            scores |= {f"{metric},none": statistics.fmean(values), f"{metric}_stderr,none": float(stats.sem(values))}
        own = {"metric_list": [{"metric": metric, "aggregation": "mean"} for metric in metrics]}
        if "exact_match" in metrics:
            own |= {"output_type": "generate_until", "filter_list": [{"name": "none", "filter": LAST_NUMBER}]}
        document["results"][task], document["configs"][task] = scores, own | (task_config or {})
        document["versions"][task], document["n-shot"][task] = 1, 0
        document["n-samples"][task] = {"original": len(rows), "effective": len(rows)}
        document["task_hashes"][task] = sha("".join(r["doc_hash"] + r["prompt_hash"] + r["target_hash"] for r in rows))
    return write_json(folder / f"results_{time}.json", document | top)


def inspect_sample(number, response, target, value, *, epoch=1, stop="stop", scorer="match"):
    """A sample whose value is None has errored."""
    question = {"role": "user", "content": f"Question {number}?"}
    sample = {"id": number, "epoch": epoch, "input": question["content"], "target": target, "messages": [question]}
    if value is None:
        return sample | {"output": {"choices": []}, "scores": {}, "error": {"message": "timed out"}}
    answer = {"role": "assistant", "content": response, "source": "generate"}
    output = {"choices": [{"message": answer, "stop_reason": stop}]}
    return sample | {"messages": [question, answer], "output": output, "scores": {scorer: {"value": value}}}


def inspect_log(samples, metrics, *, model="openai/gpt", scorer="match", params=None, reducer=None):
    stated = {name: {"name": name, "value": value, "params": {}} for name, value in metrics.items()}
    score = {"name": scorer, "scorer": scorer, "reducer": reducer, "params": params or {}, "metrics": stated}
    items = len({sample["id"] for sample in samples})
    return {
        "version": 2,
        "status": "success",
        "eval": {"task": "quiz", "task_version": 0, "model": model, "dataset": {"samples": items}, "config": {}},
        "results": {"total_samples": len(samples), "scores": [score]},
        "samples": samples,
    }


def write_eval(path, log, earlier=()):
    """`earlier` are samples that a retry replaced: their members come first, under the same names."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for sample in (*earlier, *log["samples"]):
            archive.writestr(f"samples/{sample['id']}_epoch_{sample['epoch']}.json", json.dumps(sample))
        archive.writestr("header.json", json.dumps({key: value for key, value in log.items() if key != "samples"}))
    return path
