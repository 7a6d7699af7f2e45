"""All sources of an experiment. A source is identified by its position in the index's arrays."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from audit.evidence.column import Indexes, numbered
from audit.evidence.experiment import Experiment
from audit.evidence.statement import Source, Statement
from audit.evidence.stored import StoredValue
from audit.linking.arrays import Floats32, Mask, RaggedArray
from audit.linking.index.aggregations import LabelVocabulary
from audit.linking.index.batch import Kind, SourceBatch
from audit.linking.index.names import NameIndex, NameTable, Signatures, hash_token
from audit.linking.index.row_sources import RowSourceEnumerator
from audit.linking.index.seeds import group_by_seed
from audit.linking.index.stored_sources import StoredSourceEnumerator
from audit.linking.index.values import ValueIndex

_MAX_SOURCES_PER_TABLE = 40_000
_MAX_ROW_SOURCES = 400_000


class SourceIndex:
    def __init__(
        self,
        experiment: Experiment,
        summaries: Mapping[StoredValue, Statement],
        labels: Iterable[str],
    ) -> None:
        """Only the aggregations that `labels` could mean are indexed."""
        vocabulary, records, metrics = LabelVocabulary(labels), NameTable(), NameTable()
        stored = StoredSourceEnumerator(records, metrics, summaries)
        computed = RowSourceEnumerator(records, metrics, vocabulary)
        self._batches = list(_build_batches(experiment, stored, computed))
        self._batch_starts = [0, *accumulate(len(batch.numbers) for batch in self._batches)]
        self.token_ids: dict[str, int] = {}
        self.record_names = NameIndex(records, self.token_ids, vocabulary.tokens)
        self.metric_names = NameIndex(metrics, self.token_ids, vocabulary.tokens)
        self.tokens = list(self.token_ids)
        self.records: Indexes = np.concatenate([np.zeros(0, np.intp), *(batch.records for batch in self._batches)])
        self.metrics: Indexes = np.concatenate([np.zeros(0, np.intp), *(batch.metrics for batch in self._batches)])
        self.values = ValueIndex(self._batches, self.metrics)
        self.file_names, record_files = numbered([name.file for name in self.record_names.names])
        self.files = record_files.take(self.records)

    def get_source(self, source: int) -> Source:
        batch = bisect_right(self._batch_starts, source) - 1
        return self._batches[batch].sources[source - self._batch_starts[batch]]

    def get_name_token_ids(self, source: int) -> list[int]:
        record, metric = self.records.item(source), self.metrics.item(source)
        return [*self.record_names.tokens.get_row(record).tolist(), *self.metric_names.tokens.get_row(metric).tolist()]

    def get_all_token_ids(self, source: int) -> set[int]:
        """Return the tokens of the source's name, and its hints."""
        record, metric = self.records.item(source), self.metrics.item(source)
        hints = self.record_names.hints.get_row(record).tolist() + self.metric_names.hints.get_row(metric).tolist()
        return {*self.get_name_token_ids(source), *hints}

    def get_token_mask(self, tokens: Iterable[str]) -> Mask:
        mask = np.zeros(len(self.tokens), np.bool_)
        mask[[self.token_ids[token] for token in tokens if token in self.token_ids]] = True
        return mask

    @cached_property
    def by_record(self) -> RaggedArray:
        sources = self.values.finite_sources
        return RaggedArray.from_groups(self.records.take(sources), sources, len(self.record_names))

    @cached_property
    def stored_and_computed_records(self) -> tuple[Indexes, Indexes]:
        stored = self.values.finite_sources[self.values.has_kind(Kind.STORED, self.values.finite_sources)]
        is_stored = np.bincount(self.records.take(stored), minlength=len(self.record_names)) > 0
        return np.flatnonzero(is_stored), np.flatnonzero((self.by_record.sizes > 0) & ~is_stored)

    @cached_property
    def successors(self) -> tuple[Indexes, Indexes]:
        """For each source, the next one with its record, and the next one with its metric; -1 if there is none."""
        successors = np.full((2, len(self.records) + 1), -1)
        for row, keys in zip(successors, (self.records, self.metrics), strict=True):
            order = self.values.finite_sources.take(keys.take(self.values.finite_sources).argsort(kind="stable"))
            is_same = keys[order[1:]] == keys[order[:-1]]
            row[order[:-1][is_same]] = order[1:][is_same]
        return successors[0], successors[1]

    @cached_property
    def signatures(self) -> Signatures:
        return self.record_names.signatures.take(self.records) + self.metric_names.signatures.take(self.metrics)

    @cached_property
    def sorted_signatures(self) -> tuple[Signatures, Indexes]:
        sources = self.values.finite_sources.take(
            self.signatures.take(self.values.finite_sources).argsort(kind="stable")
        )
        return self.signatures.take(sources), sources

    @cached_property
    def sorted_by_record_and_metric(self) -> tuple[Indexes, Indexes]:
        """The sorted keys `record << 32 | metric`, and the source of each."""
        sources = self.values.finite_sources
        keys = self.records.take(sources) << 32 | self.metrics.take(sources)
        order = keys.argsort(kind="stable")
        return keys.take(order), sources.take(order)

    def find_substituted(
        self, source: int, old_tokens: Sequence[int], new_tokens: Sequence[int]
    ) -> Iterator[tuple[int, int, int]]:
        """Yield each source whose name is that of `source` with one old token replaced by a new one, and the two."""
        sorted_signatures, sources = self.sorted_signatures
        old, new = (
            np.array([hash_token(self.tokens[token]) for token in tokens], np.uint64)
            for tokens in (old_tokens, new_tokens)
        )
        targets = self.signatures[source : source + 1] - old[:, None] + new
        positions = sorted_signatures.searchsorted(targets).clip(max=len(sources) - 1)
        for row, column in np.argwhere(sorted_signatures[positions] == targets).tolist():
            yield sources.item(positions[row, column]), old_tokens[row], new_tokens[column]

    def find_renamed(self, sources: Indexes, old: int, new: int) -> Indexes:
        """Apply to each name the token changes that turn the name of `old` into that of `new`; -1 if none has it."""
        sorted_signatures, sorted_sources = self.sorted_signatures
        targets = self.signatures.take(sources) - self.signatures[old : old + 1] + self.signatures[new : new + 1]
        positions = sorted_signatures.searchsorted(targets).clip(max=len(sorted_sources) - 1)
        return np.where(sorted_signatures[positions] == targets, sorted_sources[positions], -1)

    def compute_best_metric_scores(self, metric_scores: Floats32) -> Floats32:
        """For each row of `metric_scores`, return the best score among the metrics of each record."""
        schema_ids, schemas = self._record_schemas
        padded = np.column_stack([metric_scores, np.full(len(metric_scores), -(2**20), np.float32)])
        best: Floats32 = np.maximum.reduceat(padded.take(schemas.values, 1), schemas.starts, 1)
        return best.take(schema_ids, 1)

    @cached_property
    def _record_schemas(self) -> tuple[Indexes, RaggedArray]:
        """Most records have the same metrics as many others. Each distinct list ends in -1, so none is empty."""
        content = self.metrics.take(self.by_record.values).tobytes()
        bounds = [*(self.by_record.starts * self.metrics.itemsize).tolist(), len(content)]
        schemas, schema_ids = numbered([content[start:end] for start, end in pairwise(bounds)])
        return schema_ids, RaggedArray.from_lists(
            [[*np.frombuffer(schema, np.intp).tolist(), -1] for schema in schemas]
        )


def _build_batches(
    experiment: Experiment, stored: StoredSourceEnumerator, computed: RowSourceEnumerator
) -> Iterator[SourceBatch]:
    files = experiment.source_files
    max_sources = min(_MAX_SOURCES_PER_TABLE, _MAX_ROW_SOURCES // max(1, sum(len(file.tables) for file in files)))
    for file in files:
        file_name = experiment.format_source_path(file.path)
        if file.values:
            yield stored.build_batch(file_name, file.values)
        for rows in file.tables:
            yield from computed.build_batches(file_name, rows, max_sources)
    for file_name, groups in group_by_seed(experiment, files):
        yield stored.build_pooled_batch(file_name, groups)
