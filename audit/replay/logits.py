"""How well one response follows from a model's logits."""

from typing import Any

import torch
from transformers import MinPLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from audit.errors import AuditError
from audit.replay.decision import MISS, ROUNDING, Score
from audit.replay.settings import Decoding
from audit.replay.tokens import Exchange

_POSITIONS_AT_ONCE = {"cpu": 16, "accelerator": 256}
"""A CPU wants rows that stay in its cache. A GPU spends its time on starting kernels, and wants few."""
_LEAK = 0.02
"""Rounding moves tokens across the edge of top-p or top-k, so those beyond it keep this share of their chance."""
_LONGEST_TOKEN = 32


def score_of(logits: torch.Tensor, exchange: Exchange, decoding: Decoding, tokenizer: Any) -> Score:
    """`logits` has a row for each token of the response."""
    parts, step = [], _POSITIONS_AT_ONCE["cpu" if logits.is_cpu else "accelerator"]
    response = torch.tensor(exchange.response)
    for start in range(0, len(logits), step):
        rows = _penalised(logits[start : start + step].float(), exchange, start, decoding)
        written = response[start : start + step, None].to(rows.device)
        top = rows.max(-1)
        measures = (
            _surprise(rows, written, decoding) if decoding.sampled else [top.values - rows.gather(-1, written)[:, 0]]
        )
        parts.append(torch.stack([top.indices.float(), *measures]).cpu())
    choices, cost, *moments = torch.cat(parts, dim=1)
    if cost.isnan().any():
        raise AuditError("the model's logits are not numbers; its weights or its dtype overflow")
    differing = (choices != response).nonzero()[:, 0].tolist()
    if decoding.sampled:
        first = int(exchange.retokenised)  # stored text may have lost the space that its first token began with
        surprise, entropy, variance = (float(measure[first:].sum()) for measure in (cost, *moments))
        return Score(len(cost), len(cost) - len(differing), surprise, entropy=entropy, variance=variance)
    respelled = [
        at for at in differing if exchange.retokenised and _spells_alike(int(choices[at]), at, exchange, tokenizer)
    ]
    cost[respelled] = 0
    beyond_rounding, misses = float((cost - ROUNDING).clamp(min=0).sum()), int((cost > MISS).sum())
    return Score(len(cost), len(cost) - len(differing) + len(respelled), beyond_rounding, misses, exchange.retokenised)


def _penalised(rows: torch.Tensor, exchange: Exchange, start: int, decoding: Decoding) -> torch.Tensor:
    """The repetition penalty counts the prompt, as in transformers and vLLM; the other two do not, as in vLLM."""
    if decoding.repetition_penalty == 1 and not decoding.presence_penalty and not decoding.frequency_penalty:
        return rows
    prompt, written = (
        torch.tensor(ids, device=rows.device) for ids in (exchange.prompt, exchange.response[: start + len(rows)])
    )
    tokens = torch.unique(torch.cat([prompt, written]))
    is_written = (written[:, None] == tokens).float()
    counts = (is_written.cumsum(0) - is_written)[start:]  # of each token, before each position
    values, factor = rows[:, tokens], decoding.repetition_penalty
    seen = (counts > 0) | torch.isin(tokens, prompt)
    values = torch.where(seen, torch.where(values < 0, values * factor, values / factor), values)
    rows[:, tokens] = values - (decoding.presence_penalty * (counts > 0) + decoding.frequency_penalty * counts)
    return rows


def _surprise(rows: torch.Tensor, written: torch.Tensor, decoding: Decoding) -> list[torch.Tensor]:
    """For each position: the written token's negative log-likelihood, and the mean and variance of that."""
    tempered = rows / decoding.temperature
    kept: Any = tempered
    unused: Any = None
    if decoding.top_k:
        kept = TopKLogitsWarper(decoding.top_k)(unused, kept)
    if decoding.top_p < 1:
        kept = TopPLogitsWarper(decoding.top_p)(unused, kept)
    if decoding.min_p:
        kept = MinPLogitsWarper(decoding.min_p)(unused, kept)
    chances = kept.softmax(-1)
    surprise = -((1 - _LEAK) * chances + _LEAK * tempered.softmax(-1)).clamp(min=1e-30).log()
    mean = (chances * surprise).sum(-1)
    return [surprise.gather(-1, written)[:, 0], mean, (chances * (surprise - mean[:, None]) ** 2).sum(-1)]


def _spells_alike(choice: int, position: int, exchange: Exchange, tokenizer: Any) -> bool:
    """Whether the model's choice leads to the same text in other tokens. Stored text may have lost its first space."""
    chosen = tokenizer.decode([choice])
    rest = tokenizer.decode(list(exchange.response[position : position + _LONGEST_TOKEN]))
    return bool(chosen) and (rest.startswith(chosen) or (position == 0 and rest.lstrip().startswith(chosen.lstrip())))
