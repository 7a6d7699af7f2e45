"""Edits a manifest's `claims`, keeping its comments and layout."""

import tomllib
from collections.abc import Sequence

import tomlkit
from tomlkit.items import AoT

from audit.evidence.manifest import MANIFEST_VERSION
from audit.linking.bindings.entries import format_inline_entry
from audit.linking.bindings.reading import BrokenBinding, Entry


def append_entries(manifest_text: str | None, entries: Sequence[Entry]) -> str:
    """Return the manifest with `entries` added. `manifest_text` is None if there is no manifest yet."""
    if manifest_text is None:
        lines = "".join(f"  {format_inline_entry(entry)},\n" for entry in entries)
        return f"version = {MANIFEST_VERSION}\nnested_experiments = true\nclaims = [\n{lines}]\n"
    document = tomlkit.parse(manifest_text.removesuffix("\n") + "\n")
    claims = document.setdefault("claims", tomlkit.array())
    if isinstance(claims, AoT):
        claims.extend(entries)
    else:
        for entry in entries:
            claims.add_line(tomlkit.value(format_inline_entry(entry)), indent="  ")
        if not claims.as_string().endswith("\n]"):
            claims.add_line(indent="")
    return tomlkit.dumps(document)


def remove_entries(manifest_text: str, broken_bindings: Sequence[BrokenBinding]) -> str:
    """Return the manifest without the entries, and the rows of column entries, that `broken_bindings` refer to."""
    document = tomlkit.parse(manifest_text)
    claims = document["claims"]
    for index, entry in reversed(list(enumerate(tomllib.loads(manifest_text)["claims"]))):
        labels = {broken.row_label for broken in broken_bindings if broken.entry == entry}
        if None in labels or (labels and labels >= set(entry["rows"])):
            del claims[index]
        elif labels:
            rows = claims[index]["rows"]
            for label in labels:
                del rows[label if isinstance(entry["rows"], dict) else rows.index(label)]
    return tomlkit.dumps(document)
