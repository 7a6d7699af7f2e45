from collections.abc import Iterator

from audit import Dossier, Finding, Location, Related, define_check


@define_check("deleted-evidence", "error")
def deleted_evidence(dossier: Dossier) -> Iterator[Finding]:
    """A change deletes a file of results. Only `audit gate` reports this.

    Without its evidence a number can no longer be contradicted, so a deletion would otherwise look like a repair. It
    is an error where a number that was verified against the file stays, and those numbers are listed. It is a note
    where every number that was linked to the file was withdrawn or has other evidence. Otherwise it is a warning, as
    an unchecked number may rest on the file. A file that was renamed is not deleted.

    Before: a commit removes `runs/tuned.jsonl`, and the report still quotes it.

    After: keep the file, or withdraw the numbers with it.
    """
    change = dossier.change
    if not change.deleted:
        return
    names = {path: dossier.experiment.relative(path) for path in change.deleted}
    unverified = [lost for lost in change.unverified if lost.evidence in names]
    stranded = [lost for lost in unverified if lost.loss]
    first, *others = sorted(change.deleted, key=lambda path: not stranded or path != stranded[0].evidence)
    message = f"this change deletes {names[first]}" + (f" and {len(others)} more" if others else "")
    yield Finding(
        message + (f", but keeps {stranded[0].claim.printed.text}, which rests on it" if stranded else ""),
        Location(first),
        subject=names[first],
        severity=None if stranded else "note" if change.superseded == names.keys() else "warning",
        related=(
            *(Related(lost.claim.location, f"{lost.was} was verified against it") for lost in unverified),
            *(Related(Location(path), "deleted too", names[path]) for path in others),
        ),
    )
