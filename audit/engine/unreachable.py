"""Finds the result files that a change rests on, which exist but are not readable in the gate's copy of the tree."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from audit.changes.anchors import list_sources
from audit.changes.mentions import extract_layout
from audit.engine.dossier import Dossier
from audit.engine.judgement import Case, Verdict
from audit.errors import AuditError
from audit.evidence.findings import Skipped
from audit.evidence.manifest import Manifest
from audit.evidence.run import file_stem
from audit.readers.discovery import is_report, list_files, split_experiments
from audit.readers.experiment import experiment_in
from audit.readers.reader import readers_for
from audit.vocabulary.label_words import FILE_TOKENS
from audit.vocabulary.tokenization import tokenize_label

_UNTRACKED = "git ignores it or does not track it, so the gate cannot read it; add it to git, or run `audit check`"


def find_unreachable_results(case: Case, verdict: Verdict, repository_root: Path) -> list[Skipped]:
    """Return the unreachable files that a new unchecked number rests on, or any number if none could be checked."""
    head, claims = case.diff.head, verdict.audit.claims
    is_unchecked = all(claim.verdict == "unchecked" for claim in claims)
    numbers = {(head.name(claim.location.path), claim.printed.text) for claim in verdict.new_unchecked}
    reports = {name for name in head.experiments[case.folder] if is_report(Path(name))}
    reports = reports & case.diff.changed if is_unchecked else {name for name, _ in numbers}
    if not reports:
        return []
    finder = _UnreachableFinder(case, repository_root, reports, None if is_unchecked else numbers)
    return list(dict.fromkeys((*finder.iter_placeholders(verdict), *finder.iter_untracked())))


class _UnreachableFinder:
    def __init__(
        self, case: Case, repository_root: Path, reports: set[str], numbers: set[tuple[str, str]] | None
    ) -> None:
        """`numbers` holds the report and text of each number to consider, or None for all those in `reports`."""
        self._head, self._directory, self._root = case.diff.head, case.folder, repository_root
        self._policy, self._reports, self._numbers = Manifest(content=case.base_rules), reports, numbers

    def iter_placeholders(self, verdict: Verdict) -> Iterator[Skipped]:
        """Yield the Git LFS pointers and the links out of the repository that stand for result files."""
        head = self._head
        pointers = {error.location.path for error in verdict.unreadable if "Git LFS pointer" in error.reason}
        placeholders = [
            skipped
            for skipped in verdict.audit.skipped
            if skipped.path in pointers
            or ((name := head.name(skipped.path)) in head.tree and self._is_external_link(name))
        ]
        if placeholders:
            dossier = Dossier(head.open(self._directory, self._reports, {}))
            tokens = self._collect_label_tokens(dossier, head.root)
            for skipped in placeholders if tokens is not None else ():
                if self._numbers is None or _is_named(skipped.path, tokens or set()):
                    yield skipped

    def iter_untracked(self) -> Iterator[Skipped]:
        """Yield the result files in the working tree that are not in the change, but that a number is linked to."""
        directory = self._root / self._directory
        # The absent files may be what makes a directory an experiment of its own.
        for folder in split_experiments(list_files(directory, self._root), lambda _: self._policy.allows_nesting):
            reports = tuple(path for path in folder.files if self._get_name(path) in self._reports)
            untracked = {
                path
                for path in (folder.files if reports else ())
                if self._get_name(path) not in self._head.tree and readers_for(path)
                if not self._policy.excludes(path.relative_to(directory).as_posix())
            }
            if untracked:
                with suppress(AuditError):  # the manifest in the working tree is not the one under the gate
                    dossier = Dossier(replace(experiment_in(folder, self._root, None), report_paths=reports))
                    for path in sorted(untracked & self._find_quoted_files(dossier)):
                        yield Skipped(self._head.path(self._get_name(path)), _UNTRACKED)

    def _get_name(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()

    def _is_external_link(self, name: str) -> bool:
        path = self._root / name
        is_result = bool(readers_for(path)) or (path.is_dir() and not FILE_TOKENS.isdisjoint(tokenize_label(path.name)))
        return (
            self._head.target(name) is None
            and is_result
            and not path.resolve().is_relative_to(self._root)
            and path.exists()
        )

    def _is_selected(self, name: str, text: str) -> bool:
        return self._numbers is None or (name, text) in self._numbers

    def _collect_label_tokens(self, dossier: Dossier, root: Path) -> set[str] | None:
        """Return the tokens of the labels of the selected numbers, or None if there is no such number."""
        mentions = [
            mention
            for document in dossier.documents
            for mention in extract_layout(document, document.path.relative_to(root).as_posix()).iter_mentions()
            if not mention.is_label and self._is_selected(mention.scope.report, mention.first.text)
        ]
        return {token for mention in mentions for token in mention.tokens} if mentions else None

    def _find_quoted_files(self, dossier: Dossier) -> set[Path]:
        if (tokens := self._collect_label_tokens(dossier, self._root)) is None:
            return set()
        claims = (c for c in dossier.claims if self._is_selected(self._get_name(c.location.path), c.printed.text))
        paths = {source.location.path for claim in claims for source in list_sources(claim)}
        for file in dossier.experiment.files:
            has_outcomes = any(rows.roles.outcomes for rows in file.tables)
            is_result = has_outcomes or bool(
                file.values and FILE_TOKENS.intersection(tokenize_label(dossier.experiment.relative(file.path)))
            )
            if is_result and (self._numbers is None or _is_named(file.path, tokens)):
                paths.add(file.path)
        return paths


def _is_named(path: Path, tokens: set[str]) -> bool:
    name_tokens = (
        set(tokenize_label(file_stem(path))) - FILE_TOKENS or set(tokenize_label(path.parent.name)) - FILE_TOKENS
    )
    return bool(name_tokens) and name_tokens <= tokens
