"""Responses that a GPU generated, replayed there and on the CPU."""

import shutil

import pytest
import torch
import transformers
from weights import gpu, tiny

import audit
from audit.replay import loading, runner
from audit.replay.logits import score_of
from audit.replay.settings import Decoding, Loading
from audit.replay.tokens import Exchange
from audit.weights.checkpoint import Access, open_checkpoint
from replay import lab

pytestmark = gpu.needed

DEVICES = ["auto", gpu.DEVICE, "cpu"]
QUANTISED = {
    "nf4": {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4", "bnb_4bit_compute_dtype": "bfloat16"},
    "fp4": {"load_in_4bit": True, "bnb_4bit_quant_type": "fp4", "bnb_4bit_compute_dtype": "bfloat16"},
    "int8": {"load_in_8bit": True},
}


def on_gpu(study, dtype="bfloat16", quantization=None):
    config = transformers.BitsAndBytesConfig(**QUANTISED[quantization]) if quantization else None
    return transformers.AutoModelForCausalLM.from_pretrained(
        study / "base", dtype=dtype, device_map=gpu.DEVICE, quantization_config=config
    )


def assert_the_writer_is_named(replayed, study, rows, device, **settings):
    """Adapter `one` wrote the rows."""
    for declared, verdict in (("adapters/one", "confirmed"), ("adapters/two", "refuted")):
        found = replayed(lab.store(study, rows, declared, **settings), device=device)
        assert (found["verdict"], found["best"]) == (verdict, "adapters/one"), found["text"]


@pytest.mark.parametrize("device", DEVICES)
def test_the_model_is_put_where_it_was_asked_for(study, device):
    model = loading.load_model(open_checkpoint(study / "base", Access()), Loading(), device)
    assert {weight.device.type for weight in model.parameters()} == {"cpu" if device == "cpu" else "cuda"}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("decoding", [{}, lab.SAMPLING], ids=["greedy", "sampled"])
@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
def test_each_type(study, replayed, dtype, decoding, device):
    rows = lab.generated(lab.adapted(on_gpu(study, dtype), study / "adapters/one"), **decoding)
    assert_the_writer_is_named(replayed, study, rows, device, dtype=dtype, **decoding)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("stored", [False, True], ids=["on loading", "stored"])
@pytest.mark.parametrize("quantization", QUANTISED)
def test_each_quantisation(study, replayed, quantization, stored, device):
    model = on_gpu(study, quantization=quantization)
    if stored:
        tiny.save(study / "packed", model)
        shutil.copytree(study / "packed", study / "base", dirs_exist_ok=True)
    rows = lab.generated(lab.adapted(model, study / "adapters/one"))
    assert_the_writer_is_named(replayed, study, rows, device, dtype="bfloat16", quantization=quantization)


@pytest.mark.parametrize("quantization", [None, *QUANTISED])
def test_a_receipt_taken_on_the_gpu_is_held_against_the_files(study, checked, quantization):
    model = lab.adapted(on_gpu(study, quantization=quantization), study / "adapters/one")
    rows = [row | {"correct": True} for row in lab.generated(model)]
    for declared, status in (("adapters/one", 0), ("adapters/two", 1)):
        lab.store(study, rows, declared, receipt=audit.receipt(model), quantization=quantization)
        found = checked(study)
        assert found["status"] == status, found["text"]
        assert status or "verified (receipt)" in found["text"], found["text"]


@pytest.mark.parametrize(
    "decoding",
    [Decoding(), Decoding(0.8, 0.9, 40, 0.01), Decoding(0, 1, 0, 0, 1.3, 0.5, 0.2)],
    ids=["greedy", "sampled", "penalised"],
)
def test_a_score_does_not_depend_on_the_device(decoding):
    generator = torch.Generator().manual_seed(0)
    logits, written = 3 * torch.randn(300, 50, generator=generator), torch.randint(50, (300,), generator=generator)
    exchange = Exchange((1, 2), tuple(written.tolist()), False)
    here, there = (score_of(logits.to(device, copy=True), exchange, decoding, None) for device in ("cpu", gpu.DEVICE))
    assert vars(there) == pytest.approx(vars(here), rel=1e-4)


@pytest.mark.parametrize("room", [0, 250_000, 370_000])
def test_a_model_that_does_not_fit_is_spread_to_the_cpu(study, greedy, replayed, monkeypatch, room):
    whole, places = transformers.AutoModelForCausalLM.from_pretrained, set()

    def cramped(*arguments, **options):
        model, report = whole(*arguments, **options, max_memory={0: room, "cpu": 10**9})
        places.update(weight.device.type for weight in model.parameters())
        return model, report

    monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", cramped)
    assert_the_writer_is_named(replayed, study, greedy["one"], "auto")
    assert places == ({"cuda", "meta"} if room else {"cpu"})


@pytest.mark.parametrize("most", [1, 0])
def test_the_batch_is_halved_when_the_gpu_runs_out_of_memory(study, greedy, replayed, monkeypatch, most):
    whole, sizes = runner.response_logits, []

    def hungry(model, batch):
        sizes.append(len(batch))
        if len(batch) > most:
            torch.empty(2 * torch.cuda.mem_get_info()[1], dtype=torch.uint8, device=gpu.DEVICE)
        return whole(model, batch)

    monkeypatch.setattr(runner, "response_logits", hungry)
    found = replayed(lab.store(study, greedy["one"]), device=gpu.DEVICE)
    assert found["verdict"] == "confirmed" and max(sizes) > 1 if most else "memory ran out" in found["explanation"]
