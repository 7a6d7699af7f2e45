"""Enumerates the sources that a changed number may quote instead of the one that it was verified against."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice, product
from pathlib import Path

from audit.changes.addresses import Address, AddressResolver, Formula, MissingSourceError, Resolved
from audit.changes.mentions import Tokens
from audit.evidence import names
from audit.evidence.quantity import Measure
from audit.evidence.run import file_stem, runs_in
from audit.evidence.stored import ResultFile, Rows
from audit.memo import remembered
from audit.vocabulary.label_words import FILE_TOKENS
from audit.vocabulary.tokenization import tokenize_label

_MAX_CANDIDATES = 2000
"""Per number. It bounds the work for each, so the gate stays linear in the size of a report."""
_MAX_LEVELS = 200


def _build_tokens(*texts: str) -> Tokens:
    """Tokens of four or more digits are dates and identifiers, which no label repeats."""
    tokens = (token for text in texts for token in tokenize_label(text))
    return frozenset(token for token in tokens if not (token.isdigit() and len(token) > 3)) - FILE_TOKENS


class AlternativeFinder:
    def __init__(self, resolver: AddressResolver) -> None:
        self._resolver = resolver
        self.get_file_tokens = remembered(self._get_file_tokens)
        self.get_run_tokens = remembered(self._get_run_tokens)
        self.list_copies = remembered(self._list_copies)
        self.list_results = remembered(self._list_results)
        self._get_value_index = remembered(self._build_value_index)
        self._get_metric_index = remembered(self._build_metric_index)

    def get_tokens(self, address: Address) -> Tokens:
        """Return the tokens that name the run and the metric of `address`."""
        reducer = address.formula.reducer if address.formula and address.formula.reducer != "mean" else ""
        return self.get_run_tokens(address) | _build_tokens(address.metric, reducer)

    def _get_file_tokens(self, name: str) -> Tokens:
        path = Path(self._resolver.experiment.relative(self._resolver.get_path(name)))
        return _build_tokens(*path.parts[:-1], file_stem(path))

    def _get_run_tokens(self, address: Address) -> Tokens:
        formula = address.formula
        levels = [level for _, level in (*address.labels, *(formula.where if formula else ()))]
        return self.get_file_tokens(address.file) | _build_tokens(*address.keys[: None if formula else -1], *levels)

    def _list_copies(self, address: Address, files: frozenset[str] | None) -> list[Resolved]:
        """Return the sources with the keys or the formula of `address` in `files`, by default in any other file."""
        others = (
            name for name in (self._resolver.file_names if files is None else sorted(files)) if name != address.file
        )
        copies = (self._resolver.try_resolve(replace(address, file=name)) for name in islice(others, _MAX_CANDIDATES))
        return list(filter(None, copies))

    def list_named(self, address: Address, tokens: Tokens) -> list[Resolved]:
        """Return the variants of `address` in which each component that differs contains one of `tokens`."""
        named_files = (name for token in sorted(tokens) for name in self._files_by_token.get(token, ()))
        variants = (
            variant
            for name in dict.fromkeys((address.file, *islice(named_files, _MAX_CANDIDATES)))
            for variant in self._iter_variants(replace(address, file=name), tokens)
            if variant != address
        )
        return list(filter(None, map(self._resolver.try_resolve, dict.fromkeys(islice(variants, _MAX_CANDIDATES)))))

    def _list_results(self, files: frozenset[str], metric: str | None) -> list[Resolved]:
        """Return the stored values and per-run means in `files` that are called `metric`, or all if it is None."""
        indexes = map(self._get_metric_index, sorted(files))
        groups = (group for index in indexes for name, group in index.items() if metric in (None, name))
        return list(islice((resolved for group in groups for resolved in group), 10 * _MAX_CANDIDATES))

    @cached_property
    def _files_by_token(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for name in self._resolver.file_names:
            for token in self.get_file_tokens(name):
                index[token].append(name)
        return index

    def _read_file(self, name: str) -> ResultFile:
        try:
            return self._resolver.read_file(name)
        except MissingSourceError:
            return ResultFile(self._resolver.get_path(name))

    def _iter_variants(self, address: Address, tokens: Tokens) -> Iterator[Address]:
        yield address
        if address.formula is None:
            index = self._get_value_index(address.file)
            for variant in (variant for token in sorted(tokens) for variant in index.get(token, ())):
                yield replace(variant, aggregate=address.aggregate)
            return
        for rows in self._read_file(address.file).tables:
            keys = (rows.table.name,)
            is_named = tokens & _build_tokens(*keys, *(level for _, level in rows.labels))
            if is_named or (keys, rows.labels) == (address.keys, address.labels):
                for formula in _iter_formulas(rows, address.formula, tokens):
                    yield Address(address.file, keys, rows.labels, formula, aggregate=address.aggregate)

    def _build_value_index(self, name: str) -> dict[str, list[Address]]:
        index = defaultdict(list)
        for value in self._read_file(name).values:
            address = Address(name, value.keys, value.labels)
            for token in _build_tokens(*value.keys, *(level for _, level in value.labels)):
                index[token].append(address)
        return index

    def _build_metric_index(self, name: str) -> dict[str, list[Resolved]]:
        file = self._read_file(name)
        addresses = [self._resolver.get_address(value) for value in file.values[: 10 * _MAX_CANDIDATES]]
        for run in runs_in(file)[:_MAX_LEVELS]:
            filters = [run.where]
            for field in run.roles.groups[:2]:
                filters += [(*run.where, (field, level)) for level in run.table.column(field).levels[:20]]
            addresses += [
                Address(name, (run.table.name,), run.source.labels, Formula(Measure(field), where))
                for field, where in product(run.outcomes[:8], filters)
            ]
        index = defaultdict(list)
        for resolved in filter(None, map(self._resolver.try_resolve, filter(None, addresses))):
            index[names.leaf(resolved.address.metric)].append(resolved)
        return index


def _iter_formulas(rows: Rows, formula: Formula, tokens: Tokens) -> Iterator[Formula]:
    """Yield `formula` with its field and filter levels replaced, or with one filter added, as `tokens` name them."""
    table = rows.table

    def list_named_levels(field: str) -> list[tuple[str, str]]:
        column = table.find(field)
        levels = column.levels[:_MAX_LEVELS] if column and column.owners is None else []
        return [(field, level) for level in levels if tokens & _build_tokens(level)]

    fields = [name for name, column in table.columns.items() if column.numeric and tokens & _build_tokens(name)]
    filtered_fields = dict(formula.where)
    other_fields = [field for field in rows.roles.labels if field not in filtered_fields]
    additions = [(), *((level,) for field in other_fields for level in list_named_levels(field))]
    level_choices = [[current, *list_named_levels(current[0])] for current in formula.where]
    for field, addition, where in product(
        [formula.measure.field, *fields], additions, islice(product(*level_choices), 50)
    ):
        measure = Measure(field, formula.measure.test, formula.measure.over)
        yield formula._replace(measure=measure, where=(*where, *addition))
