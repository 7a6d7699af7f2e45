from collections.abc import Iterator

from audit import Dossier, Finding, Related, Statement, define_check


@define_check("statistic-mismatch", "error")
def statistic_mismatch(dossier: Dossier) -> Iterator[Finding]:
    """A stated interval or p-value is not what the rows give.

    One that a result file stores must match the stored value at its printed precision. Otherwise it is worked out
    from the rows. A test or interval that the text names is judged as that one. Where none is named, any usual
    variant will do, one-sided too, but under 10 discordant pairs only the exact tests count. Resampled values get a
    Monte Carlo tolerance. A statistic stays unchecked if the document calls it adjusted, clustered, BCa or over seeds,
    or if such a method would explain it. It is an error if the number that it qualifies is verified and the statistic
    is stored or has a named closed-form method. Other mismatches are warnings.

    Before: "5/40 against 0/40 (p<0.01)", where exact McNemar gives 0.0625.

    After: "5/40 against 0/40 (p=0.06)"
    """
    faults: dict[tuple[object, ...], list[list[Statement]]] = {}
    for found in _statistics(dossier.contrasts.statistics):
        if any(statement.severity for statement in found):
            cause = tuple((statement.printed.text, statement.evidence or statement.right) for statement in found)
            faults.setdefault(cause, []).append(found)
    for first, *repeats in faults.values():
        wrong = [statement for statement in first if statement.severity]
        stated, right = _spelled(first, right=False), _spelled(first, right=True)
        origin = "the result file stores" if wrong[0].quotes_summary else f"{wrong[0].reason} gives"
        subject = f"{stated} instead of {right}"
        yield Finding(
            f"stated {stated}, but {origin} {right}",
            wrong[0].location,
            severity=wrong[0].severity,
            subject=subject,
            stated=stated,
            recomputed=right,
            fix=None if wrong[0].printed.bound or not wrong[0].source else wrong[0].right,
            notes=(*([f"evidence: {wrong[0].evidence}"] if wrong[0].source else []), *wrong[0].notes),
            related=(
                *(Related(other.location, f"{other.printed.text} should be {other.right}") for other in wrong[1:]),
                *(Related(found[0].location, f"{stated} should be {right}", subject) for found in repeats),
                *([Related(wrong[0].source.location, "the evidence")] if wrong[0].source else []),
            ),
        )


def _statistics(statements: list[Statement]) -> list[list[Statement]]:
    """Each p-value by itself, and the two ends of an interval together."""
    found: list[list[Statement]] = []
    for statement in statements:
        earlier = found[-1][-1] if found else None
        if (
            earlier
            and (earlier.printed.role, statement.printed.role) == ("low", "high")
            and earlier.about == statement.about
        ):
            found[-1].append(statement)
        else:
            found.append([statement])
    return found


def _spelled(statistic: list[Statement], *, right: bool) -> str:
    texts = [statement.right if right and statement.right else statement.printed.text for statement in statistic]
    printed = statistic[0].printed
    if printed.role in ("low", "high"):
        return " to ".join(texts)
    return f"p{'=' if right or printed.bound in ('', '~') else printed.bound}{texts[0]}"
