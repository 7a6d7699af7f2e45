from collections.abc import Iterator

from audit import Dossier, Finding, Location, define_check


@define_check("unused-suppression", "warning")
def unused_suppression(dossier: Dossier) -> Iterator[Finding]:
    """A suppression in the manifest matches no finding.

    A suppression holds for one fault with its values, so it lapses when the fault is mended, changes or spreads. Left
    in place, it would hide the same fault if that came back. It is not judged when single files are audited.

    Before: `audit.toml` suppresses `stated 0.15, but the rows give 0.075`, and the report now says 0.075.

    After: delete the entry.
    """
    experiment = dossier.experiment
    for entry in experiment.manifest.suppressions if experiment.whole else ():
        yield Finding(
            f"the suppression {entry.fingerprint} matches no finding; delete it",
            Location(experiment.manifest.path or experiment.root),
            subject=entry.fingerprint,
            notes=(f"its reason was: {entry.reason}",),
        )
