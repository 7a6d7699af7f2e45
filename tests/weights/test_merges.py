"""Verdicts on merges that PEFT made."""

import copy
import json
import subprocess
import sys

import numpy as np
import peft
import pytest
import torch
from safetensors.torch import load_file, save_file

from audit.errors import AuditError
from audit.weights import arrays
from weights import grid, tiny


def audit_case(report, shop, way, **options):
    case, (target, *_) = grid.prepare(shop, way)
    found = report(target, shop.base, case.adapters, candidates=case.candidates, **options)
    assert grid.wrong_verdicts(shop, case, target, found["modules"]) == []
    return case, found


def faulty(found):
    return {module["name"]: module for module in found["modules"] if module["verdict"] != module["expected"]}


@pytest.mark.parametrize("variant", grid.VARIANTS)
def test_each_variant_is_verified_and_a_wrong_scale_is_not(tmp_path, report, variant):
    shop = grid.Workshop(tmp_path, variant)
    _, right = audit_case(report, shop, "correct")
    assert (right["verified"], right["findings"], right["status"]) == (True, [], 0)
    _, wrong = audit_case(report, shop, "half_scale")
    assert wrong["status"] == 1
    assert "scale 0.5" in wrong["findings"][0]["message"]
    assert [finding for finding in report(shop.adapter, shop.base)["findings"] if finding["severity"] == "error"] == []


@pytest.mark.parametrize("device", ["cpu", "cpu:0"])
@pytest.mark.parametrize("way", grid.RIGHT + grid.FAULTS)
def test_each_way_of_merging_on_numpy_and_on_torch(shop, report, way, device):
    case, found = audit_case(report, shop, way, device=device)
    assert found["device"] == device
    assert found["verified"] == (case.says is None)
    assert [case.says in finding["message"] for finding in found["findings"]] == [True] * (case.says is not None)


@pytest.mark.parametrize("dtype", grid.DTYPES)
@pytest.mark.parametrize("way", ["correct", "safe_merge", "not_merged", "merged_twice", "other_adapter"])
def test_tiny_updates(tmp_path, report, dtype, way):
    case, found = audit_case(report, grid.Workshop(tmp_path, "lora", dtype, size=1e-5), way)
    assert found["status"] == (1 if case.says else 0)


@pytest.mark.parametrize("variant", ["conv1d-dora", "moe", "tokens", "biases"])
@pytest.mark.parametrize("device", ["cpu", "cpu:0"])
def test_verdicts_do_not_depend_on_the_block_size(tmp_path, report, monkeypatch, variant, device):
    monkeypatch.setattr(arrays.Arrays, "block_cells", 500)
    monkeypatch.setattr(arrays.TorchArrays, "block_cells", 500)
    assert audit_case(report, grid.Workshop(tmp_path, variant), "correct", device=device)[1]["verified"]


@pytest.mark.parametrize(("dtype", "name"), [(torch.bfloat16, "BF16"), (torch.float16, "F16")])
def test_rounding_is_torchs(dtype, name):
    bits = np.random.default_rng(0).integers(0, 2**32, 200_000, dtype=np.uint32)
    bits[::2] = bits[::2] & 0xFFFF0000 | 0x8000  # ties
    values = bits.view(np.float32)[np.isfinite(bits.view(np.float32))]
    with np.errstate(over="ignore"):
        assert np.array_equal(arrays.NUMPY.rounded(values, name), torch.from_numpy(values).to(dtype).float().numpy())


def test_an_update_that_rounds_away_is_undecidable(tmp_path, report):
    _, found = audit_case(report, grid.Workshop(tmp_path, "lora", size=1e-12), "correct")
    assert {module["verdict"] for module in faulty(found).values()} == {"undecidable"}
    assert (found["status"], found["verified"], found["findings"]) == (2, False, [])


def test_survival_is_the_share_of_the_update_in_the_change(tmp_path, report):
    shop = grid.Workshop(tmp_path, "lora", size=1e-3)
    exact = tiny.merged(tiny.load(shop.base, torch.float32), shop.adapter)
    base, held, meant = (
        torch.cat([weight.data.float().ravel() for weight in model.parameters()])
        for model in (shop.model, shop.honest, exact)
    )
    update, change = meant - base, held - base
    found = audit_case(report, shop, "correct")[1]["survival"]
    assert found["kept"] == pytest.approx(float(update @ change / (update @ update)), abs=0.05)
    assert found["missed_by"] == pytest.approx(float((change - update).norm() / update.norm()), abs=0.05)


def test_one_cell_that_is_one_step_off_is_found(tmp_path, shop, report):
    model = copy.deepcopy(shop.honest)
    model.model.layers[1].mlp.up_proj.weight.data.view(torch.int16)[77, 5] += 1
    found = report(tiny.save(tmp_path / "m", model), shop.base, [shop.adapter])
    assert list(faulty(found)) == ["model.layers.1.mlp.up_proj"]
    assert "row 77" in found["findings"][0]["message"]


def test_a_merge_of_nan_is_never_verified(tmp_path, shop, report):
    adapted = tiny.adapt(shop.model)
    grid.lora_layers(adapted)[0].lora_B["default"].weight.data[5, 0] = torch.nan
    adapted.save_pretrained(tmp_path / "adapter")
    found = report(tiny.save(tmp_path / "m", adapted.merge_and_unload()), shop.base, [tmp_path / "adapter"])
    assert [finding["check"] for finding in found["findings"]] == ["merge-mismatch", "adapter-mismatch"]


def test_a_small_adapter_cannot_hide_under_a_large_one(tmp_path, shop, report):
    small = tiny.save_adapter(tmp_path / "small", shop.model, size=1e-4, seed=5)
    both = tiny.merged(tiny.load(shop.base, torch.float32), small, shop.adapter).to(torch.bfloat16)
    assert report(tiny.save(tmp_path / "m", both), shop.base, [shop.adapter])["status"] == 1


def test_adapters_may_be_merged_in_any_order_and_each_its_own_way(tmp_path, shop, report):
    second = tiny.save_adapter(tmp_path / "second", shop.model, seed=5)
    target = tiny.save(tmp_path / "m", tiny.merged(shop.honest, second, safe=True))
    assert report(target, shop.base, [second, shop.adapter])["verified"]
    alone = report(shop.folder / "correct", shop.base, [shop.adapter, second])
    assert "second is not merged" in alone["findings"][0]["message"]


def test_dora_adapters_merged_in_one_call_are_not_accused(tmp_path, report):
    shop = grid.Workshop(tmp_path, "dora")
    second = shop.new_adapter("second", 2)
    adapted = peft.PeftModel.from_pretrained(copy.deepcopy(shop.model), shop.adapter)
    adapted.load_adapter(second, "second")
    target = tiny.save(tmp_path / "m", adapted.merge_and_unload(adapter_names=["default", "second"]))
    assert report(target, shop.base, [shop.adapter, second])["findings"] == []
    assert report(tiny.save(tmp_path / "first", shop.honest), shop.base, [shop.adapter, second])["status"] == 1


@pytest.mark.parametrize(("to_a", "to_b", "status"), [(0x1000, 0x1000, 0), (0, 0, 0), (0, 0x1000, 2)])
def test_a_product_in_tf32_is_verified_or_else_not_accused(tmp_path, report, to_a, to_b, status):
    """The factors are rounded, cut off, or one of each, which no known recipe does."""

    def to_tf32(adapted):
        for name, weight in adapted.named_parameters():
            if "lora_" in name:
                added = to_a if "lora_A" in name else to_b
                weight.data = ((weight.data.view(torch.int32) + added) & -0x2000).view(torch.float32)

    shop = grid.Workshop(tmp_path, "lora", "fp32")
    target = tiny.save(tmp_path / "m", tiny.merged(shop.model, shop.adapter, change=to_tf32))
    found = report(target, shop.base, [shop.adapter])
    assert (found["status"], found["findings"]) == (status, [])


def test_the_callers_autocast_changes_no_verdict(tmp_path, report):
    shop = grid.Workshop(tmp_path, "lora", "fp32")
    target = tiny.save(tmp_path / "m", shop.honest)
    with torch.autocast("cpu"):  # it holds for one thread, and only a sample is judged in the caller's
        found = report(target, shop.base, [shop.adapter], device="cpu:0", quick=True)
    assert faulty(found) == {}


def test_without_an_adapter_it_tells_low_rank_from_full(tmp_path, shop, report):
    found = report(shop.folder / "correct", shop.base)
    assert len(faulty(found)) == 14
    assert all("rank 4 or more" in module["explanation"] for module in faulty(found).values())
    tuned = copy.deepcopy(shop.model)
    for weight in tuned.parameters():
        weight.data += 0.002 * torch.randn_like(weight)
    found = report(tiny.save(tmp_path / "m", tuned), shop.base)
    assert "low-rank" not in {module["cause"] for module in found["modules"]}
    assert "full fine-tune" in found["findings"][0]["message"]
    assert report(shop.base, shop.base)["verified"]


def test_a_sample_refutes_but_never_verifies(shop, report):
    right = report(shop.folder / "correct", shop.base, [shop.adapter], quick=True)
    assert (right["sampled"], right["verified"], right["status"]) == (True, False, 0)
    assert "not a verification" in right["text"]
    assert report(shop.base, shop.base, [shop.adapter], quick=True)["status"] == 1


def test_fused_and_single_experts_are_compared_with_each_other(tmp_path, report):
    shop = grid.Workshop(tmp_path, "moe")
    single = tiny.save(tmp_path / "single", shop.honest)
    fused = tiny.save(tmp_path / "fused", shop.honest, save_original_format=False)
    fused_base = tiny.save(tmp_path / "fused-base", shop.model, save_original_format=False)
    assert "model.layers.0.mlp.experts.gate_up_proj" in load_file(fused / "model.safetensors")
    for target, base in [(fused, fused_base), (single, fused_base), (fused, shop.base)]:
        assert report(target, base, [shop.adapter])["verified"]
        assert report(shop.base, base, [shop.adapter])["status"] == 1


def test_tying_again_loses_a_trained_head(tmp_path, report):
    shop = grid.Workshop(tmp_path, "tied-saved-head")
    target = tiny.save(tmp_path / "m", shop.honest)
    config = json.loads((target / "config.json").read_text())
    (target / "config.json").write_text(json.dumps(config | {"tie_word_embeddings": True}))
    assert "ties it" in report(target, shop.base, [shop.adapter])["findings"][0]["message"]
    tensors = load_file(target / "model.safetensors")
    del tensors["lm_head.weight"]
    save_file(tensors, target / "model.safetensors")
    assert list(faulty(report(target, shop.base, [shop.adapter]))) == ["lm_head"]


def test_tied_layers_that_are_both_stored(tmp_path, report):
    shop = grid.Workshop(tmp_path, "tied-embedding")
    target = tiny.save(tmp_path / "m", shop.honest)
    save_file({key: tensor.clone() for key, tensor in shop.honest.state_dict().items()}, target / "model.safetensors")
    assert report(target, shop.base, [shop.adapter])["verified"]


def test_a_resized_vocabulary_comes_from_the_adapter(tmp_path, shop, report):
    model = copy.deepcopy(shop.model)
    model.resize_token_embeddings(168, mean_resizing=False)
    adapted = tiny.adapt(model)
    adapted.save_pretrained(tmp_path / "adapter", save_embedding_layers=True)
    target = tiny.save(tmp_path / "m", adapted.merge_and_unload())
    assert report(target, shop.base, [tmp_path / "adapter"])["verified"]
    assert faulty(report(target, shop.base, [shop.adapter]))["lm_head"]["cause"] == "shape"


def test_a_lost_tensor_is_an_error(tmp_path, shop, report):
    tensors = load_file(shop.folder / "correct/model.safetensors")
    del tensors["model.norm.weight"]
    save_file(tensors, tmp_path / "model.safetensors")
    assert faulty(report(tmp_path, shop.base, [shop.adapter]))["model.norm"]["cause"] == "missing"


def test_the_command_needs_no_torch(shop):
    script = "import sys; sys.modules['torch'] = None; from audit.cli import main; main()"
    arguments = ["weights", "correct", "--base", "base", "--adapter", "adapter"]
    process = subprocess.run(
        [sys.executable, "-c", script, *arguments], cwd=shop.folder, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    assert "  mlp.up_proj               MM\n" in process.stdout
    assert process.stdout.endswith("Verified: correct is base + adapter.\n")


def test_a_gpu_is_chosen_only_for_a_large_job(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(arrays.shutil, "which", lambda name: name)
    with pytest.raises(AuditError, match="cannot use --device"):
        arrays.arrays_for("abacus", 1)
    monkeypatch.setattr(arrays, "TorchArrays", lambda device: device)
    assert arrays.arrays_for("auto", 10**9) is arrays.NUMPY
    assert arrays.arrays_for("auto", 10**11) == "cuda"


def test_stacked_adapters_on_both_tied_layers_are_not_accused(tmp_path, report):
    assert audit_case(report, grid.Workshop(tmp_path, "tied-both"), "stacked")[1]["findings"] == []
