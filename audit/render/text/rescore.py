from collections.abc import Iterator

from audit.engine.rescore import RescoreResult
from audit.evidence.location import shown
from audit.render.text.findings import findings_lines
from audit.render.text.layout import table
from audit.spelling import clipped, counted


def lines(result: RescoreResult) -> Iterator[str]:
    for rescoring in result.rescorings:
        scores, path = rescoring.scores, rescoring.rows.table.location.path
        yield f"{shown(path)}: {scores.response}, scored with the {rescoring.scorer} scorer"
        totals = [(field, *(f"{total:g}" for total in rescoring.totals(field))) for field in scores.fields]
        if totals:
            yield from table(("sum of", "stored", "rescored"), totals, right=(1, 2))
        else:
            failing = sum(answer is not None for answer in scores.wrong_answers)
            extent = f"{failing:,} of {counted(len(scores.wrong_answers), 'row')} {'is' if failing == 1 else 'are'}"
            yield f"  {extent} wrong. No stored outcome goes with this field."
        wrong = rescoring.commonest_wrong()
        if wrong:
            yield from ("", "Commonest wrong answers")
            rows = [(group, str(count), clipped(text, 160)) for group, found in wrong.items() for text, count in found]
            yield from table(("group", "rows", "answer"), rows, right=(1,))
        yield ""
    yield from findings_lines(result.findings)
    if result.changed:
        changed = [(c.item, c.field, c.stored, c.rescored) for changes in result.changed for c in changes]
        yield from (*table(("item", "field", "stored", "rescored"), changed), "")
    yield from (f"Unchecked: {reason}" for reason in result.unscored)
    yield f"{counted(result.responses, 'response')} scored again; {counted(len(result.changed), 'row')} changed."
