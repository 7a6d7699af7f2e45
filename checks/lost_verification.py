from collections.abc import Iterator
from pathlib import Path

from audit import Dossier, Finding, Related, define_check


@define_check("lost-verification", "error")
def lost_verification(dossier: Dossier) -> Iterator[Finding]:
    """A change turns a verified number into an unchecked one. Only `audit gate` reports this.

    It is an error where the number stays and its file no longer gives a value for it: the file was emptied, lost the
    field or the rows, or holds text where it held numbers. It is a warning where the number may be right, as when it
    was edited to a value that some new result has. Where its former source disagrees with it, that is a
    `claim-mismatch` instead. A reworded number that still agrees with its former source is not reported.

    Before: a commit truncates `runs/tuned.jsonl` to zero bytes, and the report still says 85.0%.

    After: restore the file, withdraw the number, or bind it to its new evidence, as in
    `85.0% <!-- audit: runs/rerun.jsonl::correct -->`.
    """
    change = dossier.change
    errors: dict[Path | None, list[Related]] = {}
    warnings: list[Related] = []
    for lost in change.unverified:
        if lost.evidence in change.deleted:
            continue
        text = lost.claim.printed.text
        was = "was verified" if text == lost.was else f"replaces the verified {lost.was}"
        source = f" against {dossier.experiment.relative(lost.evidence)}" if lost.evidence else ""
        if lost.loss:
            note = f"{text} {was}{source}, which {lost.loss}"
            errors.setdefault(lost.evidence, []).append(Related(lost.claim.location, note, text))
        else:
            note = f"{text} {was}{source}, and is now unchecked: {lost.claim.reason}"
            warnings.append(Related(lost.claim.location, note, text))
    for first, *others in filter(None, (*errors.values(), warnings)):
        is_warning = bool(warnings) and first is warnings[0]
        yield Finding(
            first.note,
            first.location,
            subject=first.subject,
            related=tuple(others),
            severity="warning" if is_warning else None,
        )
