from collections.abc import Iterator

from audit import Dossier, Finding, define_check


@define_check("unreadable-evidence", "error")
def unreadable_evidence(dossier: Dossier) -> Iterator[Finding]:
    """A result file is missing, cut off or malformed.

    Nothing in such a file is used, since a rate over the rows that happen to parse would be a wrong rate. The other
    files are still audited, and the numbers that needed this one are unchecked.

    It is an error if you named the file, if the manifest, a binding or a write-up names it, if the labels of an
    unchecked number do, or if a stored summary is of it. Otherwise it is a warning if the file appears to hold results,
    and a note if it does not, as with a configuration file, a training log or a data set.

    Before: `runs/tuned.jsonl` ends in the middle of row 212, because the job was killed while it wrote.

    After: write the file again, or list it under `exclude` in `audit.toml` if it is no evidence.
    """
    for error in dossier.unreadable:
        name = dossier.experiment.relative(error.location.path)
        severity, reason = dossier.unreadable_classifier.classify_file(error.location.path)
        yield Finding(
            f"{name}: {error.reason}",
            error.location,
            subject=name,
            notes=(reason,),
            severity=None if severity == "error" else severity,
        )
