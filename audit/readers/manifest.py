"""Reads and validates `audit.toml`."""

import json
import tomllib
from importlib.resources import files
from pathlib import Path

lazy from jsonschema import Draft202012Validator
lazy from jsonschema.exceptions import best_match

from audit.errors import AuditError
from audit.evidence.location import shown
from audit.evidence.manifest import MANIFEST_VERSION, Manifest
from audit.readers.content import read_text


def read_manifest(path: Path) -> Manifest:
    try:
        content = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise AuditError(f"{shown(path)}: it is not valid TOML: {error}") from error
    if isinstance(content.get("version"), int) and content["version"] > MANIFEST_VERSION:
        raise AuditError(f"{shown(path)}: version {content['version']} needs a newer claim-audit")
    schema = json.loads(files("audit").joinpath("schemas/manifest.json").read_bytes())
    if problem := best_match(Draft202012Validator(schema).iter_errors(content)):
        place = problem.json_path.removeprefix("$").removeprefix(".")
        raise AuditError(f"{shown(path)}: {place + ': ' if place else ''}{problem.message}")
    return Manifest(path, content)
