"""Merges that PEFT made on a GPU, audited there and on the CPU, and receipts of models that live there."""

import copy

import pytest
import torch

import audit
from weights import gpu, grid, tiny

pytestmark = gpu.needed


def on_both(report, shop, way, *, tf32=False):
    """The report, which must be the same on either device."""
    with gpu.tf32(tf32):
        case, (target, *_) = grid.prepare(shop, way)
    here, there = (
        report(target, shop.base, case.adapters, candidates=case.candidates, device=device)
        for device in ("cpu", gpu.DEVICE)
    )
    assert there["device"] == gpu.DEVICE
    assert (verdicts(there), there["findings"]) == (verdicts(here), here["findings"])
    assert grid.wrong_verdicts(shop, case, target, there["modules"]) == []
    return case, there


def verdicts(found):
    return [(module["name"], module["verdict"], module["cause"]) for module in found["modules"]]


@pytest.mark.parametrize("variant", grid.VARIANTS)
def test_each_variant_is_verified_and_a_wrong_scale_is_not(tmp_path, report, variant):
    shop = grid.Workshop(tmp_path, variant, device=gpu.DEVICE)
    assert on_both(report, shop, "correct")[1]["verified"]
    assert "scale 0.5" in on_both(report, shop, "half_scale")[1]["findings"][0]["message"]


@pytest.mark.parametrize("tf32", [False, True], ids=["float32", "tf32"])
@pytest.mark.parametrize("dtype", grid.DTYPES)
def test_each_way_of_merging(tmp_path, report, dtype, tf32):
    with gpu.tf32(tf32):
        shop = grid.Workshop(tmp_path, "lora", dtype, device=gpu.DEVICE)
    for way in grid.RIGHT + grid.FAULTS:
        case, found = on_both(report, shop, way, tf32=tf32)
        assert (found["verified"], found["status"]) == ((False, 1) if case.says else (True, 0)), way


@pytest.mark.parametrize("quick", [False, True], ids=["full", "quick"])
@pytest.mark.parametrize("setting", [gpu.tf32, lambda: torch.autocast("cuda")], ids=["tf32", "autocast"])
def test_the_callers_precision_changes_no_verdict(tmp_path, report, setting, quick):
    shop = grid.Workshop(tmp_path, "lora", "fp32")
    target = tiny.save(tmp_path / "m", shop.honest)
    with setting():
        before = torch.get_float32_matmul_precision()
        found = report(target, shop.base, [shop.adapter], device=gpu.DEVICE, quick=quick)
        assert torch.get_float32_matmul_precision() == before
    assert {module["verdict"] for module in found["modules"]} == {"merged", "unchanged"}


def test_one_cell_that_is_one_step_off_is_found(tmp_path, shop, report):
    model = copy.deepcopy(shop.honest)
    model.model.layers[1].mlp.up_proj.weight.data.view(torch.int16)[77, 5] += 1
    found = report(tiny.save(tmp_path / "m", model), shop.base, [shop.adapter], device=gpu.DEVICE)
    assert "row 77" in found["findings"][0]["message"]


@pytest.mark.parametrize("variant", ["lora", "dora", "modules-to-save", "tokens", "moe-parameters"])
def test_a_receipt_does_not_depend_on_the_device(tmp_path, variant):
    shop = grid.Workshop(tmp_path, variant)
    for model in (tiny.adapt(shop.model, **shop.options), shop.model):
        expected = audit.receipt(model)
        assert expected["base"]["fingerprint"]
        assert audit.receipt(model.to(gpu.DEVICE)) == expected
