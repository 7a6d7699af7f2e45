from collections.abc import Iterator

from audit import Agreement, Dossier, Finding, Related, define_check, spelling

_DISTINCT_TEXTS = 5
_SHORT_ANSWERS = 30
_ALL, _MOST = 0.99, 0.9


@define_check("identical-outputs", "error")
def identical_outputs(dossier: Dossier) -> Iterator[Finding]:
    """Conditions with different weights wrote the same text.

    This is how an adapter that the server ignored, or a result file that was copied, shows. All runs are set against
    each other, not only against the base. Short right answers do not count, since any good model writes them, and runs
    that record or declare the same weights are left alone. It is an error if the weights are recorded as different
    and the runs agree on 99% of the other items, with at least five different texts of some length. It is a warning
    from 90%, for agreement on 30 or more short wrong answers, or where only the names say that the weights differ.
    Where receipts show that both runs had the same weights, it is part of that `adapter-mismatch`. A text that is
    the gold answer does not count, nor does a field whose equal texts have different outcomes or predictions.

    Before: `round1` and `round2` name different adapters and share all 1,200 responses.

    After: evaluate a merged checkpoint, or check that the server applied each adapter, and run again.
    """
    clusters: list[list[Agreement]] = []
    for found in filter(_is_suspect, dossier.contrasts.agreements):
        if dossier.weights.explaining(found.one.run, found.other.run):
            continue
        joined = (c for c in clusters if any(_same_cause(found, other) for other in c))
        if cluster := next(joined, None):
            cluster.append(found)
        else:
            clusters.append([found])
    for cluster in clusters:
        first = max(cluster, key=_is_proof)
        writings = list(dict.fromkeys(side for found in (first, *cluster) for side in (found.one, found.other)))
        named = spelling.listed([writing.name for writing in writings])
        weights = [
            f"{w.name} records {spelling.brief(w.declared or w.weights.own)}"
            for w in writings
            if w.declared or w.weights.own
        ]
        yield Finding(
            f"{named} wrote the same text for {first.same}/{first.items} items, although their weights "
            + ("differ" if first.weights_recorded else "should differ, going by their names"),
            first.one.run.table.locate(first.first_row, first.one.run.roles.response),
            subject=named,
            severity=None if _is_proof(first) else "warning",
            notes=(*weights[:6], "an adapter may not have been applied, or one run's output may have been copied"),
            related=tuple(Related(w.run.table.locate(w.run.rows[0]), f"the rows of {w.name}") for w in writings[1:]),
        )


def _same_cause(one: Agreement, other: Agreement) -> bool:
    """They share a run, or they are further tasks of the same two recorded weights."""
    ours, theirs = {one.one, one.other}, {other.one, other.other}
    return bool(ours & theirs) or (one.weights_recorded and {w.kind for w in ours} == {w.kind for w in theirs})


def _is_suspect(found: Agreement) -> bool:
    if found.distinct >= _DISTINCT_TEXTS:
        return found.share >= _MOST
    return found.share == 1 and found.telling >= _SHORT_ANSWERS and found.varied and found.weights_recorded


def _is_proof(found: Agreement) -> bool:
    return found.weights_recorded and found.share >= _ALL and found.distinct >= _DISTINCT_TEXTS
