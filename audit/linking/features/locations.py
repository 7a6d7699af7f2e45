"""Features from where a source's file lies, and whether the write-up names it."""

import operator
import os
from collections import defaultdict
from itertools import takewhile
from pathlib import PurePosixPath

import numpy as np

from audit.evidence.column import Indexes
from audit.linking.candidates import CandidateBatch
from audit.linking.features import Features
from audit.linking.index.batch import Kind
from audit.linking.problem import LinkingProblem
from audit.reports.document import PATH_PATTERN

_MAX_FILES_PER_NAME = 24
_MAX_DISTANCE = 2
_SECTION_LENGTH = 2000
"""How many characters from a number a file name still counts as near."""


class LocationFeatureExtractor:
    def __init__(self, problem: LinkingProblem) -> None:
        index = self._index = problem.index
        self._documents = problem.graph.documents
        self._offsets = np.array([claim.mention.span.start for claim in problem.claims])
        self._file_sizes = np.bincount(
            index.files[index.values.kinds & Kind.STORED > 0], minlength=len(index.file_names)
        )
        self._is_external = np.array([name.startswith("../") for name in index.file_names])
        directories = [
            PurePosixPath(os.path.relpath(document.path.parent, problem.experiment.root)).parts
            for document in problem.documents
        ]
        file_directories = [tuple(name.split("/")[:-1]) for name in index.file_names]
        depths = {one: [_count_shared_components(one, other) for other in file_directories] for one in set(directories)}
        shared_depths = np.array([depths[directory] for directory in directories])
        self._distances = np.minimum(_MAX_DISTANCE, shared_depths.max(axis=1, keepdims=True) - shared_depths)
        self._mentions = self._find_file_mentions(problem)

    def _find_file_mentions(self, problem: LinkingProblem) -> Indexes:
        """Return the sorted keys of each document, file, and offset at which the file or its directory is named."""
        files_by_component = defaultdict(list)
        for file, name in enumerate(self._index.file_names):
            for component in {*name.split("/"), PurePosixPath(name).stem}:
                files_by_component[component].append(file)
        keys = [-1, 1 << 62]
        for number, document in enumerate(problem.documents):
            for match in PATH_PATTERN.finditer(document.text):
                files = files_by_component.get(match[0].rstrip("/.").rpartition("/")[2], [])
                if len(files) > 1:
                    files = [file for file in files if match[0].strip("/.") in self._index.file_names[file]]
                if len(files) <= _MAX_FILES_PER_NAME:
                    keys += [self._get_key(number, file) | match.start() for file in files]
        return np.sort(keys)

    def _get_key[Id: (int, Indexes)](self, document: Id, file: Id) -> Id:
        return (document * len(self._index.file_names) + file) << 24

    def extract_pair_features(self, batch: CandidateBatch) -> Features:
        claims, files = batch.claims.take(batch.owners), self._index.files.take(batch.sources)
        documents = self._documents.take(claims)
        yield "values in file", np.log10(1 + self._file_sizes.take(files)) / 2
        yield "directory distance", self._distances[documents, files]
        yield "outside the experiment", self._is_external.take(files)
        keys = self._get_key(documents, files) | self._offsets.take(claims)
        positions = self._mentions.searchsorted(keys)
        previous, following = self._mentions.take(positions - 1), self._mentions.take(positions)
        is_named_before, is_named_after = previous >> 24 == keys >> 24, following >> 24 == keys >> 24
        yield "file named in the document", is_named_before | is_named_after
        yield "file named shortly before", is_named_before & (keys - previous < _SECTION_LENGTH)
        yield "file named shortly after", is_named_after & (following - keys < _SECTION_LENGTH // 2)


def _count_shared_components(left: tuple[str, ...], right: tuple[str, ...]) -> int:
    return sum(1 for _ in takewhile(bool, map(operator.eq, left, right, strict=False)))
