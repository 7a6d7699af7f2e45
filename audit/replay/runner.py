"""Feeds responses through one model at a time, switching adapters on it."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import torch

from audit.errors import AuditError
from audit.replay import loading
from audit.replay.decision import Score
from audit.replay.lineup import Candidate
from audit.replay.logits import score_of
from audit.replay.settings import Decoding, Loading
from audit.replay.tokens import Exchange
from audit.weights.arrays import TorchArrays
from audit.weights.checkpoint import Checkpoint

_BATCH_TOKENS = {"cpu": 256, "accelerator": 8192}
"""A CPU gains nothing from more, and the logits would outgrow a small model."""

_Scorer = Callable[[torch.Tensor, Exchange], Score]


class Runner:
    def __init__(self, device: str) -> None:
        if device != "auto":
            TorchArrays(device)  # says why a device cannot be used
        self._device = device
        on_cpu = device == "cpu" or (device == "auto" and not torch.cuda.is_available())
        self.batch_tokens = _BATCH_TOKENS["cpu" if on_cpu else "accelerator"]
        self._resident: object = None
        self._core: Any = None
        self._wrapped: Any = None
        self._labels: dict[object, str] = {}
        self._scores: dict[object, dict[Exchange, Score]] = {}

    def holds(self, candidate: Candidate, how: Loading) -> bool:
        return self._resident == _residence(candidate, how)

    def load(self, candidate: Candidate, how: Loading) -> None:
        try:
            if not self.holds(candidate, how):
                self._release()
                self._core = loading.load_model(candidate.model, how, self._device)
                self._resident = _residence(candidate, how)
            for adapter in candidate.adapters:
                if _files(adapter) not in self._labels:
                    label = f"replayed{len(self._labels):04d}"
                    self._wrapped = loading.add_adapter(self._core, self._wrapped, adapter, label)
                    self._labels[_files(adapter)] = label
        except AuditError:
            self._release()  # an adapter may have been loaded halfway
            raise

    def _release(self) -> None:
        if self._core is not None:
            self._resident = self._core = self._wrapped = None
            self._labels = {}
            gc.collect()
            torch.cuda.empty_cache()

    def scores(
        self, candidate: Candidate, exchanges: Sequence[Exchange], how: Loading, decoding: Decoding, tokenizer: Any
    ) -> list[Score]:
        """No exchange is fed through the same weights twice."""
        known = self._scores.setdefault((_files(candidate.model, *candidate.adapters), how, decoding), {})
        if waiting := sorted(dict.fromkeys(one for one in exchanges if one not in known), key=_length):
            self.load(candidate, how)
            self._refuse_unfit(candidate, waiting)
            with self._switched_to(candidate), torch.inference_mode():
                known.update(self._in_batches(waiting, partial(score_of, decoding=decoding, tokenizer=tokenizer)))
        return [known[exchange] for exchange in exchanges]

    def _refuse_unfit(self, candidate: Candidate, exchanges: Sequence[Exchange]) -> None:
        config = self._core.config.get_text_config()
        if not all(0 <= token < config.vocab_size for one in exchanges for token in one.prompt + one.response):
            raise AuditError(f"the responses or prompts hold tokens that {candidate.model.name} does not have")
        longest, window = max(map(_length, exchanges)), getattr(config, "max_position_embeddings", None)
        if window and longest > window:
            raise AuditError(f"an item has {longest:,} tokens, but {candidate.model.name} takes {window:,}")

    @contextmanager
    def _switched_to(self, candidate: Candidate) -> Iterator[None]:
        if candidate.adapters:
            labels = [self._labels[_files(adapter)] for adapter in candidate.adapters]
            self._wrapped.base_model.set_adapter(labels, inference_mode=True)
        with self._wrapped.disable_adapter() if self._wrapped and not candidate.adapters else nullcontext():
            yield

    def _in_batches(self, waiting: list[Exchange], score: _Scorer) -> Iterator[tuple[Exchange, Score]]:
        """`waiting` runs from short to long, so that a batch holds little padding."""
        while waiting:
            batch = waiting[-max(1, self.batch_tokens // _length(waiting[-1])) :]
            try:
                scores = self._scored(batch, score)
            except (RuntimeError, MemoryError) as error:
                if isinstance(error, RuntimeError) and "memory" not in str(error):
                    raise
                if len(batch) == 1:
                    raise AuditError(f"memory ran out on one item of {_length(batch[0]):,} tokens") from error
                self.batch_tokens = len(batch) // 2 * _length(batch[-1])
                continue
            yield from zip(batch, scores, strict=True)
            waiting = waiting[: -len(batch)]

    def _scored(self, batch: list[Exchange], score: _Scorer) -> list[Score]:
        """The logits end with this call, so that they take no memory from the next batch or a second try."""
        logits = response_logits(self._core, batch).split([len(one.response) for one in batch])
        return list(map(score, logits, batch, strict=True))


def response_logits(model: Any, batch: Sequence[Exchange]) -> Any:
    """A row for each response token. Only these positions reach the output layer.

    A causal model does not see padding on the right, so no mask is needed, whatever its kind of attention.
    """
    ids = torch.zeros(len(batch), max(map(_length, batch)), dtype=torch.long)
    wanted = torch.zeros_like(ids, dtype=torch.bool)
    for row, exchange in enumerate(batch):
        ids[row, : _length(exchange)] = torch.tensor((exchange.prompt + exchange.response)[:-1])
        wanted[row, len(exchange.prompt) - 1 : _length(exchange)] = True

    def select(_: Any, inputs: tuple[torch.Tensor, ...]) -> torch.Tensor:
        return inputs[0][wanted.to(inputs[0].device)][None]

    with model.get_output_embeddings().register_forward_pre_hook(select):
        # Where the first layer is offloaded the model has no device, and accelerate moves the input.
        return model(input_ids=ids if model.device.type == "meta" else ids.to(model.device), use_cache=False).logits[0]


def _length(exchange: Exchange) -> int:
    """The last token is predicted, and not fed."""
    return len(exchange.prompt) + len(exchange.response) - 1


def _files(*checkpoints: Checkpoint) -> object:
    return tuple((one.config_path, next(iter(one.tensors.values())).source.path) for one in checkpoints)


def _residence(candidate: Candidate, how: Loading) -> object:
    """Candidates that agree in this can share one loaded model."""
    apart = any(map(loading.needs_own_base, candidate.adapters))
    return _files(candidate.model, *(candidate.adapters if apart else ())), how
