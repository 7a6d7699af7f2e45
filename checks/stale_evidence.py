from collections.abc import Iterator
from pathlib import Path

from audit import BrokenHash, Commit, Dossier, Finding, Location, Related, Superseded, Value, define_check, spelling


@define_check("stale-evidence", "warning")
def stale_evidence(dossier: Dossier) -> Iterator[Finding]:
    """The evidence changed after the claim was written, or a recorded hash no longer holds.

    In a git repository, a number that the present files do not bear out is set against the files as they were when
    its line was committed. The finding names the commit that changed them, and the other Markdown files in the
    repository that quote the old value. A recorded SHA-256 that fits only an earlier version of its file is reported
    with that version. One that fits no known version is a note, as it may be the hash of something else.

    Before: the README says 125/164, and a later commit overwrote the result with a run that scores 147/164.

    After: update every document that quotes the old figure, or keep both runs under different names.
    """
    by_change: dict[tuple[Path, Commit | None], list[Superseded]] = {}
    for found in dossier.past.superseded(dossier.claims):
        by_change.setdefault((found.path, found.changed_in), []).append(found)
    for stale in by_change.values():
        yield _superseded(dossier, stale)
    by_file: dict[Path | None, list[BrokenHash]] = {}
    for broken in dossier.past.broken_hashes:
        by_file.setdefault(broken.path if broken.held_at else None, []).append(broken)
    for hashes in by_file.values():
        yield _broken(dossier, hashes)


def _superseded(dossier: Dossier, stale: list[Superseded]) -> Finding:
    first, name = stale[0], dossier.experiment.relative(stale[0].path)
    own = {(found.statement.location.path, found.statement.location.line) for found in stale}
    texts = sorted({text for found in stale for text in found.literals})
    elsewhere = [place for place in dossier.past.quoting(texts) if (place.path, place.line) not in own]
    return Finding(
        f"{first.statement.printed.text} was right when it was written, but {name} {_changed(first.changed_in)} "
        f"and now gives {_spelled(first.now)}",
        first.statement.location,
        subject=f"{first.statement.printed.text} from {name}",
        stated=first.statement.printed.text,
        recomputed=_spelled(first.now),
        notes=(
            f"the line dates from commit {first.written_in}",
            *([f"changed with it: {', '.join(first.settings)}"] if first.settings else []),
        ),
        related=(
            Related(Location(first.path), "the evidence"),
            *(
                Related(found.statement.location, f"{found.statement.printed.text} is now {_spelled(found.now)}")
                for found in stale[1:]
            ),
            *(Related(place, "it quotes the old value too") for place in elsewhere),
        ),
    )


def _broken(dossier: Dossier, hashes: list[BrokenHash]) -> Finding:
    first, name = hashes[0], dossier.experiment.relative(hashes[0].path)
    if first.held_at:
        problem = f"holds only for its version in commit {first.held_at}; the file {_changed(first.changed_in)}"
    else:
        problem = "fits neither the file nor any known version of it"
    return Finding(
        f"the recorded hash of {name} {problem}",
        first.location,
        subject=f"hash of {name}",
        stated=first.recorded,
        recomputed=first.actual,
        severity=None if first.held_at else "note",
        related=(
            Related(Location(first.path), "the file"),
            *(
                Related(other.location, f"nor does this hash of {dossier.experiment.relative(other.path)} hold")
                for other in hashes[1:]
            ),
        ),
    )


def _changed(commit: Commit | None) -> str:
    return f"changed in commit {commit}" if commit else "has uncommitted changes"


def _spelled(value: Value) -> str:
    counts = f" ({round(value.number * value.n)}/{value.n})" if value.binary and value.n else ""
    return f"{value.number:.0f}" if value.number.is_integer() and not counts else spelling.figure(value.number) + counts
