from typing import Any

from audit.engine.rescore import RescoreResult
from audit.evidence.location import shown
from audit.render.json import place


def fields(result: RescoreResult) -> dict[str, Any]:
    return {
        "path": shown(result.path),
        "scorer": result.rescorings[0].scorer,
        "responses": result.responses,
        "changed": [
            {
                "id": changes[0].item,
                **place(changes[0].location),
                "fields": [{"field": c.field, "stored": c.stored, "rescored": c.rescored} for c in changes],
            }
            for changes in result.changed
        ],
        "commonest_wrong": [
            {"group": group, "answer": answer, "count": count}
            for rescoring in result.rescorings
            for group, answers in rescoring.commonest_wrong().items()
            for answer, count in answers
        ],
        "skipped": [{"path": shown(result.path), "reason": reason} for reason in result.unscored],
    }
