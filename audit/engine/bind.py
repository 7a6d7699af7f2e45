"""`audit bind`: record the links of verified numbers in the manifest."""

import codecs
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import ClassVar, Literal

from audit.atomic import write_atomically
from audit.engine.claim_records import Claim, build_claim_records
from audit.engine.collector import collector_paused
from audit.engine.dossier import Dossier
from audit.engine.result import Result
from audit.errors import AuditError
from audit.evidence.experiment import Experiment
from audit.evidence.location import Location, shown
from audit.evidence.manifest import MANIFEST_NAME, matches
from audit.evidence.statement import Statement
from audit.linking.bindings.reading import BrokenBinding, Entry
from audit.linking.bindings.writing import append_entries, remove_entries
from audit.linking.claim_verifier import ClaimVerifier
from audit.linking.suggestions import BindingSuggester, Proposal
from audit.readers.content import read_text
from audit.readers.discovery import experiment_around, is_report
from audit.readers.experiment import find_sites

Reviewer = Callable[[Claim], int | Literal["none"] | None]
"""Returns the index of one of the claim's `candidates` that has a `binding`, `none` if the number quotes no evidence,
or None to leave it unbound."""


@dataclass(frozen=True, kw_only=True)
class BoundExperiment:
    manifest: Path
    entry_count: int
    """The entries that were added."""
    bound_count: int
    """The numbers that those entries bind. A rate with its fraction counts once."""
    previously_bound_count: int
    removed_count: int
    """The stale entries and rows that `prune` removed."""
    broken_count: int
    """The bindings that still cannot be followed."""
    unbindable: tuple[Location, ...]
    """Verified numbers whose source no binding can express, such as a recomputed p-value."""
    ambiguous: tuple[Claim, ...]
    """Unchecked numbers that agree with a candidate, and that were left unbound."""


@dataclass(frozen=True, kw_only=True)
class BindResult(Result):
    command: ClassVar[str] = "bind"
    experiments: tuple[BoundExperiment, ...]

    @property
    def decided(self) -> bool:
        return any(
            experiment.bound_count or experiment.previously_bound_count or experiment.removed_count
            for experiment in self.experiments
        )


def bind(path: str | PathLike[str] = ".", *, review: Reviewer | None = None, prune: bool = False) -> BindResult:
    """Add a binding for each verified number to its experiment's `audit.toml`, which is created if need be.

    `path` is a write-up, an experiment or a tree of experiments. `review` is asked about each ambiguous number.
    `prune` first removes the entries that no longer fit any number.
    """
    target = Path(path).resolve()
    if not (target.is_dir() or (target.is_file() and is_report(target))):
        raise AuditError(f"{path} is neither a directory nor a write-up")
    sites = list(find_sites([target if target.is_dir() else experiment_around(target)]))
    experiments = []
    for site in (site for site in sites if target.is_dir() or target in site.folder.files):
        experiments.append(_bind_experiment(site.open(), target, review, prune=prune))
    return BindResult(experiments=tuple(experiments))


@collector_paused()
def _bind_experiment(experiment: Experiment, target: Path, review: Reviewer | None, *, prune: bool) -> BoundExperiment:
    manifest_path = experiment.root / MANIFEST_NAME
    if manifest_path.is_symlink() and manifest_path not in experiment.paths:
        raise AuditError(f"{shown(manifest_path)} is a link that leads outside the repository, so it is not written")
    original_content = _read_manifest_content(manifest_path)
    manifest_text = None if original_content is None else read_text(manifest_path).replace("\r\n", "\n")
    dossier = Dossier(experiment)
    stale = [one for one in dossier.broken_bindings if prune and _is_stale_entry(one, experiment, target)]
    if stale and manifest_text:
        manifest_text = remove_entries(manifest_text, stale)
    verifier, bound_locations = dossier.claim_verifier, dossier.claim_verifier.bound_locations
    statements = list(_list_one_per_number(dossier, target))
    unbound = [statement for statement in statements if statement.location not in bound_locations]
    verified = [statement for statement in unbound if statement.verdict == "verified"]
    suggester = BindingSuggester(verifier)
    suggestions = list(suggester.suggest_entries(_list_proposals(statement, verifier) for statement in verified))
    entries: list[Entry] = [entry for entry, _ in suggestions]
    bound = {location for _, locations in suggestions for location in locations}
    unbindable = tuple(statement.location for statement in verified if statement.location not in bound)
    ambiguous = []
    for claim in (claim for claim in build_claim_records(unbound, verifier) if claim.binding):
        if (choice := review and review(claim)) is None:
            ambiguous.append(claim)
        else:
            entries.append(_build_reviewed_entry(claim, choice, verifier, suggester))
            bound.add(claim.location)
    if entries or stale:
        _write_manifest(
            manifest_path, append_entries(manifest_text, entries) if entries else manifest_text or "", original_content
        )
    broken_count = len(dossier.broken_bindings) - len(stale)
    dossier.forget()
    return BoundExperiment(
        manifest=manifest_path,
        entry_count=len(entries),
        bound_count=len(bound),
        previously_bound_count=len(statements) - len(unbound),
        removed_count=len(stale),
        broken_count=broken_count,
        unbindable=unbindable,
        ambiguous=tuple(ambiguous),
    )


def _is_stale_entry(broken: BrokenBinding, experiment: Experiment, target: Path) -> bool:
    """Return whether `broken` is an entry for a write-up under `target` that fits none of its numbers."""
    return broken.entry is not None and (
        target.is_dir() or matches(experiment.relative(target), broken.entry["report"])
    )


def _read_manifest_content(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _write_manifest(path: Path, text: str, original_content: bytes | None) -> None:
    """Keeps the line endings and the byte order mark of `original_content`."""
    if _read_manifest_content(path) != original_content:
        raise AuditError(f"{shown(path)} changed while its numbers were being bound; run the command again")
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise AuditError(
            f"{shown(path)} is left unchanged: `claims` cannot be extended in its layout ({error})"
        ) from error
    original = original_content or b""
    text = text.replace("\n", "\r\n") if b"\r\n" in original else text
    write_atomically(path, text.encode("utf-8-sig" if original.startswith(codecs.BOM_UTF8) else "utf-8"))


def _list_one_per_number(dossier: Dossier, target: Path) -> Iterator[Statement]:
    """Yield the statement on the first literal of each number under `target`."""
    for statement in dossier.verdicts:
        location = statement.location
        number = dossier.claim_verifier.locators[location.path].by_location.get(location)
        if location.path.is_relative_to(target) and (number is None or number.mention.first.location == location):
            yield statement


def _list_proposals(statement: Statement, verifier: ClaimVerifier) -> list[Proposal]:
    """The rows behind a summary come first, and the summary itself second."""
    deepest = [source for source in (statement.source, statement.baseline) if source]
    indexed = verifier.inferred_links.get_indexed_sources(statement.location) if verifier.inferred_links else []
    return [(statement.location, sources) for sources in dict.fromkeys(map(tuple, (deepest, indexed))) if sources]


def _build_reviewed_entry(
    claim: Claim, choice: int | Literal["none"], verifier: ClaimVerifier, suggester: BindingSuggester
) -> Entry:
    if choice == "none":
        return suggester.build_exemption(claim.location)
    candidates = verifier.inferred_links.list_candidates(claim.location) if verifier.inferred_links else []
    if choice in range(len(candidates)) and claim.candidates[choice].binding:
        (entry,) = suggester.suggest_text_entries([(claim.location, [candidates[choice].source])])
        if entry:
            return entry
    raise AuditError(f"{claim.location}: `review` must return the index of a candidate with a binding; got {choice!r}")
