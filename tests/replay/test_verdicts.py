import json
import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from weights import tiny

from replay import lab


def outcome(found):
    return found["verdict"], found["best"], found["status"]


@pytest.mark.parametrize("decoding", [{}, lab.SAMPLING], ids=["greedy", "sampled"])
@pytest.mark.parametrize(
    ("writer", "expected"),
    [
        ("one", ("confirmed", "adapters/one", 0)),
        ("two", ("refuted", "adapters/two", 1)),
        ("base", ("refuted", "base", 1)),
    ],
)
def test_the_writer_is_named(study, writers, replayed, decoding, writer, expected):
    found = replayed(lab.store(study, lab.generated(writers[writer], **decoding), **decoding))
    assert outcome(found) == expected
    assert found["items"] < found["responses"]
    assert [(f["check"], f["severity"], f["line"]) for f in found["findings"]] == [
        ("replay-mismatch", "error", 3)
    ] * expected[2]


def test_options_replace_what_is_declared(study, greedy, replayed, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    shutil.move(study / "adapters", elsewhere)
    path = lab.store(study, greedy["two"], adapter="/gone/adapter", model="/gone/model")
    one, two = elsewhere / "adapters/one", elsewhere / "adapters/two"
    assert "--artifacts" in replayed(path)["explanation"]
    assert replayed(path, base="base", adapters=[two])["verdict"] == "confirmed"
    assert replayed(path, base="base", adapters=[one])["verdict"] == "undecidable"
    assert replayed(path, base="base", adapters=["none"], candidates=[one, two])["best"].endswith("adapters/two")


def test_an_adapter_too_small_to_show_is_undecidable_but_a_copy_is_no_rival(study, writers, greedy, replayed):
    shutil.copytree(study / "adapters/one", study / "adapters/copy")
    assert replayed(lab.store(study, greedy["one"]))["verdict"] == "confirmed"
    tiny.save_adapter(study / "adapters/faint", writers["base"], size=1e-5)
    found = replayed(lab.store(study, greedy["base"], "adapters/faint"))
    assert (found["verdict"], found["findings"]) == ("undecidable", [])
    assert "do not tell adapters/faint from the bare base" in found["explanation"]


def test_another_prompt_blames_no_adapter(study, greedy, replayed):
    found = replayed(lab.store(study, [row | {"prompt": row["question"]} for row in greedy["one"]]))
    assert outcome(found) == ("undecidable", None, 2)
    assert [finding["severity"] for finding in found["findings"]] == ["warning"]
    assert "chat template" in found["text"] and "quantisation" in found["text"]


def test_a_run_that_the_base_finished_is_not_confirmed(study, greedy, replayed):
    lab.store(study, greedy["base"], None, "base")
    assert replayed(lab.store(study, greedy["one"][:10] + greedy["base"][10:]))["verdict"] == "undecidable"


def test_two_responses_are_too_few(study, greedy, replayed):
    assert "too few" in replayed(lab.store(study, greedy["base"][:2]))["explanation"]


def test_token_ids_do_not_vouch_for_other_text(study, greedy, replayed):
    rows = [ours | {"response": theirs["response"]} for ours, theirs in zip(greedy["one"], greedy["base"], strict=True)]
    assert outcome(replayed(lab.store(study, rows))) == ("refuted", "base", 1)


def test_messages_go_through_the_chat_template(study, greedy, replayed):
    rows = [row | {"messages": [{"role": "user", "content": row["question"]}]} for row in greedy["one"]]
    assert replayed(lab.store(study, rows, without=("prompt", "token_ids")))["verdict"] == "confirmed"


@pytest.mark.parametrize(
    "template", ['"user {{ question }} assistant"', '[{role = "user", content = "{{ question }}"}]']
)
def test_a_manifest_gives_the_weights_and_a_template_over_the_data_set(study, greedy, replayed, template):
    items = [json.dumps({"id": row["id"], "question": row["question"]}) for row in reversed(greedy["one"])]
    (study / "items.jsonl").write_text("\n".join(items))
    path = lab.store(study, greedy["one"], None, without=("prompt", "question"), data="items.jsonl")
    assert "give a `prompt` template" in replayed(path)["explanation"]
    entry = f'path = "results/*"\nprompt = {template}\nsettings = {{ adapter = "adapters/one" }}'
    (study / "audit.toml").write_text(f"version = 1\n[[results]]\n{entry}")
    assert outcome(replayed(path)) == ("confirmed", "adapters/one", 0)


def test_a_repetition_penalty_is_taken_from_the_run_or_the_model(study, writers, replayed):
    rows = lab.generated(writers["one"], repetition_penalty=1.8)
    assert replayed(lab.store(study, rows, repetition_penalty=1.8))["verdict"] == "confirmed"
    assert replayed(lab.store(study, rows))["verdict"] == "undecidable"
    lab.edit_json(study / "base/generation_config.json", repetition_penalty=1.8)
    assert replayed(lab.store(study, rows))["verdict"] == "confirmed"


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"num_beams": 4}, "num_beams=4"),
        ({"temperature": "warm"}, "no decoder takes"),
        ({"quantization": "awq"}, "awq quantisation"),
        ({"do_sample": True}, "no temperature is recorded"),
        ({"model": "nobody/nothing"}, "--fetch"),
    ],
)
def test_what_cannot_be_followed_is_named(study, greedy, replayed, settings, reason):
    lab.edit_json(study / "adapters/one/adapter_config.json", base_model_name_or_path=None)
    found = replayed(lab.store(study, greedy["one"], **settings))
    assert (found["verdict"], found["findings"]) == ("undecidable", [])
    assert reason in found["explanation"]


def test_recorded_nf4_is_honoured(study, replayed):
    nf4 = transformers.BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype="float32"
    )
    model = transformers.AutoModelForCausalLM.from_pretrained(study / "base", quantization_config=nf4, device_map="cpu")
    rows = lab.generated(lab.adapted(model, study / "adapters/one"))
    assert replayed(lab.store(study, rows, quantization="nf4"))["verdict"] == "confirmed"
    assert replayed(lab.store(study, rows))["verdict"] == "undecidable"


def test_a_merged_checkpoint_is_tried_against_its_base(study, writers, greedy, replayed):
    shutil.copytree(study / "base", study / "merged")
    tiny.save(study / "merged", tiny.merged(writers["base"], study / "adapters/one"))
    assert outcome(replayed(lab.store(study, greedy["one"], merged="merged"))) == ("confirmed", "merged", 0)
    assert outcome(replayed(lab.store(study, greedy["base"], merged="merged"))) == ("refuted", "base", 1)


@pytest.mark.parametrize("options", [{"bias": "all"}, {"modules_to_save": ["lm_head"]}, {"use_dora": True}], ids=str)
def test_an_adapter_leaves_the_base_as_it_was(study, writers, greedy, replayed, options):
    adapter = tiny.save_adapter(study / "adapters/wide", writers["base"], size=0.5, seed=5, **options)
    rows = lab.generated(lab.adapted(tiny.load(study / "base"), adapter))
    assert replayed(lab.store(study, rows, "adapters/wide"))["verdict"] == "confirmed"
    assert outcome(replayed(lab.store(study, greedy["base"], "adapters/wide"))) == ("refuted", "base", 1)


def test_an_adapter_with_another_class_s_prefix_is_still_applied(tmp_path, replayed):
    base = tiny.load(lab.save_base(tmp_path / "base", "qwen3.5"), torch.float32)
    adapter = tiny.save_adapter(tmp_path / "adapters/one", base, size=0.3)
    (tmp_path / "audit.toml").write_text("version = 1\n")
    # transformers reads any vocabulary of this architecture as BPE, so the rows hold ids and what they spell there.
    spelled = transformers.AutoTokenizer.from_pretrained(tmp_path / "base").decode
    rows = lab.generated(lab.adapted(base, adapter))
    for row in rows:
        row["prompt_token_ids"] = [lab.WORDS.index(word) for word in row["prompt"].split()]
        row["response"] = spelled(row["token_ids"], skip_special_tokens=True)
    path = lab.store(tmp_path, rows)
    file = adapter / "adapter_model.safetensors"
    save_file(
        {key.replace(".layers.", ".language_model.layers."): v.clone() for key, v in load_file(file).items()}, file
    )
    found = replayed(path)
    assert found["verdict"] == "confirmed", found["text"]
