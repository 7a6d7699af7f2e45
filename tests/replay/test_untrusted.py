"""Nothing that comes with a model, an adapter or a manifest is run."""

import json

import pytest
import torch
from safetensors.torch import load_file

from replay import lab

ESCAPE = "{{ cycler.__init__.__globals__.os.mkdir('ran') }}"


@pytest.fixture(autouse=True)
def nothing_ran(study, monkeypatch):
    (study / "base/planted.py").write_text("import os\nos.mkdir('ran')\n")
    monkeypatch.syspath_prepend(study / "base")
    yield
    assert not (study / "ran").exists()


def test_a_manifest_template_is_sandboxed(study, greedy, replayed):
    (study / "audit.toml").write_text(f'version = 1\n[[results]]\npath = "results/*"\nprompt = {json.dumps(ESCAPE)}')
    assert "unsafe" in replayed(lab.store(study, greedy["one"]))["explanation"]


def test_a_chat_template_is_sandboxed(study, greedy, replayed):
    (study / "base/chat_template.jinja").write_text(ESCAPE)
    rows = [row | {"prompt": [{"role": "user", "content": "w1"}]} for row in greedy["one"]]
    assert "chat template fails" in replayed(lab.store(study, rows))["explanation"]


def test_a_config_names_no_code(study, greedy, replayed):
    path, classes = lab.store(study, greedy["one"]), {"AutoModelForCausalLM": "planted.A", "AutoConfig": "planted.B"}
    lab.edit_json(
        study / "base/config.json", auto_map=classes, attn_implementation="planted", transformers_weights="x.bin"
    )
    lab.edit_json(study / "base/tokenizer_config.json", auto_map={"AutoTokenizer": ["planted.T", "planted.T"]})
    assert replayed(path)["verdict"] == "confirmed"
    lab.edit_json(study / "base/config.json", model_type="planted")
    assert "is not run" in replayed(path)["explanation"]


def test_an_adapter_names_no_module(study, greedy, replayed):
    lab.edit_json(study / "adapters/two/adapter_config.json", megatron_config={"a": 1}, megatron_core="planted")
    found = replayed(lab.store(study, greedy["one"]))
    assert found["verdict"] == "confirmed"
    assert found["left_out"] == ["adapters/two uses megatron_config, which replay does not load"]


@pytest.mark.parametrize(
    ("safe", "pickled"), [("base/model", "pytorch_model"), ("adapters/one/adapter_model", "adapter_model")]
)
def test_pickled_weights_are_not_loaded(study, greedy, replayed, safe, pickled):
    file = study / f"{safe}.safetensors"
    torch.save(load_file(file), file.with_name(f"{pickled}.bin"))
    file.unlink()
    found = replayed(lab.store(study, greedy["one"]))
    assert found["verdict"] == "undecidable"
    assert "pickle" in found["explanation"]


def test_a_tokenizer_file_outside_the_experiment_is_not_read(study, greedy, replayed, models):
    (study / "base/tokenizer.json").unlink()
    (study / "base/tokenizer.json").symlink_to(models / "base/tokenizer.json")
    assert "outside" in replayed(lab.store(study, greedy["one"]))["explanation"]
