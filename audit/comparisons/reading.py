"""Everything that the write-ups say about comparisons."""

from collections.abc import Sequence
from dataclasses import dataclass

from audit.comparisons.comparison import Comparison
from audit.comparisons.declared import Design
from audit.comparisons.naming import Scoreboard
from audit.comparisons.recognition import Occurrence, Recogniser
from audit.comparisons.sentences import passages_of
from audit.comparisons.shelf import Shelf
from audit.comparisons.stated import judge_statistics
from audit.evidence.statement import Statement
from audit.linking.inferred_links import InferredLinks
from audit.reports.document import Document


@dataclass(frozen=True)
class Reading:
    comparisons: list[Comparison]
    statistics: list[Statement]
    """The stated intervals and p-values that linking left unchecked, and that could be judged after all."""


def read_comparisons(
    documents: Sequence[Document],
    claims: Sequence[Statement],
    shelf: Shelf,
    design: Design,
    links: InferredLinks | None,
) -> Reading:
    recogniser = Recogniser(shelf, design, links)
    statistics: list[Statement] = []
    for document in documents:
        own = [claim for claim in claims if claim.location.path == document.path]
        scoreboard = Scoreboard(shelf, own)
        for passage in passages_of(document, own):
            nearby: list[Occurrence] = []
            for sentence in passage:
                nearby += recogniser.read(sentence, scoreboard) or recogniser.read_verdict(sentence, nearby)
                statistics += judge_statistics(sentence, nearby, shelf)
    return Reading(recogniser.comparisons, statistics)
