"""Finds what is compared in a sentence that names two conditions and leaves their numbers to a table."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product

from audit.comparisons.shelf import Shelf
from audit.evidence.quantity import Quantity
from audit.evidence.run import Run
from audit.evidence.statement import Statement
from audit.vocabulary.tokenization import tokenize_label
from audit.vocabulary.word_lists import GENERIC_TOKENS

_NEAREST_WORDS = 6
_MOST_SCORES = 60


class Scoreboard:
    """The scores over all items that one write-up gives, and that were verified against rows."""

    def __init__(self, shelf: Shelf, statements: Sequence[Statement]) -> None:
        self._shelf, self._statements = shelf, statements

    @cached_property
    def _scores(self) -> dict[Quantity, set[str]]:
        sources = (s.source for s in self._statements if s.agrees and s.baseline is None)
        quantities = dict.fromkeys(source for source in sources if isinstance(source, Quantity))
        whole = {(run.table, frozenset(run.where)): run for run in self._shelf.runs}
        runs = {quantity: whole.get((quantity.table, frozenset(quantity.where))) for quantity in quantities}
        scores = [quantity for quantity, run in runs.items() if run and quantity.measure.field in run.outcomes]
        return {
            score: set(tokenize_label(" ".join(self._shelf.name_parts(score)))) - GENERIC_TOKENS for score in scores
        }

    @cached_property
    def _subsets(self) -> set[str]:
        return {word for run in self._shelf.runs for word in _group_words(run)} - GENERIC_TOKENS

    def compared(self, subject: str, other: str) -> tuple[Quantity, Quantity] | None:
        """The baseline and the treatment of "`subject` beats `other`", if one pair of scores alone can be meant."""
        ours, theirs = set(tokenize_label(subject)[-_NEAREST_WORDS:]), set(tokenize_label(other)[:_NEAREST_WORDS])
        said, scores = {*tokenize_label(subject), *tokenize_label(other)}, self._scores
        treatments, baselines = ([s for s, name in scores.items() if name & side] for side in (ours, theirs))
        found = [
            (baseline, treatment)
            for baseline, treatment in product(baselines[:_MOST_SCORES], treatments[:_MOST_SCORES])
            if set() < scores[treatment] - scores[baseline] <= ours
            and set() < scores[baseline] - scores[treatment] <= theirs
            and self._shelf.are_conditions(baseline, treatment)
        ]
        fits = [len(scores[baseline] & scores[treatment] & said) for baseline, treatment in found]
        best = [pair for pair, fit in zip(found, fits, strict=True) if fit == max(fits)]
        if len(best) != 1 or (said & self._subsets) - scores[best[0][0]] - scores[best[0][1]]:
            return None  # with the name of a group in it, the sentence is not about all the items
        return best[0]


def _group_words(run: Run) -> set[str]:
    return {
        word
        for field in run.roles.groups
        for text in (field, *run.table.column(field).levels)
        for word in tokenize_label(text)
    }
