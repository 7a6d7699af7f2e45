"""Finds the numbers in a write-up that were true of an earlier version of the evidence."""

import hashlib
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from audit.errors import AuditError
from audit.evidence import names
from audit.evidence.evaluate import Value, evaluate
from audit.evidence.experiment import Experiment
from audit.evidence.quantity import Measure, Quantity
from audit.evidence.run import runs_in
from audit.evidence.statement import Printed, Source, Statement
from audit.evidence.stored import ResultFile, StoredValue
from audit.history.repository import Commit, Repository
from audit.memo import remembered
from audit.readers.content import read_text
from audit.readers.reader import read_file

_CHANCE = 0.02
"""How likely it may be that an unlinked number equals some changed value by luck."""


@dataclass(frozen=True)
class Superseded:
    statement: Statement
    path: Path
    """The evidence that changed."""
    then: Value
    now: Value
    written_in: Commit
    changed_in: Commit | None
    """None if the change is not committed yet."""
    settings: list[str]
    """The settings that changed with it."""

    @property
    def literals(self) -> list[str]:
        """The ways to write the old value that are too exact to occur elsewhere by luck."""
        printed, then = self.statement.printed, self.then
        found = [printed.text] if _is_distinctive(printed, 1) else []
        found += [f"{round(then.number * then.n)}/{then.n}"] if then.binary and then.n and then.n >= 20 else []
        if 0.1 <= then.number < 1 and round(then.number, 3) != round(then.number, 2):
            found += [f"{then.number:.3f}", f"{then.number:.1%}"]
        return found


class Versions:
    """The earlier versions of an experiment."""

    def __init__(self, experiment: Experiment, repository: Repository) -> None:
        self._experiment, self._repository = experiment, repository
        self._files = {file.path: file for file in experiment.files}
        self._changed = remembered(self._changed_since)
        self._blob_id = cache(compute_blob_id)
        self._moved: dict[Commit, list[tuple[Path, Value, Value]]] = {}

    def superseded(self, claims: Sequence[Statement]) -> Iterator[Superseded]:
        doubtful = defaultdict(list)
        for claim in claims:
            if not claim.agrees and claim.printed.role == "value" and not claim.printed.bound:
                doubtful[claim.location.path].append(claim)
        for path, found in doubtful.items():
            if not path.is_relative_to(self._repository.root):
                continue
            written = self._written_in(path, {claim.location.line or 1 for claim in found})
            for claim in found:
                if commit := written.get(claim.location.line or 1):
                    yield from self._as_written(claim, commit)

    def _written_in(self, path: Path, numbers: set[int]) -> dict[int, Commit]:
        """For each line, the commit since which the report has held it unchanged. An uncommitted line has none."""
        lines = read_text(path).split("\n")
        written: dict[int, Commit] = {}
        for commit in self._repository.versions(path):
            then = (self._repository.content(commit, path) or b"").decode("utf-8-sig", errors="replace")
            held = set(map(str.strip, then.split("\n")))
            numbers = {number for number in numbers if lines[number - 1].strip() in held}
            if not numbers:
                break
            written |= dict.fromkeys(numbers, commit)
        return written

    def _changed_since(self, commit: Commit) -> dict[Path, ResultFile]:
        """The result files that were different at a commit, as they were."""
        changed = {}
        for path, blob in self._repository.blobs(commit, self._experiment.root).items():
            if path in self._files and self._blob_id(path, len(blob)) != blob:
                with tempfile.TemporaryDirectory() as folder:
                    copy = Path(folder, path.name)
                    copy.write_bytes(self._repository.content(commit, path) or b"")
                    try:
                        changed[path] = read_file(copy)
                    except AuditError:  # it was no evidence then
                        continue
        return changed

    def _as_written(self, claim: Statement, commit: Commit) -> Iterator[Superseded]:
        changed = self._changed(commit)
        if claim.source:
            path = claim.source.location.path
            moved = [(path, *found) for found in _moved([claim.source], changed[path])] if path in changed else []
        else:
            moved = self._all_moved(commit)
            if not _is_distinctive(claim.printed, len({then.number for _, then, _ in moved})):
                return
        for path, then, now in moved:
            if _quotes(claim.printed, then) and not _quotes(claim.printed, now):
                changed_in = self._repository.first_change(path, commit)
                yield Superseded(claim, path, then, now, commit, changed_in, _reset(changed[path], self._files[path]))
                return

    def _all_moved(self, commit: Commit) -> list[tuple[Path, Value, Value]]:
        if commit not in self._moved:
            changed = self._changed(commit).items()
            self._moved[commit] = [
                (p, *found) for p, old in changed for found in _moved(_headline(self._files[p]), old)
            ]
        return self._moved[commit]


def compute_blob_id(path: Path, length: int) -> str:
    """Git's id of a file as it stands, worked out here so that none of the repository's filters runs."""
    content = path.read_bytes()
    return hashlib.new("sha1" if length == 40 else "sha256", b"blob %d\0" % len(content) + content).hexdigest()


def _reset(old: ResultFile, new: ResultFile) -> list[str]:
    known = {spelling for spellings in names.SETTINGS.values() for spelling in spellings} | {"thinking", "think"}
    both = [(name, old.settings[name].value, now.value) for name, now in new.settings.items() if name in old.settings]
    return [f"{name} {then} → {now}" for name, then, now in both if then != now and names.leaf(name) in known]


def _headline(file: ResultFile) -> list[Source]:
    rates = [Quantity(run.table, Measure(field), run.where) for run in runs_in(file) for field in run.outcomes]
    return [*rates, *file.values]


def _moved(sources: Sequence[Source], old: ResultFile) -> Iterator[tuple[Value, Value]]:
    """The earlier and the present value of each source that has changed."""
    stored = {(value.keys, value.labels): value for value in old.values}
    tables = {rows.table.name: rows.table for rows in old.tables}
    for source in sources:
        if isinstance(source, StoredValue):
            earlier = stored.get((source.keys, source.labels))
            pair = (Value(earlier.number), Value(source.number)) if earlier else None
        else:
            pair = (
                _evaluated(source, replace(source, table=tables[source.table.name]))
                if source.table.name in tables
                else None
            )
        if pair and pair[0].number != pair[1].number:
            yield pair


def _evaluated(now: Quantity, then: Quantity) -> tuple[Value, Value] | None:
    try:
        if now.reducer == "sum" and now.table.column(now.measure.field).binary:  # a count of successes, out of all
            now, then = replace(now, reducer="mean"), replace(then, reducer="mean")
        return evaluate(then), evaluate(now)
    except AuditError, TypeError, ValueError:  # the field was absent then, or held no numbers
        return None


def _quotes(printed: Printed, value: Value) -> bool:
    if value.number > 1 and printed.total:  # a stored count of successes
        return value.number == printed.number
    return printed.reads_as(value.number) and not (printed.total and value.binary and value.n != printed.total)


def _is_distinctive(printed: Printed, rivals: int) -> bool:
    """Whether a number has so many digits that it would hardly match one of the changed values by luck."""
    if printed.total:
        return printed.total >= 20 and 0 < printed.number < printed.total and rivals / printed.total**1.5 <= _CHANCE
    return printed.digits >= 3 and rivals / 10**printed.digits <= _CHANCE
