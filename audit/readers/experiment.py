"""From the paths that a user names to experiments and runs."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from audit.errors import AuditError, UnreadableError
from audit.evidence.experiment import Experiment
from audit.evidence.findings import Skipped
from audit.evidence.location import shown
from audit.evidence.manifest import MANIFEST_NAME, Manifest, matches
from audit.evidence.run import Run, file_stem, runs_in, select_run
from audit.evidence.stored import ResultFile, Settings
from audit.readers.content import read_text
from audit.readers.discovery import (
    Folder,
    experiment_around,
    is_plan,
    is_report,
    list_files,
    list_files_around,
    repository_of,
    split_experiments,
    why_unread,
)
from audit.readers.manifest import read_manifest
from audit.readers.reader import Library, readers_for
from audit.readers.scope import RepositoryScope, has_repository_scope, is_publication
from audit.watch import watch

_SIDECARS = ("{name}.meta.json", "{stem}.meta.json", "{stem}_meta.json", "{stem}.metadata.json", "{stem}_config.json")
_FOLDER_SIDECARS = ("config.json", "run_config.json", "meta.json", "metadata.json", "args.json", "scores.json")


@dataclass(frozen=True)
class Site:
    """Where an experiment lies. It holds nothing that was read, so it can be sent to another process."""

    folder: Folder
    boundary: Path
    declared: Manifest | None
    named: tuple[Path, ...] = ()
    """The single files that the user named, if not the whole of it."""
    external_paths: tuple[Path, ...] = ()

    @property
    def root(self) -> Path:
        return self.folder.root

    def open(self) -> Experiment:
        experiment = experiment_in(self.folder, self.boundary, self.declared, self.external_paths)
        return _narrowed(experiment, self.named) if self.named else experiment


def open_experiments(
    paths: Sequence[Path], manifest: Path | None = None, *, split: bool = True
) -> Iterator[Experiment]:
    """The experiments that the paths hold or lie in. No result file is read until it is asked for."""
    return (site.open() for site in find_sites(paths, manifest, split=split))


def find_sites(paths: Sequence[Path], manifest: Path | None = None, *, split: bool = True) -> Iterator[Site]:
    declared = read_manifest(manifest.absolute()) if manifest else None
    named_files: dict[Path, list[Path]] = {}
    resolved = list(dict.fromkeys(map(_absolute, paths)))
    folders = {path for path in resolved if path.is_dir()}
    for path in resolved:
        if path.exists() and not folders.isdisjoint(path.parents):
            continue
        if path not in folders:
            named_files.setdefault(experiment_around(path), []).append(path)
            continue
        boundary = repository_of(path) or path
        tree = list_files(path, boundary)
        scope = _open_scope(tree, boundary)
        is_whole = not split or (declared and not declared.allows_nesting)
        for folder in [tree] if is_whole else split_experiments(tree, _allows_nesting):
            own_manifest = declared if folder.root == tree.root else None
            yield Site(folder, boundary, own_manifest, (), scope.find_external_results(folder))
    for root, files in named_files.items():
        boundary = repository_of(root) or root
        folder = list_files_around(root, boundary, files)
        external_paths = (
            _open_scope(folder, boundary).find_external_results(folder) if any(map(is_report, files)) else ()
        )
        yield Site(folder, boundary, declared, tuple(files), external_paths)


def _allows_nesting(manifest_path: Path) -> bool:
    return read_manifest(manifest_path).allows_nesting


def _open_scope(tree: Folder, boundary: Path) -> RepositoryScope:
    """The rest of the repository is listed only for write-ups that have no results of their own."""
    if tree.root != boundary and has_repository_scope(tree):
        tree = list_files(boundary, boundary)
    return RepositoryScope(tree.root, tree.files, _read_reports)


def _read_reports(paths: list[Path]) -> Iterator[str]:
    for path in paths:
        with suppress(UnreadableError):  # the audit reports it
            yield read_text(path)


def open_file(path: Path, manifest: Path | None = None) -> tuple[Experiment, ResultFile]:
    """One result file, and the experiment around it."""
    if path.is_dir():
        boundary = repository_of(_absolute(path)) or _absolute(path)
        declared = read_manifest(manifest.absolute()) if manifest else None
        experiment = experiment_in(list_files(_absolute(path), boundary), boundary, declared)
        files = [
            f for f in map(experiment.read, experiment.result_paths) if any(r.roles.outcomes for r in f.item_tables)
        ]
        if files and all(file.harness for file in files):
            return experiment, _joined(experiment.root, files)
        found = [file.path for file in files]
        if len(found) != 1:
            offered = f"; name one of: {', '.join(map(shown, found[:10]))}" if found else ""
            raise AuditError(f"{path} is a folder with {len(found)} files of per-item results{offered}")
        path = found[0]
    experiment = next(open_experiments([path], manifest))
    file = experiment.read(_absolute(path))
    return experiment, _joined(file.path, [file, *map(experiment.read, file.companions)]) if file.companions else file


def _joined(path: Path, files: Sequence[ResultFile]) -> ResultFile:
    """A harness spreads one run over several files."""
    return ResultFile(path, tuple(rows for file in files for rows in file.tables), harness=files[0].harness)


def open_run(name: str, manifest: Path | None = None) -> tuple[Experiment, Run]:
    """The run that `FILE` or `FILE::CONDITION` names."""
    return open_runs([name], manifest)[0]


def open_runs(names: Sequence[str], manifest: Path | None = None) -> list[tuple[Experiment, Run]]:
    """The runs that `FILE` or `FILE::CONDITION` name. A file that is named twice is read once."""
    return [(experiment, runs[0]) for experiment, runs in open_sides(names, manifest, every_task=False)]


def open_sides(
    names: Sequence[str], manifest: Path | None = None, *, every_task: bool = True
) -> list[tuple[Experiment, list[Run]]]:
    """As `open_runs`, but a harness's file or folder with no condition after it stands for all its tasks."""
    opened, found = cache(open_file), []
    for name in names:
        path, separator, condition = name.partition("::")
        experiment, file = opened(Path(path), manifest)
        tasks = [run for run in runs_in(file) if run.outcomes] if every_task and file.harness and not separator else []
        found.append((experiment, tasks or [select_run(file, condition if separator else None)]))
    return found


def _absolute(path: Path) -> Path:
    """Folders are resolved, so that a boundary can be tested. A linked file keeps its own name."""
    path = Path(os.path.realpath(path)) if path.is_dir() else path
    return Path(os.path.realpath(path.parent), path.name)


def experiment_in(
    folder: Folder, boundary: Path, declared: Manifest | None, external_paths: Sequence[Path] = ()
) -> Experiment:
    root, known = folder.root, set(folder.files)
    own_manifest = root / MANIFEST_NAME
    manifest = declared or (read_manifest(own_manifest) if own_manifest in known else Manifest())
    relative = {path: path.relative_to(root).as_posix() for path in folder.files}
    included = [path for path in folder.files if not manifest.excludes(relative[path])]
    excluded = [path for path in folder.files if manifest.excludes(relative[path])]
    skipped = [Skipped(path, "the manifest excludes it") for path in excluded if readers_for(path) or is_report(path)]

    def named_by(patterns: list[str]) -> list[Path]:
        """The files that the manifest names. One that is absent stays, to be reported as missing."""
        absent = [p for p in patterns if not any(matches(relative[path], p) for path in folder.files)]
        if outside := [pattern for pattern in absent if Path(pattern).is_absolute() or ".." in Path(pattern).parts]:
            raise AuditError(f"{shown(manifest.path or root)}: `{outside[0]}` is outside the experiment's folder")
        for pattern in absent:
            watch(root / pattern)
        found = [path for path in included if any(matches(relative[path], pattern) for pattern in patterns)]
        return found + [root / pattern for pattern in absent if not os.path.lexists(root / pattern)]

    relative |= {path: Path(os.path.relpath(path, root)).as_posix() for path in external_paths}
    external_paths = [path for path in external_paths if not manifest.excludes(relative[path])]
    plain_read = Library([*included, *external_paths]).read
    by_folder: dict[Path, dict[str, Path]] = {}
    for path in (*folder.files, *external_paths):
        by_folder.setdefault(path.parent, {})[path.name] = path

    @cache
    def read(path: Path) -> ResultFile:
        file = plain_read(path)
        if not file.item_tables and not manifest.results:
            return file
        beside: Settings = {}
        for sidecar in _sidecars(path, by_folder):
            try:
                beside = {**plain_read(sidecar).settings, **beside}
            except AuditError:  # the sidecar is audited, and reported, as a file of its own
                continue
        tables = (replace(rows, settings={**beside, **rows.settings}) for rows in file.tables)
        return replace(file, tables=tuple(manifest.applied_to(relative.get(path, path.name), rows) for rows in tables))

    reports = named_by(manifest.reports) if manifest.reports is not None else list(filter(is_report, included))
    plans = [path for path in reports if is_plan(path) and manifest.reports is None]
    skipped += [Skipped(path, "its name says that it is a plan, so its numbers are no claims") for path in plans]
    skipped += [Skipped(path, why) for path in included if path not in reports and (why := why_unread(path))]
    missing = [path for path in named_by([entry["path"] for entry in manifest.results]) if path not in known]
    return Experiment(
        root=root,
        boundary=boundary,
        manifest=manifest,
        paths=tuple(folder.files),
        result_paths=(*filter(readers_for, included), *missing),
        report_paths=tuple(path for path in reports if path not in plans),
        skipped=(*folder.skipped, *skipped),
        read=read,
        external_paths=tuple(external_paths),
        is_publication=is_publication(folder),
    )


def _sidecars(path: Path, known: dict[Path, dict[str, Path]]) -> list[Path]:
    spelled = [pattern.format(name=path.name, stem=file_stem(path)) for pattern in _SIDECARS + _FOLDER_SIDECARS]
    beside = known.get(path.parent, {})
    return [beside[name] for name in spelled if name in beside and name != path.name]


def _narrowed(experiment: Experiment, files: Sequence[Path]) -> Experiment:
    """A named report is checked against all the evidence around it; named result files are checked alone."""
    reports = tuple(filter(is_report, files))
    results = [path for path in files if path not in reports]
    around = experiment.result_paths if any(report.exists() for report in reports) else ()
    result_paths = tuple(dict.fromkeys([*around, *results]))
    return replace(
        experiment, report_paths=reports, result_paths=result_paths, skipped=(), whole=False, named_paths=tuple(files)
    )
