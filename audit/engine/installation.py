"""All that an audit's result depends on besides its input: the code, the libraries and the environment."""

import os
import sys
from collections.abc import Iterator
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

from audit.watch import stamp_of

_PLUGIN_GROUPS = "claim_audit."
_VARIABLES = ("HF_", "HUGGINGFACE_", "XDG_CACHE_HOME", "HOME", "CUDA_VISIBLE_DEVICES")
"""How the variables begin that say where weights are looked for, and on what they are verified."""


def environment() -> list[tuple[str, str]]:
    return sorted((name, value) for name, value in os.environ.items() if name.startswith(_VARIABLES))


@cache
def installed_code() -> str:
    """Taken once, as a process goes on with the code that it has loaded.

    Source files count by their stamps, since an editable install changes without a new version.
    """
    offered = entry_points()
    groups = sorted(group for group in offered.groups if group.startswith(_PLUGIN_GROUPS))
    plugins = [entry for group in groups for entry in offered.select(group=group)]
    packages = sorted({"audit", *(entry.module.partition(".")[0] for entry in plugins)})
    sources = sorted((name, stamp_of(name)) for package in packages for name in _source_files(package))
    libraries = sorted(found.name for folder in sys.path for found in Path(folder).glob("*.dist-info"))
    return repr((sys.version, sorted((entry.group, entry.name, entry.value) for entry in plugins), sources, libraries))


def _source_files(package: str) -> Iterator[str]:
    spec = find_spec(package)
    if spec and spec.origin and not spec.submodule_search_locations:
        yield spec.origin
    for top in (spec and spec.submodule_search_locations) or ():
        for folder, _, names in os.walk(top):
            if not folder.endswith("__pycache__"):
                yield from (f"{folder}{os.sep}{name}" for name in names)
