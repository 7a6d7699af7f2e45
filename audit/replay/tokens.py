"""A prompt and its response as the token ids that the model saw and wrote."""

from dataclasses import dataclass
from typing import Any

from audit.errors import AuditError
from audit.evidence.stored import Settings
from audit.replay.prompts import Prompt
from audit.replay.responses import Response
from audit.replay.settings import stated, switch

MOST_RESPONSE_TOKENS = 256
"""Many short stretches say more about a run than one long response."""


@dataclass(frozen=True)
class Exchange:
    prompt: tuple[int, ...]
    response: tuple[int, ...]
    retokenised: bool
    """The response's ids were made from its text, so the model may have split it in another way."""


class Encoder:
    def __init__(self, tokenizer: Any, settings: Settings) -> None:
        self._tokenizer = tokenizer
        self._special = switch(stated(settings, "add_special_tokens", "add_bos_token"))
        thinking = switch(stated(settings, "enable_thinking"))
        self._template_options = {} if thinking is None else {"enable_thinking": thinking}
        ends = stated(settings, "eos_token_id")
        self._ends = [tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])]

    def exchange(self, prompt: Prompt, response: Response) -> Exchange:
        before = self._prompt_ids(prompt)
        written = self._stored_ids(before, response)
        return Exchange(
            before, (written or self._continuation(before, response.text))[:MOST_RESPONSE_TOKENS], not written
        )

    def _ids(self, text: str, *, special: bool = False) -> tuple[int, ...]:
        whole_characters = text.encode(errors="replace").decode()
        return tuple(self._tokenizer(whole_characters, add_special_tokens=special, verbose=False).input_ids)

    def _prompt_ids(self, prompt: Prompt) -> tuple[int, ...]:
        if isinstance(prompt, str):
            has_start = bool(self._tokenizer.bos_token) and prompt.startswith(self._tokenizer.bos_token)
            return self._ids(prompt, special=not has_start if self._special is None else self._special)
        if all(type(token) is int for token in prompt):
            return tuple(prompt)
        if not all(isinstance(message, dict) for message in prompt):
            raise AuditError("its prompts are lists, but of neither chat messages nor token ids")
        if not self._tokenizer.chat_template:
            raise AuditError("it stores messages, but the model has no chat template; give a `prompt` in audit.toml")
        messages = prompt[:-1] if prompt[-1].get("role") == "assistant" else prompt
        try:  # transformers renders it in Jinja's sandbox
            text = self._tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True, **self._template_options
            )
        except Exception as error:  # a template's expressions can fail in any way that Python's can
            raise AuditError(f"the model's chat template fails on its messages: {error}") from error
        return self._ids(text, special=bool(self._special))

    def _stored_ids(self, before: tuple[int, ...], response: Response) -> tuple[int, ...]:
        """Nothing unless they spell the stored text, which is what the scores rest on."""
        ids = response.token_ids or ()
        ids = ids[len(before) :] if ids[: len(before)] == before else ids
        end = next((position + 1 for position, token in enumerate(ids) if token in self._ends), len(ids))
        if not all(0 <= token < len(self._tokenizer) for token in ids[:end]):
            return ()
        spellings = (self._tokenizer.decode(list(ids[:end]), skip_special_tokens=skip) for skip in (True, False))
        return ids[:end] if any(text.strip().startswith(response.text.strip()) for text in spellings) else ()

    def _continuation(self, before: tuple[int, ...], text: str) -> tuple[int, ...]:
        """SentencePiece puts a space before a text's first word, so the response is split where it stood."""
        tail = self._tokenizer.decode([token for token in before[-4:] if 0 <= token < len(self._tokenizer)])
        lead, joined = self._ids(tail), self._ids(tail + text)
        return joined[len(lead) :] if joined[: len(lead)] == lead else self._ids(text)
