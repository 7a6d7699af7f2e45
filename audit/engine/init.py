"""`audit init`: write down what was inferred, as a manifest to edit."""

import glob
from os import PathLike
from pathlib import Path

import tomlkit

from audit.atomic import write_atomically
from audit.engine.dossier import Dossier
from audit.errors import AuditError
from audit.evidence.location import shown
from audit.evidence.manifest import MANIFEST_NAME, MANIFEST_VERSION
from audit.evidence.stored import Rows
from audit.readers.experiment import open_experiments


def init(folder: str | PathLike[str] = ".") -> list[Path]:
    """Write `audit.toml` for each experiment in the folder that has none, and return the new files."""
    if not Path(folder).is_dir():
        raise AuditError(f"{folder} is not a folder")
    written = []
    for experiment in open_experiments([Path(folder)]):
        path = experiment.root / MANIFEST_NAME
        if not path.exists() and experiment.files:
            write_atomically(path, _manifest_text(Dossier(experiment)).encode())
            written.append(path)
    if not written:
        existing = Path(folder, MANIFEST_NAME)
        problem = f"{shown(existing)} exists and is left as it is" if existing.exists() else ""
        raise AuditError(problem or f"{folder} has no experiment with results that lacks a manifest")
    return written


def _manifest_text(dossier: Dossier) -> str:
    experiment = dossier.experiment
    scorers = {rescoring.rows: rescoring.scorer for rescoring in dossier.rescorings if rescoring.proven}
    document = tomlkit.document()
    document.add(tomlkit.comment("What claim-audit inferred. Correct what is wrong; whatever you delete is inferred."))
    document["version"] = MANIFEST_VERSION
    document["exclude"] = []
    entries = [
        {"path": glob.escape(experiment.relative(rows.table.location.path)), **_roles(rows, scorers.get(rows))}
        for rows in dict.fromkeys(run.source for run in experiment.runs if run.roles.outcomes)
    ]
    if entries:
        document["results"] = entries
    return tomlkit.dumps(document)


def _roles(rows: Rows, scorer: str | None) -> dict[str, object]:
    roles = rows.roles
    lists = {role: list(getattr(roles, role)) for role in ("key", "conditions", "samples", "groups", "outcomes")}
    entry = {"table": rows.table.name, **lists, "response": roles.response, "gold": roles.gold, "scorer": scorer}
    return {name: value for name, value in entry.items() if value}
