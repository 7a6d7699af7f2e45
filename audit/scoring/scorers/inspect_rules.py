"""Repeats Inspect's built-in scorers. A response on which its releases would disagree is left unscored."""

import re
import string
from collections.abc import Callable, Mapping
from typing import Any

from audit.evidence.experiment import Experiment
from audit.evidence.stored import Rows
from audit.scoring.extraction import answer_words, token_f1
from audit.scoring.matching import Judge, best_over_golds, harness_scorer, harness_scores
from audit.scoring.patterns import Pattern
from audit.scoring.scorer import Scores

Options = Mapping[str, Any]

_AROUND = string.whitespace + string.punctuation
_PLAIN_NUMBER = re.compile(r"-?\d{1,15}(?:\.\d{1,15})?")
_LONE_LETTER = re.compile(r"^ANSWER: ?([A-Z])\.?$", re.MULTILINE)
_READ_OTHERWISE = re.compile(r"-|\d[^\w\s]|[^\w\s]\d|\b0\d|[^\x00-\x7f]")
"""Hyphens, punctuation beside digits and other alphabets, which releases split into words in different ways."""
_AT: dict[str, Callable[[str, str], bool]] = {
    "begin": str.startswith,
    "end": str.endswith,
    "exact": str.__eq__,
    "any": str.__contains__,
}


def _match(options: Options) -> Judge:
    location = options.get("location", "end")

    def judge(response: str, gold: str) -> bool | None:
        if options.get("ignore_case", True):
            response, gold = response.casefold(), gold.casefold()
        if options.get("numeric"):
            return _match_number(response, gold, location)
        return _AT[location](response.strip(_AROUND), gold.strip(_AROUND))

    return judge


def _match_number(response: str, gold: str, location: str) -> bool | None:
    words, (wanted, *more) = _number_words(response), _number_words(gold) or [""]
    if more or not _PLAIN_NUMBER.fullmatch(wanted) or location not in ("begin", "end"):
        return None
    numbers = [word for word in words if any(map(str.isnumeric, word))]
    if not numbers:
        return False
    found = numbers[0 if location == "begin" else -1]
    if not _PLAIN_NUMBER.fullmatch(found):
        return None
    ours, theirs = f"{float(found):.5g}", f"{float(wanted):.5g}"
    # Older releases compare five digits, and take 125 to end with 25.
    return float(found) == float(wanted) or (None if _AT[location](ours, theirs) else False)


def _number_words(text: str) -> list[str]:
    return re.sub(r"\.(?!\d)", "", re.sub(r"[$,£€*_]", "", text)).split()


def _includes(options: Options) -> Judge:
    if options.get("ignore_case", True):
        return lambda response, gold: gold.casefold() in response.casefold()
    return str.__contains__


def _pattern(options: Options) -> Judge:
    ignore_case = options.get("ignore_case", True)
    pattern = Pattern(options["pattern"], ignore_case=ignore_case)

    def judge(response: str, gold: str) -> bool | None:
        groups = next(iter(pattern.matches(response)), ())
        if len(groups) > 1 and options.get("match_all"):
            return None
        return any(group.lower() == gold.lower() if ignore_case else group == gold for group in groups if group)

    return judge


def _letter(response: str, gold: str) -> bool | None:
    mentions = len(re.findall(r"answer\s*:", response, re.IGNORECASE))
    found = _LONE_LETTER.search(response)
    return found[1] == gold.upper() if found and mentions == 1 and len(gold) == 1 else None


def _exact(response: str, gold: str) -> bool | None:
    ours, theirs = answer_words(response), answer_words(gold)
    repeated = len(set(ours)) < len(ours) or len(set(theirs)) < len(theirs)
    if not ours or not theirs or (response != gold and (repeated or _READ_OTHERWISE.search(f"{response} {gold}"))):
        return None
    return ours == theirs or (None if set(ours) == set(theirs) else False)


def _f1(response: str, gold: str) -> float | None:
    return None if _exact(response, gold) is None else round(token_f1(response, gold), 2)


def _judge_for(name: str, options: Options) -> Judge | None:
    """A scorer that is used twice has a number after its name."""
    kind = name if name == "f1" else name.rstrip(string.digits)
    if kind in ("match", "includes", "pattern"):
        return {"match": _match, "includes": _includes, "pattern": _pattern}[kind](options)
    if kind == "choice" or (kind == "answer" and options.get("pattern") == "letter"):
        return _letter
    return None if any(options.values()) else {"exact": _exact, "f1": _f1}.get(kind)


def _readings(rows: Rows, _: Experiment) -> list[Scores]:
    rules, table = rows.origin.rules if rows.origin else {}, rows.table
    if not (rows.roles.response and rows.roles.gold):
        return []
    responses = table.column("response")
    edited = table.columns["edited"].values if "edited" in table.columns else [None] * table.size
    fields = {}
    for name in rows.roles.outcomes:
        judge = _judge_for(name, rules.get(name) or {}) if name in rules else None
        if judge and not (judge is _letter and "targets" in table.columns):
            verdicts = best_over_golds(rows, responses, judge)
            fields[name] = [None if by_hand else verdict for verdict, by_hand in zip(verdicts, edited, strict=True)]
    return [harness_scores(rows, "response", fields, responses.values)]


INSPECT = harness_scorer("inspect", _readings)
