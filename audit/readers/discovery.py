"""Finds the files under a folder, and splits a tree into its experiments."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, filterfalse
from pathlib import Path

from audit.evidence import names
from audit.evidence.findings import Skipped
from audit.evidence.manifest import MANIFEST_NAME
from audit.readers.reader import readers_for

REPORT_SUFFIXES = (".md", ".markdown", ".tex", ".ipynb")
CORRECTIONS_NAME = "CORRECTIONS.md"
"""The log of `audit note --apply`. It quotes wrong numbers on purpose, so it is no write-up."""

_NOT_EVIDENCE = names.vocabulary(
    "node_modules __pycache__ site-packages tokenizer.json vocab.json tokenizer_config.json special_tokens_map.json "
    "added_tokens.json package.json package-lock.json tsconfig.json model.safetensors.index.json"
)
_PLANS = names.vocabulary("plan prereg preregistration proposal design intake todo roadmap")
_DATA_SUFFIXES = names.vocabulary(
    ".xlsx .xls .ods .pkl .pickle .joblib .npy .npz .feather .arrow .h5 .hdf5 .db .sqlite .duckdb .rds .mat .json5 .psv"
)
_PACKED_SUFFIXES = names.vocabulary(".zst .bz2 .xz .lz4 .zip")
_OTHER_SUFFIXES = _PACKED_SUFFIXES | names.vocabulary(".txt .yaml .yml .xml .pt .tar .tgz .gz .dat")
_RESULT_WORDS = names.vocabulary("result results metrics scores predictions preds summary generations")
_TWINS = ("results", "details")
_PARTS_OF_AN_EXPERIMENT = names.vocabulary(
    "adapters analysis artifacts checkpoints configs data details docs eval evals figures logs models notebooks output "
    "outputs report reports results runs scripts src"
)


@dataclass
class Folder:
    """The files of one experiment."""

    root: Path
    files: list[Path] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


def is_report(path: Path) -> bool:
    return path.suffix.lower() in REPORT_SUFFIXES and path.name.lower() != CORRECTIONS_NAME.lower()


def why_unread(path: Path) -> str | None:
    """For a file that looks like results, but that no reader takes."""
    suffix = path.suffix.lower()
    if suffix in _PACKED_SUFFIXES and readers_for(path.with_suffix("")):
        return f"no reader unpacks {suffix} files; unpack it, or pack it with gzip"
    named = suffix in _OTHER_SUFFIXES and _RESULT_WORDS.intersection(names.split_words(path.stem))
    if (named or suffix in _DATA_SUFFIXES) and not readers_for(path):
        return f"no reader knows {suffix} files; if it holds results, save them as JSON, CSV or Parquet"
    return None


def is_passed_over(name: str) -> bool:
    """Whether a file or folder of this name is hidden, or known to hold no evidence."""
    return name.startswith(".") or name in _NOT_EVIDENCE


def is_plan(path: Path) -> bool:
    """A document written before the results: its numbers are predictions and thresholds."""
    return bool(_PLANS.intersection(names.split_words(path.stem)))


def repository_of(path: Path) -> Path | None:
    return next((folder for folder in (path, *path.parents) if (folder / ".git").exists()), None)


def experiment_around(file: Path) -> Path:
    """The nearest folder above a file that has a manifest or a README, within its repository."""
    top = repository_of(file)
    folders = [folder for folder in list(file.parents)[:5] if top is None or folder.is_relative_to(top)]
    marked = (f for f in folders if (f / MANIFEST_NAME).is_file() or (_has_readme(f) and not _is_part(f)))
    # lighteval keeps a run's summary and its rows in two trees, several folders deep.
    twins = (f.parent for f in file.parents[:6] if f.name in _TWINS and all((f.parent / n).is_dir() for n in _TWINS))
    unmarked = chain((f for f in twins if top is None or f.is_relative_to(top)), filterfalse(_is_part, folders))
    return next(marked, None) or next(unmarked, file.parent)


def list_files(root: Path, boundary: Path) -> Folder:
    folder = Folder(root)
    _walk(root, boundary, folder)
    return folder


def list_files_around(root: Path, boundary: Path, named: list[Path]) -> Folder:
    """Loose files may lie in a home or download folder, of which only the usual parts of an experiment are listed."""
    if (root / MANIFEST_NAME).is_file() or _has_readme(root) or any(map(is_report, named)):
        return list_files(root, boundary)

    def enters(child: Path) -> bool:
        twin = child.relative_to(root).parts[0] in _TWINS
        return twin or _is_part(child) or any(path.is_relative_to(child) for path in named)

    folder = Folder(root)
    _walk(root, boundary, folder, enters)
    return folder


def split_experiments(tree: Folder, allows_nesting: Callable[[Path], bool]) -> Iterator[Folder]:
    """Each subfolder with its own write-up and results is an experiment. What remains is one too.

    A manifest makes its directory one experiment, unless `allows_nesting` is true of the manifest's path.
    """
    if tree.root / MANIFEST_NAME in tree.files and not allows_nesting(tree.root / MANIFEST_NAME):
        yield tree
        return
    rest = Folder(tree.root)
    children: dict[str, Folder] = {}
    depth = len(tree.root.parts)

    def owner(path: Path) -> Folder:
        name = path.parts[depth] if len(path.parts) > depth + 1 else None
        return rest if name is None else children.setdefault(name, Folder(tree.root / name))

    for path in tree.files:
        owner(path).files.append(path)
    for skipped in tree.skipped:
        owner(skipped.path).skipped.append(skipped)
    # The folders of an experiment that has a write-up are its parts, even if they have notes of their own.
    written_up = any(map(is_report, rest.files))
    marked = {name for name, child in children.items() if _stands_alone(child, written_up=written_up)}
    # In a folder of experiments, a neighbour that was never written up is one too.
    of_experiments = len(marked) > 1 and not written_up
    for name, child in children.items():
        # So is one whose results are absent. Otherwise the results of its neighbors would stand in for them.
        lacks_results = bool(marked) and not written_up and child.root / "README.md" in child.files
        lacks_report = of_experiments and any(map(readers_for, child.files))
        if name in marked or ((lacks_results or lacks_report) and not _is_part(child.root)):
            yield from split_experiments(child, allows_nesting)
        else:
            rest.files += child.files
            rest.skipped += child.skipped
    if not children or rest.skipped or any(is_report(p) or readers_for(p) or why_unread(p) for p in rest.files):
        rest.files.sort()
        yield rest


def _is_part(folder: Path) -> bool:
    return folder.name.lower() in _PARTS_OF_AN_EXPERIMENT


def _has_readme(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("README.md", "readme.md", "report.md"))


def _has_loose_files(folder: Folder) -> bool:
    return any(path.parent == folder.root for path in folder.files)


def _stands_alone(folder: Folder, *, written_up: bool) -> bool:
    if any(path.name == MANIFEST_NAME for path in folder.files):
        return True
    return _is_experiment(folder) and not (_is_part(folder.root) and (written_up or _has_loose_files(folder)))


def _is_experiment(folder: Folder) -> bool:
    checkpoints = {path.parent for path in folder.files if path.suffix == ".safetensors"}
    own = [path for path in folder.files if path.parent not in checkpoints]
    return any(map(is_report, own)) and any(map(readers_for, own))


def _walk(directory: Path, boundary: Path, into: Folder, enters: Callable[[Path], bool] = lambda _: True) -> None:
    try:
        entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
    except OSError as error:
        into.skipped.append(Skipped(directory, f"the folder cannot be listed: {error.strerror}"))
        return
    if any(entry.name == "pyvenv.cfg" for entry in entries):
        return
    for entry in entries:
        path = directory / entry.name
        if is_passed_over(entry.name):
            continue
        if entry.is_symlink() and (reason := _why_not_followed(path, boundary)):
            into.skipped.append(Skipped(path, reason))
        elif entry.is_dir():
            if enters(path):
                _walk(path, boundary, into)
        elif entry.is_file():
            into.files.append(path)
        else:
            into.skipped.append(Skipped(path, "it is not a regular file"))


def _why_not_followed(link: Path, boundary: Path) -> str | None:
    try:
        target = link.resolve(strict=True)
    except OSError, RuntimeError:
        return "it is a broken link, or a loop of links"
    if not target.is_relative_to(boundary):
        return "it links to a place outside the audited folder; name that place too to have it read"
    return "it links to a folder, and such links are not followed" if target.is_dir() else None
