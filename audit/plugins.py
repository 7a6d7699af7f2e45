"""Finds checks, readers and scorers. Built-in ones come through the same entry points as anybody else's."""

import pkgutil
from dataclasses import is_dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from types import ModuleType


def installed[Plugin](group: str, kind: type[Plugin]) -> list[Plugin]:
    """Every `kind` that the entry points of `claim_audit.<group>` name: as an object, a module or a package."""
    return [found for found in _offered(group) if isinstance(found, kind)]


@cache
def _offered(group: str) -> list[object]:
    offered: list[object] = []
    for entry in sorted(entry_points(group=f"claim_audit.{group}"), key=lambda entry: (entry.name, entry.value)):
        target = entry.load()
        if not isinstance(target, ModuleType):
            offered.append(target)
            continue
        children = pkgutil.iter_modules(getattr(target, "__path__", []), f"{target.__name__}.")
        for module in [target, *(import_module(child.name) for child in children)]:
            offered.extend(vars(module).values())
    return list({id(found): found for found in offered if is_dataclass(found)}.values())
