import random

import accelerate
import pytest
import torch
import transformers
from weights import tiny

from audit.errors import AuditError
from audit.replay import runner
from audit.replay.decision import Score, decide
from audit.replay.logits import score_of
from audit.replay.settings import Decoding
from audit.replay.tokens import Exchange
from replay import lab


def test_a_padded_batch_gives_the_logits_of_single_passes_and_none_for_prompts(writers):
    rng, model = random.Random(0), writers["base"]
    batch = [Exchange(*(tuple(rng.choices(range(160), k=rng.randint(1, 9))) for _ in "pr"), False) for _ in range(6)]
    alone = [model(torch.tensor([one.prompt + one.response])).logits[0, len(one.prompt) - 1 : -1] for one in batch]
    torch.testing.assert_close(runner.response_logits(model, batch), torch.cat(alone), atol=1e-4, rtol=0)


def test_the_cost_of_a_sample_is_its_cross_entropy():
    logits = 3 * torch.randn(40, 50, generator=torch.Generator().manual_seed(0))
    score = score_of(logits, Exchange((1,), tuple(range(40)), False), Decoding(0.7), None)
    assert score.cost == pytest.approx(
        torch.nn.functional.cross_entropy(logits / 0.7, torch.arange(40), reduction="sum").item()
    )
    assert score.entropy == pytest.approx(
        torch.distributions.Categorical(logits=logits / 0.7).entropy().sum().item(), rel=1e-4
    )


def test_penalties_count_only_what_came_before_each_token():
    logits, prompt, written = torch.randn(40, 12, generator=torch.Generator().manual_seed(0)), (1, 2, 2), []
    for row in logits.clone():
        for token in {*prompt, *written}:
            row[token] *= 1.5 if row[token] < 0 else 1 / 1.5
            row[token] -= 0.4 * (token in written) + 0.3 * written.count(token)
        written.append(int(row.argmax()))
    decoding = Decoding(repetition_penalty=1.5, presence_penalty=0.4, frequency_penalty=0.3)
    assert score_of(logits, Exchange(prompt, tuple(written), False), decoding, None).agreeing == 40


def test_a_sample_is_not_held_to_a_first_token_that_may_have_been_stripped():
    logits = 20.0 * torch.eye(3)[[0, 1]]
    with_ids, from_text = (
        score_of(logits, Exchange((1,), (2, 1), flag), Decoding(1.0), None) for flag in (False, True)
    )
    assert (round(with_ids.cost), round(from_text.cost)) == (20, 0)


def test_another_split_of_the_same_text_is_no_miss():
    class Pieces:
        def decode(self, ids):
            return "".join(["ab", "a", "x"][token] for token in ids)

    def misses(choice, retokenised):
        return score_of(9.0 * torch.eye(3)[[choice]], Exchange((2,), (0,), retokenised), Decoding(), Pieces()).misses

    assert (misses(1, True), misses(2, True), misses(1, False)) == (0, 1, 1)


def test_one_odd_response_decides_nothing():
    clean, odd = Score(20, 20, 0.0), Score(20, 2, 200.0, misses=18)
    scores = [[odd] + [clean] * 19, [clean] * 20]
    decision = decide(lambda numbers, count: {n: scores[n][:count] for n in numbers}, 2, 20, sampled=False)
    assert decision.verdict == "undecidable"


@pytest.mark.parametrize("most", [1, 0])
def test_the_batch_is_halved_when_memory_runs_out(study, greedy, replayed, monkeypatch, most):
    whole = runner.response_logits

    def cramped(model, batch):
        if len(batch) > most:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return whole(model, batch)

    monkeypatch.setattr(runner, "response_logits", cramped)
    found = replayed(lab.store(study, greedy["one"]))
    assert found["verdict"] == "confirmed" if most else "memory ran out" in found["explanation"]


def test_the_batch_is_halved_when_memory_runs_out_in_scoring(study, greedy, replayed, monkeypatch):
    def cramped(logits, exchange, **options):
        if logits.untyped_storage().nbytes() > logits.nbytes:  # the logits of other items are held too
            raise torch.OutOfMemoryError("CUDA out of memory")
        return score_of(logits, exchange, **options)

    monkeypatch.setattr(runner, "score_of", cramped)
    assert replayed(lab.store(study, greedy["one"]))["verdict"] == "confirmed"


@pytest.mark.parametrize("away", ["model.embed_tokens", "model.layers.1", "lm_head"])
def test_plain_adapters_work_on_an_offloaded_model(study, writers, greedy, replayed, monkeypatch, away):
    tiny.save_adapter(study / "adapters/dora", writers["base"], use_dora=True)
    whole = transformers.AutoModelForCausalLM.from_pretrained

    def cramped(*arguments, **options):
        model, report = whole(*arguments, **options | {"device_map": "cpu"})
        accelerate.cpu_offload(model.get_submodule(away), torch.device("cpu"))
        return model, report

    monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", cramped)
    found = replayed(lab.store(study, greedy["one"], "adapters/two"))
    assert (found["verdict"], found["best"]) == ("refuted", "adapters/one")
    assert "adapters/dora needs the whole model in memory" in found["text"]


def test_a_device_that_is_not_there_is_named():
    with pytest.raises(AuditError, match="cannot use --device cuda:99"):
        runner.Runner("cuda:99")
