"""Receipts, and what `audit check` makes of files, records and receipts."""

import copy
import json
import shutil

import peft
import pytest
import torch

import audit
from audit.engine.weights import weights
from weights import tiny

ROWS = [{"id": number, "correct": number % 2 == 0} for number in range(10)]
ELSEWHERE = {"base_model": "/cluster/base", "adapter": "/cluster/adapter", "merged": "/cluster/correct"}


def write(folder, name="result", **settings):
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.json").write_text(json.dumps({**settings, "rows": ROWS}, indent=1))
    return folder


def outcome(folder, **options):
    """The verdict on the first condition, how it is known, and the findings about weights."""
    result = audit.check(folder, **options)
    first = result.experiments[0].provenance[0]
    findings = [found for found in result.findings if found.check in ("merge-mismatch", "adapter-mismatch")]
    said = " ".join(f"{finding.severity}: {finding.message}" for finding in findings)
    return first.verdict, first.established and first.established.known, said


def loaded(shop, adapter=None):
    return peft.PeftModel.from_pretrained(copy.deepcopy(shop.model), adapter or shop.adapter)


@pytest.fixture
def study(tmp_path, shop):
    for name in ("base", "adapter", "correct"):
        shutil.copytree(shop.folder / name, tmp_path / "study" / name)
    return tmp_path / "study"


def test_a_receipt_describes_the_live_model(shop):
    model = loaded(shop)
    plain, adapted = audit.receipt(shop.model), json.loads(json.dumps(audit.receipt(model)))
    assert (plain["adapters"], plain["base"]["as_stored"]) == ([], True)
    assert adapted["base"]["fingerprint"] == plain["base"]["fingerprint"]
    (adapter,) = adapted["adapters"]
    assert (adapter["active"], adapter["merged"], len(adapter["modules"]), adapter["scales"]) == (True, False, 14, [2])
    model.merge_adapter()
    assert audit.receipt(model)["adapters"][0]["merged_modules"] == adapter["modules"]
    assert audit.receipt(model.unload())["base"]["as_stored"] is False


def test_a_receipt_sees_an_adapter_that_transformers_loaded(shop):
    model = copy.deepcopy(shop.model)
    model.load_adapter(str(shop.adapter))
    assert len(audit.receipt(model)["adapters"][0]["modules"]) == 14


def test_a_receipt_refuses_an_adapter_without_effect(shop):
    with pytest.raises(audit.AuditError, match="no effect"):
        audit.receipt(peft.get_peft_model(copy.deepcopy(shop.model), peft.LoraConfig(target_modules=["q_proj"])))
    model = loaded(shop)
    with model.disable_adapter():
        with pytest.raises(audit.AuditError, match="switched off"):
            audit.receipt(model)
        assert not audit.receipt(model, baseline=True)["adapters"][0]["active"]
    next(weight for name, weight in model.named_parameters() if "lora_A" in name).data[0, 0] = torch.nan
    with pytest.raises(audit.AuditError, match="NaN"):
        audit.receipt(model)


def test_a_receipt_is_no_table_of_results(study, shop):
    write(study, model="base", adapter="adapter", receipt=audit.receipt(loaded(shop)))
    assert {found.metric for found in audit.check(study).results} == {"correct"}


@pytest.mark.parametrize("field", ["merged", "checkpoint", "model"])
def test_files_that_are_here_are_merged_again(study, field):
    write(study, base_model="base", adapter="adapter", **{field: "correct"})
    assert outcome(study) == ("verified", "recomputed", "")
    shutil.copy(study / "base/model.safetensors", study / "correct")
    verdict, _, said = outcome(study)
    assert verdict == "contradicted"
    assert "not merged" in said


def test_a_copy_of_the_base_under_a_live_adapter_is_not_accused(study):
    shutil.copytree(study / "base", study / "models/local")
    write(study, model_id="org/stock", model_path="models/local", adapter="adapter")
    verdict, _, said = outcome(study)
    assert verdict == "unchecked"
    assert "error" not in said


def test_artifacts_reach_paths_from_another_machine(tmp_path, shop, cli):
    study = write(tmp_path / "study", **ELSEWHERE)
    absent = cli("check", study)
    assert absent.status == 2
    assert "--artifacts /cluster=FOLDER" in absent.out
    found = cli("check", study, "--artifacts", f"/cluster={shop.folder}")
    assert found.status == 0
    assert "14 merged  verified (recomputed)" in found.out
    assert cli("check", study, "--artifacts", "nonsense").status == 2


def test_recorded_paths_and_links_stay_inside_the_named_folders(tmp_path, study, shop):
    outside = {"base_model": str(shop.base), "adapter": str(shop.adapter), "merged": str(shop.folder / "correct")}
    assert outcome(write(tmp_path / "absolute", **outside))[0] == "unchecked"
    climbing = write(tmp_path / "climbing", **ELSEWHERE | {"merged": "/cluster/../study/correct"})
    assert outcome(climbing, artifacts={"/cluster": climbing})[0] == "unchecked"
    (study / "correct/model.safetensors").unlink()
    (study / "correct/model.safetensors").symlink_to(shop.folder / "correct/model.safetensors")
    assert outcome(write(study, base_model="base", adapter="adapter", merged="correct"))[0] == "unchecked"


@pytest.mark.parametrize(
    ("target", "quick", "verdict"),
    [("correct", False, "verified"), ("correct", True, "unchecked"), ("base", False, "contradicted")],
)
def test_a_record_travels_without_the_weights(tmp_path, shop, target, quick, verdict):
    declared = {"base_model": str(shop.base), "adapter": str(shop.adapter), "merged": str(shop.folder / target)}
    if target == "base":
        declared["merged"] = str(shutil.copytree(shop.base, tmp_path / "cluster/unmerged"))
    laptop = write(tmp_path / "laptop", **declared)
    weights(declared["merged"], shop.base, [shop.adapter], quick=quick, save=laptop / "proof.json")
    assert outcome(laptop)[:2] == (verdict, "recorded")
    for other in ({"adapter": "/cluster/another"}, {"merged": "/another/correct"}, {"base_model": "org/another"}):
        assert outcome(write(laptop, **declared | other)) == ("unchecked", None, "")


def test_a_record_does_not_speak_for_files_that_changed(study):
    weights(study / "correct", study / "base", [study / "adapter"], save=study / "proof.json")
    shutil.move(study / "base", study.parent)
    write(study, base_model="base", adapter="adapter", merged="correct")
    assert outcome(study)[:2] == ("verified", "recorded")
    shutil.copy(study.parent / "base/model.safetensors", study / "correct")
    assert outcome(study)[0] == "unchecked"


def test_a_receipt_ties_results_to_the_adapter_and_the_base(tmp_path, study, shop):
    def judged(model, **declared):
        return outcome(write(study, **{"model": "base", "adapter": "adapter"} | declared, receipt=audit.receipt(model)))

    assert judged(loaded(shop)) == ("verified", "receipt", "")
    assert judged(loaded(shop).float()) == ("verified", "receipt", "")
    assert judged(shop.model, adapter=None) == ("verified", "receipt", "")
    assert judged(shop.honest) == ("unchecked", "receipt", "")
    assert "the plain base" in judged(shop.model)[2]
    assert "no adapter is declared" in judged(loaded(shop), adapter=None)[2]
    assert "other weights" in judged(shop.honest, adapter=None)[2]
    assert "another adapter" in judged(loaded(shop, tiny.save_adapter(tmp_path / "sibling", shop.model, seed=9)))[2]
    halved = loaded(shop)
    for layer in halved.modules():
        if hasattr(layer, "scale_layer"):
            layer.scale_layer(0.5)
    assert "ran at scale 1, but its config gives 2" in judged(halved)[2]


@pytest.mark.parametrize(("merge", "words"), [(True, "only 13 of them merged"), (False, "only 13 of them active")])
def test_an_adapter_that_is_in_effect_in_only_some_modules(study, shop, merge, words):
    model = loaded(shop)
    first, *others = (layer for layer in model.modules() if isinstance(layer, peft.tuners.lora.LoraLayer))
    for layer in others if merge else ():
        layer.merge()
    assert outcome(write(study, model="base", adapter="adapter", receipt=audit.receipt(model)))[0] == "verified"
    first.enable_adapters(False)
    verdict, _, said = outcome(write(study, model="base", adapter="adapter", receipt=audit.receipt(model)))
    assert verdict == "contradicted" and words in said


@pytest.mark.parametrize(
    ("declared", "verdict", "words"),
    [
        ({"dtype": "bf16", "quantization": "none"}, "verified", ""),
        ({"quantization": "nf4"}, "contradicted", "nf4 is declared, but the receipt shows none"),
        ({"load_in_4bit": True}, "contradicted", "4-bit is declared"),
        ({"dtype": "torch.float32"}, "unchecked", "warning: float32 is declared"),
        ({"model": "/another/run/base"}, "unchecked", ""),
        ({"revision": "a" * 40}, "unchecked", ""),
    ],
)
def test_a_receipt_is_held_against_all_that_is_declared(tmp_path, shop, declared, verdict, words):
    found = outcome(write(tmp_path, **{"model": str(shop.base)} | declared, receipt=audit.receipt(shop.model)))
    assert found[0] == verdict and words in found[2] and bool(words) == bool(found[2])


def test_an_adapter_that_is_not_named_is_not_verified(study, shop):
    assert outcome(write(study, model="base", receipt=audit.receipt(loaded(shop)))) == ("unchecked", "receipt", "")


def test_an_adapter_on_another_hub_model_than_it_was_trained_on(tmp_path, shop):
    receipt = audit.receipt(loaded(shop))
    receipt["base"]["id"] = receipt["adapters"][0]["declared_base"] = "org/small"
    assert outcome(write(tmp_path, model="org/small", adapter="/a/sft", receipt=receipt))[2] == ""
    receipt["adapters"][0]["declared_base"] = "org/small-instruct"
    assert "trained on" in outcome(write(tmp_path, model="org/small", adapter="/a/sft", receipt=receipt))[2]


def test_a_right_merge_must_also_be_what_ran(tmp_path, study, shop):
    declared = {"base_model": "base", "adapter": "adapter", "merged": "correct"}
    merged = tiny.load(study / "correct")
    for model in (merged, loaded(shop)):
        assert outcome(write(study, **declared, receipt=audit.receipt(model))) == ("verified", "recomputed", "")
    twice = audit.receipt(peft.PeftModel.from_pretrained(copy.deepcopy(merged), shop.adapter))
    assert "a second time" in outcome(write(study, **declared, receipt=twice))[2]

    laptop, declared = tmp_path / "laptop", {field: str(study / name) for field, name in declared.items()}
    write(laptop, **declared, receipt=audit.receipt(merged))
    weights(study / "correct", study / "base", [study / "adapter"], save=laptop / "proof.json")
    assert outcome(laptop)[:2] == ("verified", "recorded")
    assert outcome(write(laptop, **declared, receipt=audit.receipt(shop.model)))[0] == "unchecked"


def test_the_base_runs_receipt_stands_in_for_an_absent_base(study, shop):
    shutil.rmtree(study / "base")
    write(study, "untuned", model=str(shop.base), receipt=audit.receipt(shop.model))
    declared, model = {"model": str(shop.base), "adapter": "adapter"}, loaded(shop)
    assert outcome(write(study, **declared, receipt=audit.receipt(model)))[0] == "verified"
    model.get_base_model().model.norm.weight.data += 1
    assert "other weights" in outcome(write(study, **declared, receipt=audit.receipt(model)))[2]


def test_a_receipt_alone_refutes_but_does_not_name_the_adapter(tmp_path, shop):
    declared = {"model": "/cluster/base", "adapter": "/cluster/adapter"}
    assert outcome(write(tmp_path, **declared, receipt=audit.receipt(shop.model)))[0] == "contradicted"
    assert outcome(write(tmp_path, **declared, receipt=audit.receipt(loaded(shop)))) == ("unchecked", "receipt", "")
    pinned = audit.receipt(shop.model, revision="b" * 40)
    assert "revision" in outcome(write(tmp_path, model="/cluster/base", revision="a" * 40, receipt=pinned))[2]


@pytest.mark.parametrize("damage", [{"version": 99}, {"base": 3}, {"adapters": [{}]}])
def test_a_receipt_that_cannot_be_read_is_reported(tmp_path, shop, damage):
    result = audit.check(write(tmp_path, model="org/base", receipt=audit.receipt(shop.model) | damage))
    assert result.experiments[0].provenance[0].verdict == "unchecked"
    assert any("receipt" in skipped.reason for skipped in result.skipped)


def test_two_names_for_the_same_bytes(study):
    shutil.copytree(study / "adapter", study / "twin")
    write(study, "one", model="base", adapter="adapter")
    assert outcome(write(study, "two", model="base", adapter="./adapter/"))[2] == ""
    assert "same weights" in outcome(write(study, "two", model="base", adapter="twin"))[2]
    config = json.loads((study / "twin/adapter_config.json").read_text())
    (study / "twin/adapter_config.json").write_text(json.dumps(config | {"lora_alpha": 4}))
    assert outcome(study)[2] == ""


def test_two_names_for_the_same_live_adapter(tmp_path, shop):
    receipt = audit.receipt(loaded(shop))
    write(tmp_path, "one", adapter="/a/adapters/sft", receipt=receipt)
    assert outcome(write(tmp_path, "two", adapter="/b/adapters/sft", receipt=receipt))[2] == ""
    assert "same weights" in outcome(write(tmp_path, "two", adapter="/a/adapters/dpo", receipt=receipt))[2]


def test_an_untrained_adapter_is_one_finding_without_its_base(tmp_path, shop):
    untrained = peft.get_peft_model(copy.deepcopy(shop.model), peft.LoraConfig(target_modules=["q_proj"]))
    untrained.save_pretrained(tmp_path / "adapter")
    write(tmp_path, "one", model="/cluster/base", adapter="adapter")
    said = outcome(write(tmp_path, "two", model="/cluster/base", adapter="adapter"))[2]
    assert said == "error: the adapter's LoRA update is zero in all 2 modules"
