from collections.abc import Iterator

from audit import Dossier, Finding, define_check


@define_check("broken-binding", "error")
def broken_binding(dossier: Dossier) -> Iterator[Finding]:
    """A binding names a file, field or level that does not exist, or fits no number in its report.

    A script that reads a missing key as 0.00 puts a wrong number in a report. A binding never does: the number that
    it was meant for is unchecked, and this finding says what is missing. In `audit gate` it is only a warning if
    the change rewords or removes a bound number, and leaves the others right.

    Before: `85.0% <!-- audit: runs/tuned.jsonl::acuracy -->`

    After: `85.0% <!-- audit: runs/tuned.jsonl::correct -->`
    """
    for broken in dossier.broken_bindings:
        yield Finding(
            f"the binding cannot be followed: {broken.problem}",
            broken.location,
            severity="warning" if broken.is_harmless else None,
            subject=broken.subject,
            notes=("if the write-up was reworded, `audit bind --prune` replaces the entry",) if broken.entry else (),
        )
