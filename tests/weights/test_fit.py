"""Adapters that do not fit their base."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from audit.errors import UnreadableError
from weights import grid, tiny

Q = "base_model.model.model.layers.0.self_attn.q_proj"


def altered(shop, folder, tensors=lambda held: held, **options):
    shutil.copytree(shop.adapter, folder)
    config = json.loads((folder / "adapter_config.json").read_text())
    (folder / "adapter_config.json").write_text(json.dumps(config | options))
    save_file(tensors(load_file(folder / "adapter_model.safetensors")), folder / "adapter_model.safetensors")
    return folder


def renamed(old, new):
    return lambda held: {key.replace(old, new): tensor for key, tensor in held.items()}


def without(part):
    return lambda held: {key: tensor for key, tensor in held.items() if part not in key}


def zeroed(part):
    return lambda held: {key: tensor * (part not in key) for key, tensor in held.items()}


def holding(key, tensor):
    return lambda held: held | {key: tensor}


def test_a_sound_adapter_fits(shop, cli):
    finished = cli("weights", shop.adapter, "--base", shop.base, "--strict")
    assert finished.status == 0
    assert "fit the base" in finished.out


@pytest.mark.parametrize(
    ("change", "severity", "says"),
    [
        ({"tensors": renamed("model.layers", "model.language_model.layers")}, "error", "match nothing on load"),
        ({"tensors": renamed("base_model.model.", "")}, "error", "match nothing on load"),
        ({"tensors": renamed("base_model.model.", "base_model.model._orig_mod.")}, "error", "match nothing on load"),
        ({"tensors": renamed("lora_A.weight", "lora_A.default.weight")}, "error", "match nothing on load"),
        ({"tensors": renamed("layers.1.", "layers.9.")}, "error", "14 of the adapter's 28 keys match nothing"),
        ({"tensors": holding(f"{Q}.lora_A.weight", torch.ones(4, 63))}, "error", "wrong shape"),
        ({"tensors": holding(f"{Q}.lora_A.weight", torch.full((4, 64), torch.nan))}, "error", "NaN"),
        ({"tensors": without(f"{Q}.lora_B")}, "error", "wrong shape"),
        ({"tensors": without(Q)}, "error", "holds no tensors"),
        ({"tensors": zeroed("lora_B")}, "error", "zero in all 14"),
        ({"tensors": zeroed(f"{Q}.lora_B")}, "warning", "zero in 1 of"),
        ({"r": 8}, "error", "rank 8, but the tensors have rank 4"),
        ({"use_dora": True}, "error", "no DoRA magnitudes"),
        ({"target_modules": ["q_proj"]}, "error", "does not target 12 modules"),
        ({"target_modules": ["q_proj", "k_proj", "v_proj", "o_proj", "qkv", *grid.MLP]}, "warning", "names qkv"),
        ({"base_model_name_or_path": "org/another"}, "warning", "declares the base org/another"),
    ],
)
def test_faults(tmp_path, shop, report, change, severity, says):
    found = report(altered(shop, tmp_path / "adapter", **change), shop.base)
    assert (found["findings"][0]["check"], found["findings"][0]["severity"]) == ("adapter-mismatch", severity)
    assert says in found["findings"][0]["message"]
    assert found["status"] == (severity == "error")


@pytest.mark.parametrize(
    "options",
    [
        {"target_modules": ["q_proj"], "layers_to_transform": [1]},
        {"target_modules": ["q_proj"], "layers_to_transform": 0, "layers_pattern": "layers"},
        {"target_modules": r".*\.1\..*_proj"},
        {"target_modules": grid.MLP, "exclude_modules": ["0.mlp.up_proj"]},
    ],
)
def test_narrow_targets_are_no_fault(tmp_path, shop, report, options):
    assert report(tiny.save_adapter(tmp_path / "adapter", shop.model, **options), shop.base)["findings"] == []


def test_the_usual_targets_miss_linear_attention(tmp_path, report):
    base = tiny.save_base(tmp_path / "base", "qwen3.5")
    adapter = tiny.save_adapter(tmp_path / "adapter", tiny.load(base), target_modules=["q_proj", *grid.MLP])
    found = report(adapter, base)
    adapted = {row["kind"]: row["adapted"] for row in found["coverage"]}
    assert (adapted["layers.*.mlp.up_proj"], adapted["layers.*.linear_attn.out_proj"]) == ([0, 1], [])
    assert [(finding["severity"], finding["subject"]) for finding in found["findings"]] == [("warning", "class")]


@pytest.mark.parametrize(
    ("options", "name"),
    [({"peft_type": "IA3"}, "IA3"), ({"init_lora_weights": "pissa"}, "pissa"), ({"use_qalora": True}, "use_qalora")],
)
def test_other_variants_are_unchecked_by_name(tmp_path, shop, report, options, name):
    adapter = altered(shop, tmp_path / "adapter", **options)
    for found in report(adapter, shop.base), report(shop.folder / "correct", shop.base, [adapter]):
        assert (found["status"], found["findings"]) == (2, [])
        assert name in found["text"]


@pytest.mark.parametrize(
    "options", [{"r": "8"}, {"r": 0}, {"lora_alpha": None}, {"rank_pattern": {"(": 2}}, {"alpha_pattern": [1]}]
)
def test_a_malformed_config_is_named(tmp_path, shop, report, options):
    with pytest.raises(UnreadableError, match=r"adapter_config\.json"):
        report(altered(shop, tmp_path / "adapter", **options), shop.base)
