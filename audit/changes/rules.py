"""The manifests that a change is judged under. Whatever could switch the gate off comes from the base commit."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from audit.evidence.manifest import matches

Content = Mapping[str, Any]

POLICY = ("severity", "exclude", "requirements", "fail_on_new_unchecked")
_FILE_PART = re.compile(r"(?:\./)?(.*?)((?:::|#).*)?", re.DOTALL)


def new_rules(base: Content, head: Content) -> dict[str, Any]:
    """What the changed manifest declares, under the base's policy."""
    declared = {key: value for key, value in head.items() if key not in POLICY}
    return declared | {key: base[key] for key in POLICY if key in base}


def old_rules(base: Content, head: Content, base_files: Sequence[str]) -> dict[str, Any]:
    """The base's manifest, and those entries of the changed one that speak of files and numbers it did not."""
    bound = set(map(_get_claim_key, base.get("claims", ())))
    additions = {
        "claims": [entry for entry in head.get("claims", ()) if _get_claim_key(entry) not in bound],
        "results": [e for e in head.get("results", ()) if not any(matches(name, e["path"]) for name in base_files)],
    }
    return {**base, **{key: [*base.get(key, ()), *added] for key, added in additions.items() if added}}


def _get_claim_key(entry: Content) -> tuple[str, str | None, str | None]:
    return entry["report"], entry.get("text"), entry.get("column")


def with_suppressions(rules: Content, suppressions: Sequence[Content]) -> dict[str, Any]:
    return {**rules, "suppressions": list(suppressions)}


def renamed(content: Any, renames: Mapping[str, str]) -> Any:
    """A manifest's content with each file called by its other name."""
    if isinstance(content, Mapping):
        return {key: renamed(value, renames) for key, value in content.items()}
    if isinstance(content, list):
        return [renamed(value, renames) for value in content]
    if isinstance(content, str) and (parts := _FILE_PART.fullmatch(content)) and parts[1] in renames:
        return renames[parts[1]] + (parts[2] or "")
    return content
