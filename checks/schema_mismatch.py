from collections.abc import Iterator

from audit import Dossier, Finding, Related, define_check


@define_check("schema-mismatch", "error")
def schema_mismatch(dossier: Dossier) -> Iterator[Finding]:
    """A result file lacks a field that the manifest requires, or does not satisfy its JSON Schema.

    A result that does not say which model, seed or commit made it cannot be audited later. `[[requirements]]` in
    `audit.toml` names what each file must record. `audit gate` holds only new and changed files to it.

    Before: `fields = ["model", "seed"]` is required of `runs/*.json`, and `runs/tuned.json` records no seed.

    After: record the seed in that file, in every row of it, or in `runs/tuned.meta.json`.
    """
    for path, violations in dossier.violations.items():
        name = dossier.experiment.relative(path)
        first, *others = (Related(found.location, found.problem, f"{name} {found.rule}") for found in violations)
        yield Finding(f"{name}: {first.note}", first.location, subject=first.subject, related=tuple(others))
