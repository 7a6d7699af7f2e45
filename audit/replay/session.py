"""Replays the runs of one experiment, which share a loaded model and every score."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from audit.errors import AuditError
from audit.evidence.experiment import Experiment
from audit.evidence.run import Run
from audit.evidence.stored import Settings
from audit.replay.decision import Decision, Score, decide
from audit.replay.lineup import Lineup, Overrides, line_up
from audit.replay.outcome import Replay, Ruling, ruling_on
from audit.replay.prompts import Prompt, prompts_of
from audit.replay.record import Recorder
from audit.replay.responses import Response, responses_of, settings_for, shuffled, telling_first
from audit.replay.settings import Decoding, Loading, decoding_of, loadings_of
from audit.replay.tokens import Encoder, Exchange
from audit.weights.checkpoint import Checkpoint, json_object
from audit.weights.hub_kernels import refuse_hub_kernels
from audit.weights.inquiry import Inquiry

if TYPE_CHECKING:
    from audit.replay.runner import Runner

_LIBRARIES = ("torch", "transformers", "peft", "accelerate")


@dataclass(frozen=True)
class Request:
    device: str = "auto"
    overrides: Overrides = field(default_factory=Overrides)
    every_item: bool = False
    recording: bool = False


class Session:
    def __init__(self, experiment: Experiment, inquiries: dict[Run, Inquiry], request: Request) -> None:
        self._experiment, self._inquiries, self._request = experiment, inquiries, request
        self._tokenizer = cache(_load_tokenizer)
        self._recorder = Recorder()

    @cached_property
    def runner(self) -> Runner:
        if missing := [name for name in _LIBRARIES if not find_spec(name)]:
            raise AuditError(f"replay needs {missing[0]}; install the `models` extra: pip install '.[models]'")
        refuse_hub_kernels()
        from audit.replay.runner import Runner

        return Runner(self._request.device)

    def replay(self, run: Run) -> Replay:
        """What stands in the way is the explanation of an undecidable verdict."""
        try:
            return self._replayed(run)
        except AuditError as error:
            return Replay(run.condition, run.path, Ruling("undecidable", str(error)))

    def _replayed(self, run: Run) -> Replay:
        trial = self.trial(run)
        attempts = []
        for how, decoding in trial.readings():
            attempts.append((trial.decided(how, decoding, stop_early=not self._request.every_item), how, decoding))
            if attempts[-1][0].ground != "nothing fits":
                break
        decision, how, decoding = next((one for one in attempts if one[0].ground != "nothing fits"), attempts[0])
        candidates = trial.lineup.candidates
        ruling = ruling_on(decision, candidates, _likely_causes(how, decoding))
        declared, best = candidates[0], candidates[decision.best]
        return Replay(
            run.condition,
            run.path,
            ruling,
            responses=len(trial.prompted),
            candidates=tuple(candidate.name for candidate in candidates),
            decision=decision,
            reading=f"{decoding}, on {declared.model.name} in {how}",
            left_out=tuple(trial.lineup.left_out),
            entry=self._recorder.entry(run, ruling, declared, best) if self._request.recording else None,
        )

    def trial(self, run: Run) -> Trial:
        responses, prompt_of = responses_of(run), prompts_of(run, self._experiment)
        prompted = {response: prompt for response in responses if (prompt := prompt_of(response.row))}
        if not prompted:
            raise AuditError("none of its responses has a prompt")
        others = [other for other in self._inquiries if other is not run]
        lineup = line_up(self._inquiries[run], self._request.overrides)
        if unused := len(run.rows) - len({response.row for response in prompted}):
            lineup.left_out.append(
                f"{unused:,} of the rows lack a prompt or a response, or were decoded in another way"
            )
        declared, runner = lineup.candidates[0], self.runner
        # An adapter that was saved with a tokenizer was trained with that one's chat template.
        source = next((one for one in declared.adapters if one.file("tokenizer.json")), declared.model)
        tokenizer = self._tokenizer(declared.model, source)
        return Trial(runner, lineup, prompted, others, settings_for(run, responses[0]), tokenizer)


def _load_tokenizer(model: Checkpoint, source: Checkpoint) -> Any:
    from audit.replay.loading import load_tokenizer

    return load_tokenizer(model, source)


@dataclass
class Trial:
    """One run's responses against its line-up."""

    runner: Runner
    lineup: Lineup
    prompted: dict[Response, Prompt]
    other_runs: Sequence[Run]
    settings: Settings
    tokenizer: Any

    def readings(self) -> list[tuple[Loading, Decoding]]:
        """The ways to read the settings. What a run leaves unsaid is off, or else the model's published default."""
        model, sampled = self.lineup.candidates[0].model, next(iter(self.prompted)).sampled
        published = json_object(model.file("generation_config.json"))
        decodings = dict.fromkeys(decoding_of(self.settings, sampled, defaults) for defaults in ({}, published))
        loadings = loadings_of(self.settings, stored_quantised=bool(model.config.get("quantization_config")))
        return [(how, decoding) for how in loadings for decoding in decodings]

    def ordered(self, decoding: Decoding) -> list[Response]:
        responses = shuffled(list(self.prompted))
        if decoding.sampled:  # choosing samples by what they say would make them look too surprising
            return responses
        distinct = {(str(self.prompted[response]), response.text): response for response in responses}
        return telling_first(list(distinct.values()), self.other_runs)

    def exchanges(self, responses: Sequence[Response]) -> list[Exchange]:
        encoder = Encoder(self.tokenizer, self.settings)
        exchanges = [encoder.exchange(self.prompted[response], response) for response in responses]
        if not all(exchange.prompt and exchange.response for exchange in exchanges):
            raise AuditError("the tokenizer makes no tokens of a prompt or response; is it the run's own?")
        return exchanges

    def decided(self, how: Loading, decoding: Decoding, *, stop_early: bool) -> Decision:
        responses = self.ordered(decoding)
        exchanges: list[Exchange] = []

        def score(numbers: Sequence[int], count: int) -> dict[int, list[Score]]:
            exchanges.extend(self.exchanges(responses[len(exchanges) : count]))
            candidates = self.lineup.candidates
            loaded_first = sorted(numbers, key=lambda number: not self.runner.holds(candidates[number], how))
            return {
                n: self.runner.scores(candidates[n], exchanges, how, decoding, self.tokenizer) for n in loaded_first
            }

        self._drop_unusable(self.exchanges(responses[:1]), how, decoding)
        count, sampled, assumed = len(self.lineup.candidates), decoding.sampled, decoding.assumed
        return decide(score, count, len(responses), sampled=sampled, assumed=assumed, stop_early=stop_early)

    def _drop_unusable(self, first: list[Exchange], how: Loading, decoding: Decoding) -> None:
        """An alternative that does not run is no reason to leave the declared weights unchecked."""
        for number, candidate in enumerate(list(self.lineup.candidates)):
            try:
                self.runner.scores(candidate, first, how, decoding, self.tokenizer)
            except AuditError as error:
                if not number:
                    raise
                self.lineup.candidates.remove(candidate)
                self.lineup.left_out.append(str(error))


def _likely_causes(how: Loading, decoding: Decoding) -> list[str]:
    return [
        "the model saw another prompt: a chat template, system message or examples that are not stored",
        f"it ran under another quantisation; it was replayed in {how}",
        f"it was decoded in another way, or the text was edited; it was replayed as {decoding}",
        "weights that are not among the candidates wrote them, such as another revision or a faulty merge",
    ]
