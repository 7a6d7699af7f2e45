"""What lets a reader check a note: the hashes and commits of its evidence, and the commands that reproduce it."""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from audit.comparisons.arm import Arm
from audit.comparisons.comparison import Comparison
from audit.errors import AuditError
from audit.evidence.quantity import Quantity
from audit.evidence.run import select_run
from audit.history.hashes import held_in, sha256_of
from audit.history.repository import Repository
from audit.notes.case import Case
from audit.notes.note import Hashed
from audit.spelling import as_argument


def hashed(path: Path, repository: Repository | None) -> Hashed:
    digest = sha256_of(path)
    if repository and path.is_relative_to(repository.root):
        for commit in repository.versions(path)[:1]:
            if held_in(repository, commit, path, digest):
                return Hashed(path, digest, commit.id)
    return Hashed(path, digest, None)


def commands(case: Case, comparisons: Iterable[Comparison], options: list[str]) -> Iterator[str]:
    """`options` are those of `audit check` that the audit was made with."""
    manifest = case.experiment.manifest.path
    declared = ["--manifest", case.path(manifest)] if manifest and manifest.parent != case.experiment.root else []
    yield shlex.join(["audit", "check", ".", *declared, *options])
    for comparison in comparisons:
        sides = [_side(case, arm) for arm in (comparison.baseline, comparison.treatment)]
        if sides[0] and sides[1] and comparison.paired and comparison.baseline.metric == comparison.treatment.metric:
            words = ["audit", "compare", sides[0], sides[1], "--metric", comparison.treatment.metric]
            words += ["--key", ",".join(comparison.key)] * bool(comparison.key)
            yield shlex.join([*words, *(["--group", comparison.group] if comparison.group else []), *declared])


def _side(case: Case, arm: Arm) -> str | None:
    """An arm as `audit compare` names it, if that name leads back to just these rows."""
    if arm.run is None or not isinstance(arm.source, Quantity) or arm.source.per:
        return None
    name = as_argument(case.path(arm.path))
    for condition in (None, ",".join(f"{field}={level}" for field, level in arm.labels)):
        with suppress(AuditError):
            run = select_run(case.experiment.read(arm.path), condition)
            if run.table is arm.run.table and set(run.where) == set(arm.run.where):
                return f"{name}::{condition}" if condition else name
    return None
