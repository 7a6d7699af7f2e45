"""The prompt of each row: stored with it, or made by a template in the manifest."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

lazy from jinja2 import StrictUndefined
lazy from jinja2.sandbox import ImmutableSandboxedEnvironment

from audit.errors import AuditError
from audit.evidence import names
from audit.evidence.column import Column, level_text
from audit.evidence.experiment import Experiment
from audit.evidence.manifest import matches
from audit.evidence.run import Run
from audit.evidence.table import ItemTable
from audit.replay.settings import stated

Prompt = str | list[Any]
"""Text, chat messages, or token ids."""

_FIELDS = ("prompt_token_ids", "prompt_ids", "rendered_prompt", "prompt_text", "prompt", "messages")


def prompts_of(run: Run, experiment: Experiment) -> Callable[[int], Prompt | None]:
    """From a row's number to its prompt."""
    relative = experiment.relative(run.path)
    entries = [entry for entry in experiment.manifest.results if matches(relative, entry["path"])]
    template = next((entry["prompt"] for entry in reversed(entries) if "prompt" in entry), None)
    if template is None and (stored := _prompt_columns(run.table)):
        return lambda row: _stored_prompt(stored, row)
    data, position = _data_set(run, experiment)
    if template is not None:
        return lambda row: _filled(template, _fields(data, position(row)) | _fields(run.table, row))
    if data and (stored := _prompt_columns(data)):
        return lambda row: _stored_prompt(stored, position(row))
    raise AuditError("it stores no `prompt` or `messages`; give a `prompt` template under [[results]] in audit.toml")


def _prompt_columns(table: ItemTable) -> list[Column]:
    return [column for name in _FIELDS if (column := table.find(name))]


def _stored_prompt(columns: list[Column], row: int | None) -> Prompt | None:
    values = () if row is None else (column.values[row] for column in columns)
    return next((value for value in values if value and isinstance(value, str | list)), None)


def _data_set(run: Run, experiment: Experiment) -> tuple[ItemTable | None, Callable[[int], int | None]]:
    """The data file that the run names, and where each of the run's rows is in it."""
    recorded = stated(run.settings, "data")
    path = experiment.resolve(recorded, run.path) if isinstance(recorded, str) else None
    if path and path.is_file() and run.roles.key:
        ours = run.table.column(run.roles.key[-1])
        for data in experiment.read(path).tables:
            theirs = data.table.find(ours.name) or data.table.find((data.roles.key or ("",))[-1])
            if theirs and len(theirs.levels) == data.table.size:
                positions = {level: row for row, level in enumerate(theirs.levels)}
                return data.table, [positions.get(level_text(value)) for value in ours.values].__getitem__
    return None, lambda _: None


def _fields(table: ItemTable | None, row: int | None) -> dict[str, Any]:
    if table is None or row is None:
        return {}
    values = {name: column.values[row] for name, column in table.columns.items() if len(column.steps) == 1}
    values = {name: value for name, value in values.items() if value is not None}
    return {names.plain(name): value for name, value in values.items()} | values


def _filled(template: str | list[Mapping[str, str]], fields: dict[str, Any]) -> Prompt:
    try:
        if isinstance(template, str):
            return str(_compiled(template).render(fields))
        return [{"role": turn["role"], "content": _compiled(turn["content"]).render(fields)} for turn in template]
    except Exception as error:  # a template's expressions can fail in any way that Python's can
        raise AuditError(f"the manifest's prompt template fails: {error}") from error


@cache
def _compiled(template: str) -> Any:
    return ImmutableSandboxedEnvironment(undefined=StrictUndefined, keep_trailing_newline=True).from_string(template)
