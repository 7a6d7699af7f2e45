"""Which rows a stored summary value is about."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from functools import lru_cache
from heapq import nsmallest
from itertools import chain, groupby, islice, pairwise
from operator import attrgetter

import numpy as np
from msgspec import Struct, structs

from audit.evidence import names
from audit.evidence.column import Indexes, numbered
from audit.evidence.experiment import Experiment
from audit.evidence.stored import ResultFile, Rows, StoredValue
from audit.evidence.table import Where
from audit.vocabulary.tokenization import build_stem_set, stem_word, tokenize_label
from audit.vocabulary.word_lists import EXCLUSIVE_CLASSES, GENERIC_TOKENS

_STRUCTURE = GENERIC_TOKENS | build_stem_set("all meta arm condition group item prediction sample response generation")
_TIED_TABLES = 3
_MANY_FOLDERS = 16
_RANKINGS_KEPT = 256
MOST_SERIES = 2000
"""In one file. Logs and dumps have a name of its own for each number, and each would be tried against every table."""


class Scope(Struct, frozen=True):
    rows: Rows
    where: Where
    shape: tuple[str, ...]
    """The value's keys, with `*` for each that names a group or a table."""
    unexplained: Where
    """Labels of the value that nothing in the table accounts for."""
    own: bool
    """Whether the summary can only be of this table: they share a file, or their names leave no doubt."""
    paired: bool = False
    """Whether the value's labels name the table, or it is the only table in the summary's folder."""
    named_apart: bool = False
    """Whether each has a name that the other lacks, as `tuned.meta.json` and `base.jsonl` do."""


class Tie(Struct, frozen=True, eq=False):
    """The scopes, in tables of one kind, that fit a value's labels equally well."""

    scopes: list[Scope]
    arrangement: int
    """The same for values that are stored alike and tied alike, whatever their last keys."""
    last_key: str | None
    """The value's own key as the scopes spell it, if it may name a group or a table."""


class _Candidate:
    """A table of items, ready to be matched against labels."""

    def __init__(self, rows: Rows, file: ResultFile, experiment: Experiment) -> None:
        table, roles = rows.table, rows.roles
        self.rows, self.file, self.folder = rows, file, str(file.path.parent)
        self.layout = (roles.key, roles.outcomes[:1], table.name.rpartition("/")[2])
        self.kind = frozenset((*roles.key, *roles.outcomes[:3], self.layout[-1]))
        spelled = [experiment.relative(table.location.path), table.name, *(level for _, level in rows.labels)]
        self.name = {word for text in spelled for word in tokenize_label(text)} - _STRUCTURE
        self.stem = _stem_words(file)
        self.labels = dict(rows.labels)
        self.levels: dict[str, list[str]] = defaultdict(list)
        for field in (*roles.labels, *roles.samples):
            for level in table.column(field).levels:
                self.levels[level].append(field)
        self.field_words = {word for field in table.columns for word in tokenize_label(field)}
        self._own_words = self.name - self.field_words

    def field_with(self, level: str, parent: str, taken: Container[str]) -> str | None:
        column = self.rows.table.find(_field_named(parent)) if parent else None
        if column and column.owners is None and column.kind != "nested" and level in column.level_set:
            return column.name
        if level not in self.levels:
            return None
        fields = [field for field in self.levels[level] if field not in taken]
        named = [field for field in fields if set(tokenize_label(field)) & set(tokenize_label(parent))]
        designed = [field for field in fields if field in (*self.rows.roles.conditions, *self.rows.roles.groups)]
        return next(iter(named or designed or [field for field in fields if not level.isdigit()]), None)

    def is_named_by(self, key: str) -> bool:
        own = _name_words(key)
        return bool(own) and own <= self._own_words


class _Pool:
    """The tables that the values of some files may be about."""

    def __init__(self, candidates: list[_Candidate]) -> None:
        self.candidates = candidates
        holders: dict[str, list[int]] = defaultdict(list)
        for position, candidate in enumerate(candidates):
            for word in candidate.name:
                holders[word].append(position)
        self._holders = {word: np.array(positions) for word, positions in holders.items()}
        self._fields = {
            names.plain(field) for found in candidates for field in (*found.rows.table.columns, *found.labels)
        }
        self._levels = {level for found in candidates for level in found.levels}
        self._naming: dict[str, bool] = {}
        _, self._kinds = numbered([candidate.kind for candidate in candidates])
        self._name_lengths = np.array([len(candidate.name) for candidate in candidates])
        self._folders: dict[str, int] = {}
        self._folder_of = np.array([self._folders.setdefault(one.folder, len(self._folders)) for one in candidates])
        self._rankings: dict[tuple[frozenset[str], str], list[list[Indexes]]] = {}

    def names_rows(self, key: str) -> bool:
        if key not in self._naming:
            holders = min((self._holders.get(word, ()) for word in _name_words(key)), key=len, default=())
            self._naming[key] = key in self._levels or any(self.candidates[at].is_named_by(key) for at in holders)
        return self._naming[key]

    def foreign(self, labels: Where) -> tuple[str, ...]:
        """The levels, among fields and their levels, that no table accounts for."""
        return tuple(
            [level for name, level in labels if _field_named(name) not in self._fields and not self.names_rows(level)]
        )

    def ranked(self, said: set[str], folder: str) -> list[list[Indexes]]:
        """For each kind of table, the positions of those whose names fit equally well, the best first."""
        heard = frozenset(said & self._holders.keys())
        if (heard, folder) not in self._rankings:
            if len(self._rankings) >= _RANKINGS_KEPT:
                self._rankings.clear()
            self._rankings[heard, folder] = self._ranking(heard, folder)
        return self._rankings[heard, folder]

    def _ranking(self, heard: frozenset[str], folder: str) -> list[list[Indexes]]:
        misfits = self._name_lengths - (self._folder_of == self._folders.get(folder, -1))
        for word in heard:
            misfits[self._holders[word]] -= 3
        order = np.lexsort((misfits, self._kinds))
        kinds, misfits = self._kinds[order], misfits[order]
        starts = np.flatnonzero((kinds[1:] != kinds[:-1]) | (misfits[1:] != misfits[:-1])) + 1
        by_kind: dict[int, list[Indexes]] = defaultdict(list)
        for start, stop in pairwise([0, *starts.tolist(), len(order)]):
            by_kind[kinds.item(start)].append(order[start:stop])
        return list(by_kind.values())


class _Summary(Struct, frozen=True):
    """A file of stored values."""

    file: ResultFile
    folder: str
    path_words: set[str]
    stem: frozenset[str]
    pool: _Pool


class Scopes:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._candidates = {
            file: [_Candidate(rows, file, experiment) for rows in file.item_tables if _measures_something(rows)]
            for file in experiment.files
        }
        self._all = _Pool([candidate for found in self._candidates.values() for candidate in found])
        by_folder: dict[str, list[_Candidate]] = defaultdict(list)
        for candidate in self._all.candidates:
            by_folder[candidate.folder].append(candidate)
        self._by_folder = {folder: _Pool(candidates) for folder, candidates in by_folder.items()}
        run_directories = {candidate.folder for candidate in self._all.candidates if candidate.rows.roles.outcomes}
        self._run_directory_counts = Counter(
            file.path.name for file in experiment.files if str(file.path.parent) in run_directories
        )
        self._arrangements: dict[object, int] = {}

    def of(self, file: ResultFile) -> Iterator[tuple[StoredValue, list[Tie]]]:
        """For each value of unknown meaning and each kind of table, the tables that fit its labels best."""
        pool = self._pool_for(file)
        if not pool.candidates:
            return
        path_words = set(tokenize_label(self._experiment.relative(file.path))) - _STRUCTURE
        summary = _Summary(file, str(file.path.parent), path_words, _stem_words(file), pool)
        known: dict[tuple[Where, Where], dict[tuple[tuple[str, ...], bool], list[Tie]]] = defaultdict(dict)
        for labelling, values in groupby(_likeliest(file.values, pool), key=attrgetter("labels", "hints")):
            by_keys = known[labelling]
            for value in values:
                if value.definition is None:
                    if split_ties := self._find_split_ties(value, summary, by_keys):
                        yield value, split_ties
                        continue
                    whole = pool.names_rows(value.keys[-1])
                    keys = value.keys if whole else value.keys[:-1]
                    if (ties := by_keys.get((keys, whole))) is None:
                        ties = by_keys[keys, whole] = self._best(value, keys, summary)
                    yield value, ties

    def _find_split_ties(
        self, value: StoredValue, summary: _Summary, cache: dict[tuple[tuple[str, ...], bool], list[Tie]]
    ) -> list[Tie]:
        """Return the ties of a key such as `val_accuracy`, which is `accuracy` over the rows that `val` names."""
        split, metric = _separate_split(value.keys[-1])
        # `train_count` is the size of a data set, and seldom that of a table which happens to be about training.
        is_count = value.number > 1 and value.number % 1 == 0
        if is_count or not (split and metric and summary.pool.names_rows(split)):
            return []
        if (ties := cache.get((value.keys, False))) is None:
            ties = cache[value.keys, False] = [
                Tie(
                    [structs.replace(scope, shape=(*scope.shape[:-1], metric)) for scope in tie.scopes],
                    tie.arrangement,
                    metric,
                )
                for tie in self._best(value, (*value.keys[:-1], split), summary)
                if tie.last_key == "*"
            ]
        return ties

    def _pool_for(self, file: ResultFile) -> _Pool:
        own = self._candidates[file]
        if any(candidate.rows.roles.outcomes for candidate in own):
            return _Pool(own)
        # Among many runs with a folder each, a summary is about the tables beside it.
        beside = self._by_folder.get(str(file.path.parent))
        is_per_run = len(self._by_folder) > _MANY_FOLDERS or self._run_directory_counts[file.path.name] > 1
        return beside if beside and is_per_run else self._all

    def _best(self, value: StoredValue, keys: tuple[str, ...], summary: _Summary) -> list[Tie]:
        texts = [*keys, *[level for _, level in (*value.labels, *value.hints) if len(level) < 60]]
        labels = set(chain.from_iterable(map(tokenize_label, texts)))
        found = []
        for of_kind in summary.pool.ranked(summary.path_words | labels, summary.folder):
            for positions in of_kind:
                candidates = map(summary.pool.candidates.__getitem__, positions)
                fitting = (
                    (scope, one) for one in candidates if (scope := self._scope(value, keys, summary, one, labels))
                )
                if tied := list(islice(fitting, _TIED_TABLES + 1)):
                    if len(tied) <= _TIED_TABLES:
                        found.append(self._tie([scope for scope, _ in tied], tied[0][1], len(value.keys)))
                    break
        return found

    def _tie(self, scopes: list[Scope], first: _Candidate, depth: int) -> Tie:
        scope = scopes[0]
        alike = scope.shape[: depth - 1], tuple([name for name, _ in scope.where]), scope.unexplained, first.layout
        arrangement = self._arrangements.setdefault(alike, len(self._arrangements))
        return Tie(scopes, arrangement, scope.shape[-1] if len(scope.shape) == depth else None)

    def _scope(
        self, value: StoredValue, keys: tuple[str, ...], summary: _Summary, table: _Candidate, labels: set[str]
    ) -> Scope | None:
        """`labels` are the words of the value's own labels."""
        path, stem, beside = summary.path_words, summary.stem, table.folder == summary.folder
        alike = path == table.name or (beside and path - table.field_words <= table.name <= path | labels)
        if table.file is summary.file or alike:
            return _filtered(value, keys, table, own=True)
        if not _could_count(value, table) or (scope := _filtered(value, keys, table, own=False)) is None:
            return None
        only = beside and len(self._by_folder[table.folder].candidates) == 1
        paired = only or (table.stem and table.stem <= labels - stem)
        apart = beside and stem - table.stem - table.field_words and table.stem - labels - stem
        return structs.replace(scope, paired=bool(paired), named_apart=bool(apart))


def _likeliest(values: Sequence[StoredValue], pool: _Pool) -> Sequence[StoredValue]:
    """The values of at most `MOST_SERIES` series: those with the fewest names that the tables do not know."""
    if len(values) <= MOST_SERIES:
        return values

    @lru_cache(maxsize=1)
    def of_record(labels: Where, keys: tuple[str, ...]) -> tuple[str, ...]:
        return pool.foreign((*labels, *pairwise(("", *keys))))

    series = [
        (of_record(value.labels, value.keys[:-1]), "*" if pool.names_rows(value.keys[-1]) else value.keys[-1])
        for value in values
    ]
    kept = set(nsmallest(MOST_SERIES, dict.fromkeys(series), key=lambda one: len(one[0])))
    return [value for value, one in zip(values, series, strict=True) if one in kept]


@lru_cache(maxsize=1 << 14)
def _field_named(key: str) -> str:
    return names.plain(key).removeprefix("by_").removeprefix("per_")


@lru_cache(maxsize=1 << 14)
def _separate_split(key: str) -> tuple[str, str]:
    """Return the split that a key starts with, if any, and the rest of the key."""
    first, _, rest = names.plain(key).partition("_")
    return (first, rest) if first and stem_word(first) in EXCLUSIVE_CLASSES["split"] else ("", key)


def is_structural(key: str, rows: Rows) -> bool:
    """Whether a key only arranges a summary, as `overall` and `by_family` do, and selects no rows."""
    return key == "*" or set(tokenize_label(key)) <= _STRUCTURE | {
        word for field in rows.roles.labels for word in tokenize_label(field)
    }


def _stem_words(file: ResultFile) -> frozenset[str]:
    return _name_words(file.path.name)


@lru_cache(maxsize=1 << 14)
def _name_words(name: str) -> frozenset[str]:
    return frozenset(tokenize_label(name)) - _STRUCTURE


def _could_count(value: StoredValue, candidate: _Candidate) -> bool:
    """A summary of more items than a distant table has rows is not of that table."""
    return not value.counts or min(value.counts) <= 1.2 * candidate.rows.table.size + 1


def _measures_something(rows: Rows) -> bool:
    return any(column.numeric for name, column in rows.table.columns.items() if name not in rows.roles.key)


def _filtered(value: StoredValue, keys: tuple[str, ...], candidate: _Candidate, *, own: bool) -> Scope | None:
    table = candidate.rows.table
    where: dict[str, str] = {}
    unexplained = []
    for name, level in value.labels:
        column = table.find(name)
        if (name, level) in candidate.rows.labels:
            continue
        if name in candidate.labels or (column and column.owners is None and level not in column.level_set):
            return None
        field = column.name if column and column.owners is None else candidate.field_with(level, name, where)
        if field:
            where[field] = level
        elif not candidate.is_named_by(level):
            unexplained.append((name, level))
    for name, level in value.hints:
        if name in candidate.levels.get(level, ()) and name not in where and names.leaf(name) not in names.SAMPLES:
            where[name] = level
    shape = []
    for parent, key in zip(("", *keys), keys, strict=False):
        if field := candidate.field_with(key, parent, where):
            where[field] = key
        shape.append("*" if field or candidate.is_named_by(key) else key)
    return Scope(candidate.rows, tuple(sorted(where.items())), tuple(shape), tuple(unexplained), own)
