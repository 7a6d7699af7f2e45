"""Decides the severity of an unreadable file by whether anything rests on it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from audit.evidence import names
from audit.evidence.experiment import Experiment
from audit.evidence.findings import Severity
from audit.evidence.manifest import matches
from audit.evidence.run import file_stem
from audit.evidence.statement import Statement
from audit.reports.document import Document, Span
from audit.vocabulary.file_kinds import AUXILIARY_FILE_TOKENS, DATA_FILE_TOKENS, RESULT_FILE_TOKENS
from audit.vocabulary.tokenization import tokenize_label
from audit.vocabulary.word_lists import GENERIC_TOKENS

_HEAD_SIZE = 4096
_NON_EVIDENCE_SECTIONS = ("exclude", "suppressions", "severity")
_FIELD_NAME = re.compile(r"[A-Za-z_]+")
_RESULT_FIELDS = names.SUCCESS | names.vocabulary("auc bleu rouge prediction pred precision recall")


class UnreadableFileClassifier:
    """Classifies the unreadable files of one experiment."""

    def __init__(self, experiment: Experiment, documents: Sequence[Document], claims: Sequence[Statement]) -> None:
        self._experiment, self._documents, self._claims = experiment, documents, claims

    def classify_file(self, path: Path) -> tuple[Severity, str]:
        """Return the severity of the unreadable file `path`, and the reason for it."""
        experiment = self._experiment
        if path in experiment.named_paths or (path in experiment.report_paths and not experiment.whole):
            return "error", "it was named as an input"
        if self._is_declared(path):
            return "error", "the manifest or a binding names it"
        if path in experiment.report_paths:
            return "warning", "it is a write-up, and its numbers are not checked"
        is_result = self._is_result_file(path)
        # Write-ups name configuration files, logs and data sets in their instructions, with no claim resting on them.
        is_auxiliary = self._has_tokens(path, AUXILIARY_FILE_TOKENS | DATA_FILE_TOKENS)
        if (is_result or not is_auxiliary) and self._is_named_in_write_up(path):
            return "error", "a write-up names it"
        if not is_result:
            return "note", "nothing suggests that it holds results"
        if self._is_summarized(path):
            return "error", "a stored summary is of it"
        if any(tokens <= label for label in self._unchecked_labels if (tokens := self._get_name_tokens(path))):
            return "error", "the labels of an unchecked number name it"
        return "warning", "it appears to hold results, but no claim or summary is known to rest on it"

    def _is_declared(self, path: Path) -> bool:
        relative_path, manifest = self._experiment.relative(path), self._experiment.manifest
        content = manifest.content
        texts = list(_list_strings({key: content[key] for key in content if key not in _NON_EVIDENCE_SECTIONS}))
        comments = (text for document in self._documents for _, text in document.comments if text.startswith("audit:"))
        patterns = [entry["path"] for entry in (*manifest.results, *manifest.requirements)] + (manifest.reports or [])
        name_pattern = self._compile_name_pattern(path)
        return any(matches(relative_path, pattern) for pattern in patterns) or any(
            name_pattern.search(text) for text in (*texts, *comments)
        )

    def _compile_name_pattern(self, path: Path) -> re.Pattern[str]:
        """Return a pattern for the shortest suffix of `path` that no other file of the experiment has."""
        parts = tuple(self._experiment.relative(path).split("/"))
        namesakes = [other.parts for other in self._paths_by_name.get(path.name, ()) if other != path]
        suffixes = (parts[-length:] for length in range(1, len(parts) + 1))
        suffix = next((s for s in suffixes if all(other[-len(s) :] != s for other in namesakes)), parts)
        return re.compile(rf"(?<![\w.-]){re.escape('/'.join(suffix))}(?![\w-]|\.\w)")

    @cached_property
    def _paths_by_name(self) -> dict[str, list[Path]]:
        paths: dict[str, list[Path]] = {}
        for path in self._experiment.paths:
            paths.setdefault(path.name, []).append(path)
        return paths

    def _is_named_in_write_up(self, path: Path) -> bool:
        pattern = self._compile_name_pattern(path)
        return any(path.name in text and pattern.search(text) for text in self._raw_texts)

    @cached_property
    def _raw_texts(self) -> list[str]:
        """The write-ups with their markup, as `Document.text` has no link targets."""
        return [
            document.text if document.embedding else document.path.read_text(encoding="utf-8", errors="replace")
            for document in self._documents
        ]

    def _has_tokens(self, path: Path, tokens: frozenset[str]) -> bool:
        return not tokens.isdisjoint(tokenize_label(self._experiment.relative(path)))

    def _is_result_file(self, path: Path) -> bool:
        """Return whether the name, the directory or the first bytes of `path` suggest evaluation results."""
        stem_tokens = set(tokenize_label(file_stem(path)))
        if stem_tokens & AUXILIARY_FILE_TOKENS or "config" in path.name.lower():
            return "result" in stem_tokens
        if stem_tokens & RESULT_FILE_TOKENS and not self._has_tokens(path.parent, DATA_FILE_TOKENS):
            return True
        if not _RESULT_FIELDS.isdisjoint(_read_head_words(path)):
            return True
        if self._has_tokens(path, DATA_FILE_TOKENS):
            return False
        return self._has_tokens(path, RESULT_FILE_TOKENS) or (path.parent, path.suffix) in self._run_directories

    @cached_property
    def _run_directories(self) -> set[tuple[Path, str]]:
        return {(run.path.parent, run.path.suffix) for run in self._experiment.runs}

    def _get_name_tokens(self, path: Path) -> frozenset[str]:
        """Return the tokens that distinguish `path` from the other files; none if a readable run has the same."""
        tokens = _tokenize_path(self._experiment.relative(path))
        if len(self._paths_by_name.get(path.name, ())) > 1:
            return tokens.union(tokenize_label(path.parent.name))
        return frozenset() if tokens in self._readable_names else tokens

    @cached_property
    def _readable_names(self) -> set[frozenset[str]]:
        return {_tokenize_path(self._experiment.relative(run.path)) for run in self._experiment.runs}

    def _is_summarized(self, path: Path) -> bool:
        """Return whether a file of stored values records `path`, or has values that are labelled with its name."""
        tokens, pattern = self._get_name_tokens(path), self._compile_name_pattern(path)
        return any(path in file.companions for file in self._experiment.files) or any(
            (tokens and any(tokens <= label for label in labels)) or (path.name in texts and pattern.search(texts))
            for labels, texts in self._summaries
        )

    @cached_property
    def _summaries(self) -> list[tuple[set[frozenset[str]], str]]:
        """For each file that stores a metric outside rows: the label tokens of those values, and its text settings."""
        summaries = []
        for file in self._experiment.files:
            path_tokens = frozenset(tokenize_label(self._experiment.relative(file.path)))
            labels = {
                (*value.keys[:-1], *(level for _, level in value.labels))
                for value in file.values
                if _RESULT_FIELDS.intersection(names.split_words(" ".join(value.keys[-2:])))
            }
            if labels:
                texts = "\n".join(setting.value for setting in file.settings.values() if isinstance(setting.value, str))
                summaries.append(({path_tokens.union(*map(tokenize_label, label)) for label in labels}, texts))
        return summaries

    @cached_property
    def _unchecked_labels(self) -> list[set[str]]:
        """For each unchecked number: the tokens of its sentence, or of its table row and column header."""
        labels = []
        for document in self._documents:
            offsets = [
                document.offset(claim.location)
                for claim in self._claims
                if claim.location.path == document.path and not claim.agrees and claim.printed.unit != "integer"
            ]
            for span, text in _list_labelled_spans(document) if offsets else ():
                if any(span.start <= offset < span.end for offset in offsets):
                    labels.append(set(tokenize_label(text)))
        return labels


def _list_labelled_spans(document: Document) -> Iterator[tuple[Span, str]]:
    for table in document.tables:
        for row in filter(None, table.rows[1:]):
            row_text = " ".join(document[cell] for cell in row)
            yield from (
                (cell, f"{row_text} {document[header]}") for cell, header in zip(row, table.rows[0], strict=False)
            )
    for passage in document.passages:
        yield from ((span, document[span]) for span in document.sentences(passage.span))


def _tokenize_path(relative_path: str) -> frozenset[str]:
    """Return the tokens of the file's stem, or of its directory if the stem is generic, as `predictions` is."""
    path = Path(relative_path)
    ignored = GENERIC_TOKENS | RESULT_FILE_TOKENS
    return frozenset(tokenize_label(file_stem(path))) - ignored or frozenset(tokenize_label(path.parent.name)) - ignored


def _read_head_words(path: Path) -> set[str]:
    try:
        with path.open("rb") as stream:
            head = stream.read(_HEAD_SIZE).decode(errors="ignore").replace("\0", "")
    except OSError:
        return set()
    is_json = head.lstrip()[:1] in ("{", "[")
    field_names = re.findall(r'"([^"]{1,60})"\s*:', head) if is_json else _FIELD_NAME.findall(head.partition("\n")[0])
    return {word for name in field_names for word in names.split_words(name)}


def _list_strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for member in value.values() if isinstance(value, Mapping) else value:
            yield from _list_strings(member)
