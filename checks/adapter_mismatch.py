from collections.abc import Iterator
from dataclasses import replace

from audit import Dossier, Finding, Related, define_check


@define_check("adapter-mismatch", "error")
def adapter_mismatch(dossier: Dossier) -> list[Finding]:
    """An adapter does not fit its base, does nothing, or is not the one that was declared.

    PEFT only warns when an adapter's keys match nothing, and the model then answers as its base does. Keys, shapes,
    the config and the values are checked against the base's headers. A receipt shows whether the declared adapter was
    the one in effect, and two conditions that name different adapters must not have the same weights. Doubts that
    the files cannot settle, such as another name for the base, are warnings.

    Before: keys that start with `base_model.model.model.language_model.layers`, for a base with `model.layers`.

    After: rename the keys, or load the model class that the adapter was trained on, and evaluate again.
    """
    found = dossier.weights.of("adapter-mismatch")
    return [replace(one, related=(*one.related, *_same_outputs(dossier, one))) for one in found]


def _same_outputs(dossier: Dossier, finding: Finding) -> Iterator[Related]:
    for found in dossier.contrasts.agreements:
        one, other = found.one, found.other
        if (cause := dossier.weights.explaining(one.run, other.run)) and cause.message == finding.message:
            note = f"{one.name} and {other.name} wrote the same text for {found.same}/{found.items} items"
            yield Related(one.run.table.locate(found.first_row, one.run.roles.response), note)
