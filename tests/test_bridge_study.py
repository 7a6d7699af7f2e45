import shutil
import string
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import transformers
from click.testing import CliRunner
from safetensors.torch import load_file
from tokenizers import Tokenizer, decoders, models
from weights.tiny import HYBRID, VISION, adapt, save_base

import audit
from audit.errors import AuditError
from audit.scoring.dsl import passes

BRIDGE = Path(__file__).parents[1] / "fixtures" / "bridge"
sys.path.insert(0, str(BRIDGE))

from study import design, faults, mining, pipeline, training  # noqa: E402
from study.__main__ import main  # noqa: E402
from study.config import CONFIGS, read_config  # noqa: E402
from study.evaluation import respond  # noqa: E402
from study.families import BASE, FAMILIES, FRONTIER  # noqa: E402
from study.files import read_json, read_jsonl, write_jsonl  # noqa: E402
from study.half_merge import merge_first_half  # noqa: E402
from study.models import load_model, load_tokenizer  # noqa: E402
from study.prompts import conversations  # noqa: E402
from study.records import draw_records  # noqa: E402

SMALL = read_config(CONFIGS / "smollm2-135m.toml")
ORIGINAL = read_config(CONFIGS / "qwen3.5-4b-nf4.toml")


def shrink(config, folder):
    """The same settings on the tiny model in `folder`, which is made to read characters, with the fewest records."""
    vocabulary = {token: number for number, token in enumerate(["<end>", *string.printable])}
    characters = Tokenizer(models.BPE(vocabulary, []))
    characters.decoder = decoders.Fuse()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=characters, eos_token="<end>", pad_token="<end>")
    tokenizer.chat_template = "{% for message in messages %}{{ message.content }}<end>{% endfor %}"
    tokenizer.save_pretrained(folder)
    ones = dict.fromkeys(["bridge_per_family", "adaptive_floor", "frontier_per_family", "iid_per_family"], 1)
    return replace(
        config,
        model=replace(config.model, id=str(folder), revision="main"),
        sizes=replace(config.sizes, **ones, train_records=12, mining_per_family=1, visible_cases=1, pool_cases=12),
        training=replace(config.training, epochs=1),
        decoding=replace(config.decoding, max_new_tokens=3, evaluation_samples=1, mining_samples=1),
    )


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return shrink(SMALL, save_base(tmp_path_factory.mktemp("model")))


def test_the_study_runs_and_resumes(tiny, tmp_path):
    pipeline.run_study(tiny, tmp_path)
    for evaluation in design.MAIN + design.CONTROLS + design.RETENTION:
        result = read_json(tmp_path / evaluation.result)
        assert [adapter["active"] for adapter in result["receipt"]["adapters"]] == [True] * bool(evaluation.arm)
        assert {len(row["candidates"]) for row in result["rows"]} == {1 + result["num_samples"]}
    for arm in design.ARMS:
        assert len(read_jsonl(tmp_path / arm.train_data)) == tiny.sizes.train_records
        factors = load_file(tmp_path / arm.adapter / "adapter_model.safetensors").values()
        assert {(factor.dtype, min(factor.shape)) for factor in factors} == {(torch.bfloat16, 4)}

    finished = contents(tmp_path)
    kept = tmp_path / design.SEED.adapter / "adapter_model.safetensors"
    written = kept.stat().st_mtime_ns
    shutil.rmtree(tmp_path / design.ADAPTIVE.adapter)
    for path in (design.ADAPTIVE.train_data, design.ADAPTIVE.mining_result, design.MAIN[-1].result, design.REPORT):
        (tmp_path / path).unlink()
    pipeline.run_study(tiny, tmp_path)
    assert contents(tmp_path) == finished
    assert kept.stat().st_mtime_ns == written

    with pytest.raises(AuditError, match="other settings"):
        pipeline.run_study(replace(tiny, seed=2), tmp_path)


def test_training_teaches_the_answer_and_where_it_ends(tiny, tmp_path):
    config = replace(
        tiny,
        training=replace(tiny.training, epochs=60, learning_rate=1e-2),
        decoding=replace(tiny.decoding, max_new_tokens=6),
    )
    records = [record | {"target_program": "xs"} for record in draw_records(config, "train", BASE, 1)]
    write_jsonl(tmp_path / "train.jsonl", records)
    training.train(config, tmp_path, "train.jsonl", tmp_path / "adapter")

    def greedy(adapter):
        return respond(config, load_model(config.model, adapter), records, "trace", 0)["rows"][0]["candidates"][0]

    trained, untrained = greedy(tmp_path / "adapter"), greedy(None)
    assert (trained["raw"], trained["finish_reason"]) == ("xs", "stop")
    assert trained["token_ids"] == load_tokenizer(config.model).encode("xs<end>")
    assert (len(untrained["token_ids"]), untrained["finish_reason"]) == (6, "length")


def test_the_original_settings_train_and_generate_on_qwen_in_nf4(tmp_path):
    pytest.importorskip("bitsandbytes")
    # On some CPUs bitsandbytes needs every layer's width, and so the number of value heads, to be a multiple of 32.
    sizes = transformers.Qwen3_5Config(text_config=HYBRID | {"linear_num_value_heads": 32}, vision_config=VISION)
    transformers.Qwen3_5ForConditionalGeneration(sizes).save_pretrained(tmp_path / "model")
    config = shrink(ORIGINAL, tmp_path / "model")
    config = replace(config, training=replace(config.training, records_per_step=1))
    records = draw_records(config, "train", BASE, 2)
    write_jsonl(tmp_path / "train.jsonl", records)
    training.train(config, tmp_path, "train.jsonl", tmp_path / "adapter")
    result = respond(config, load_model(config.model, tmp_path / "adapter"), records, "trace", 1)
    assert result["receipt"]["quantization"]["bnb_4bit_quant_type"] == result["quantization"] == "nf4"
    assert "model.language_model.layers.0.mlp.up_proj" in result["receipt"]["adapters"][0]["modules"]
    assert [each["kind"] for each in result["rows"][0]["candidates"]] == ["greedy", "sample"]


def test_the_study_cannot_load_kernels_from_the_hub():
    probe = "import study, importlib.util; assert importlib.util.find_spec('kernels') is None"
    assert subprocess.run([sys.executable, "-c", probe], cwd=BRIDGE).returncode == 0
    assert not transformers.utils.is_kernels_available()


def test_cases_tell_the_right_program_from_the_wrong_ones():
    for record in draw_records(SMALL, "any", BASE + FRONTIER, 60, keep_pool=True):
        assert passes(record["target_program"], record["visible"] + record["hidden"]) == 24
        assert record["visible"][0]["got"] != record["visible"][0]["expected"]
        assert not any(case["input"] == shown["input"] for case in record["hidden"] for shown in record["visible"])
        assert all(mining.is_mistake(wrong, record["case_pool"]) for wrong in FAMILIES[record["family"]].wrong_programs)


def test_a_mistake_runs_everywhere_and_is_wrong_somewhere():
    pool = [{"input": {"k": k}, "expected": k} for k in (-1, 0, 1)]
    verdicts = [mining.is_mistake(program, pool) for program in ("(abs k)", "(add k 0)", "(mod 1 k)", "(abs k")]
    assert verdicts == [True, False, False, False]


def test_allocation_reproduces_the_published_one():
    mistakes = dict(zip("abcdefghij", [1, 2, 2, 0, 0, 8, 0, 0, 0, 0], strict=True))
    assert sorted(mining.allocate(ORIGINAL.sizes, mistakes, adaptive=True).values()) == [2] * 6 + [5, 9, 10, 24]
    assert set(mining.allocate(ORIGINAL.sizes, mistakes, adaptive=False).values()) == {6}
    assert set(mining.allocate(ORIGINAL.sizes, dict.fromkeys(mistakes, 0), adaptive=True).values()) == {6}


def test_mined_records_show_the_models_own_mistake():
    pool = draw_records(SMALL, "pool", FRONTIER, 240, keep_pool=True)
    rows = [{"id": record["id"], "candidates": [{"program": record["target_program"]}]} for record in pool]
    rows[230]["candidates"].append({"program": "(sum xs)"})
    records = mining.mined_records(SMALL, pool, mining.mine(SMALL.sizes, pool, {"rows": rows}, adaptive=True))
    mined = [each for each in records if each.get("wrong_program_source") == "mined"]
    assert [(each["id"], each["wrong_program"]) for each in mined] == [(pool[230]["id"], "(sum xs)")]
    assert (len(records), Counter(each["family"] for each in records).most_common(1)) == (60, [("span", 24)])


def test_controls_change_only_the_cases():
    records = draw_records(SMALL, "frontier", FRONTIER, 20)
    own, none, shuffled = (
        [chat[-1]["content"].splitlines() for chat in conversations(records, mode, 0)]
        for mode in ("trace", "no_trace", "shuffled_trace")
    )
    assert [lines[:2] for lines in own] == [lines[:2] for lines in shuffled] == none
    for record, lines in zip(records, shuffled, strict=True):
        donor = records[[each[2:] for each in own].index(lines[2:])]
        assert donor["family"] != record["family"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rank = 4", "rnak = 4", "rnak"),
        ("batch_size = 60", 'batch_size = ""', "batch_size cannot be ''"),
        ("[model]", "[model", "line 4"),
        ("adaptive_floor = 2", "adaptive_floor = 0", "positive"),
        ("mining_per_family = 24", "mining_per_family = 5", "must lie between"),
        ("train_records = 240", "train_records = 59", "must hold"),
        ("pool_cases = 96", "pool_cases = 9600", "at most"),
    ],
)
def test_bad_settings_are_refused_before_any_work(tmp_path, old, new, message):
    (tmp_path / "bad.toml").write_text((CONFIGS / "smollm2-135m.toml").read_text().replace(old, new))
    outcome = CliRunner().invoke(main, [str(tmp_path / "out"), "--config", str(tmp_path / "bad.toml")])
    assert outcome.exit_code == 1 and "bad.toml" in outcome.output and message in outcome.output
    assert not (tmp_path / "out").exists()


def test_the_committed_study_is_what_this_code_makes_from_its_responses(tmp_path):
    copy = shutil.copytree(faults.HONEST, tmp_path / "copy")
    shutil.rmtree(copy / "data")
    (copy / design.REPORT).unlink()
    pipeline.run_study(SMALL, copy)
    committed = contents(faults.HONEST)
    assert [path for path, content in contents(copy).items() if content != committed[path]] == []
    assert sum(map(len, committed.values())) + faults.HALF_MERGED_RUN.stat().st_size < 20_000_000


def test_a_half_merged_model_computes_as_its_checkpoint_does(tiny):
    base = load_model(tiny.model)
    model = adapt(base, size=0.5)
    merge_first_half(model)
    tokens = torch.arange(20, device=model.device)[None]
    live = model(tokens).logits
    checkpoint = model.unload()
    assert checkpoint(tokens).logits.equal(live)
    changed = [key for key, tensor in checkpoint.state_dict().items() if not tensor.equal(base.state_dict()[key])]
    assert len(changed) == 7 and all(key.startswith("model.layers.0.") for key in changed)


def faults_among(findings):
    return {
        (finding.check, finding.location.path.name)
        for finding in findings
        if finding.severity == "error" or finding.check == "wrong-baseline"
    }


def test_the_committed_study_audits_clean():
    assert faults_among(audit.check(faults.HONEST).findings) == set()


def test_the_audit_finds_planted_faults(tmp_path):
    assert CliRunner().invoke(faults.main, [str(tmp_path / "copy")]).exit_code == 0
    findings = audit.check(tmp_path / "copy").findings
    assert faults_among(findings) == {
        ("merge-mismatch", "seed_iid.json"),
        ("adapter-mismatch", "seed_mined_bridge_frontier.json"),
        ("adapter-mismatch", "static_bridge_frontier.json"),
        ("adapter-mismatch", "adaptive_bridge_frontier.json"),
        ("wrong-baseline", "audit.toml"),
        ("claim-mismatch", "report.md"),
    }
    about = {(finding.check, finding.location.path.stem): finding for finding in findings}
    assert about["adapter-mismatch", "static_bridge_frontier"].message.endswith("shows adapters/adaptive_bridge")
    assert about["adapter-mismatch", "adaptive_bridge_frontier"].message.endswith("shows adapters/static_bridge")
    assert "same text for 120/120" in about["adapter-mismatch", "seed_mined_bridge_frontier"].related[-1].note
    assert "has 210 modules, but the receipt shows only 105" in about["merge-mismatch", "seed_iid"].message


def test_one_fault_can_be_planted_alone_and_only_in_a_new_folder(tmp_path):
    copy = tmp_path / "copy"
    assert CliRunner().invoke(faults.main, [str(copy), "--only", "half-merge"]).exit_code == 0
    committed, planted = contents(faults.HONEST), contents(copy)
    assert {path.name for path in planted if planted[path] != committed[path]} == {"seed_iid.json", "report.md"}
    (adapter,) = read_json(copy / faults.HALF_MERGED.result)["receipt"]["adapters"]
    assert len(adapter["merged_modules"]) == len(adapter["modules"]) == 105

    again = CliRunner().invoke(faults.main, [str(copy)])
    assert again.exit_code == 1 and "cannot make" in again.output
    assert contents(copy) == planted
