"""`regex:PATTERN`: the first group of the pattern's last match is the gold answer."""

from collections.abc import Sequence

from audit.errors import AuditError
from audit.evidence.experiment import Experiment
from audit.evidence.stored import Rows
from audit.scoring.matching import matching_scorer
from audit.scoring.patterns import Pattern
from audit.scoring.scorer import Scorer, Scores, never


def _with_pattern(text: str) -> Scorer:
    pattern = Pattern(text)

    def extracted(written: str) -> str | None:
        found = pattern.matches(written)
        return next(filter(None, found[-1]), "").strip() if found else None

    # A gold answer may be a worked solution that ends as the responses do.
    return matching_scorer(
        "regex", lambda response, gold: extracted(response) in {gold.strip(), extracted(gold)} - {None}
    )


def _without_pattern(_rows: Rows, _experiment: Experiment) -> Sequence[Scores]:
    raise AuditError("the regex scorer needs a pattern, as in 'regex:Answer: (\\w+)'")


REGEX = Scorer("regex", _without_pattern, suits=never, with_argument=_with_pattern)
