"""A run's stored responses, and the order in which they are replayed."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from audit.errors import AuditError
from audit.evidence import names
from audit.evidence.column import Column, level_text
from audit.evidence.run import Run
from audit.evidence.stored import Setting, Settings
from audit.replay.settings import label_says_sampled

_TOKEN_IDS = (
    *("response_token_ids", "completion_token_ids", "output_token_ids", "generated_token_ids", "token_ids"),
    *("response_ids", "completion_ids", "output_ids", "generated_ids"),
)
_KINDS = ("kind", "decoding", "decode")


@dataclass(frozen=True)
class Response:
    row: int
    item: str
    text: str
    token_ids: tuple[int, ...] | None
    sampled: bool | None
    """None where only the run's settings can tell."""
    temperature: Any


def responses_of(run: Run) -> list[Response]:
    """Those that were decoded alike. Greedy ones are taken where there are any, because they say more."""
    groups = defaultdict(list)
    for response in stored_responses(run):
        groups[response.sampled, str(response.temperature)].append(response)
    if not groups:
        raise AuditError("it stores no responses; if it does, name their field as `response` in audit.toml")
    return max(groups.values(), key=lambda alike: (alike[0].sampled is False or alike[0].temperature == 0, len(alike)))


def settings_for(run: Run, response: Response) -> Settings:
    """A temperature that is stored with a response outranks the file's."""
    if response.temperature is None:
        return run.settings
    return {**run.settings, "temperature": Setting(response.temperature, run.table.locate(response.row))}


def responses_digest(run: Run) -> str:
    """Changes with the responses, and not with the file's layout."""
    return hashlib.sha256(ascii([(found.item, found.text) for found in stored_responses(run)]).encode()).hexdigest()


def stored_responses(run: Run) -> Iterator[Response]:
    if not run.roles.response:
        return
    texts, wanted = run.table.column(run.roles.response), set(run.rows.tolist())
    keys = [run.table.column(field).values for field in run.roles.key]
    ids, kinds, temperatures = (_beside(run, texts, fields) for fields in (_TOKEN_IDS, _KINDS, ("temperature",)))
    by_name = False if "greedy" in names.split_words(texts.name) else None
    owners = range(run.table.size) if texts.owners is None else texts.owners.tolist()
    for row, text, tokens, kind, temperature in zip(owners, texts.values, ids, kinds, temperatures, strict=True):
        if row in wanted and isinstance(text, str) and text.strip():
            item = "/".join(level_text(key[row]) for key in keys) or str(row)
            are_ids = isinstance(tokens, list) and all(type(token) is int for token in tokens)
            sampled = label_says_sampled(kind) if by_name is None else by_name
            yield Response(row, item, text, tuple(tokens) if are_ids else None, sampled, temperature)


def _beside(run: Run, texts: Column, fields: Iterable[str]) -> Iterable[Any]:
    """The values of a field in the same record as each response."""
    siblings = {names.leaf(c.name): c for c in run.table.columns.values() if c.steps[:-1] == texts.steps[:-1]}
    return next((siblings[field].values for field in fields if field in siblings), [None] * len(texts.values))


def shuffled(responses: list[Response]) -> list[Response]:
    """Every run of a data set gets the same order, so that responses which they share are scored once."""
    return sorted(responses, key=lambda response: hashlib.sha256(ascii(response.item).encode()).digest())


def telling_first(responses: list[Response], others: Iterable[Run]) -> list[Response]:
    """Those that the fewest other arms wrote too, in turn with the rest.

    Taking only the first kind would hide a run of which another arm wrote a part.
    """
    echoes: dict[tuple[str, str], int] = defaultdict(int)
    for other in others:
        for said in {(response.item, response.text) for response in stored_responses(other) if not response.sampled}:
            echoes[said] += 1
    telling = sorted(responses, key=lambda response: echoes[response.item, response.text])
    return list(dict.fromkeys(chain.from_iterable(zip(telling, responses, strict=True))))
