"""What a sentence makes of the numbers that it compares."""

import re

from audit.evidence.names import split_words, vocabulary

_SAME_BREATH = 7
"""The most words between two compared numbers, if a comma or an `and` is among them."""


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w-])(?:{'|'.join(words.split())})(?![\w-])".replace("~", r"[\s-]+"), re.IGNORECASE)


_CAUSES = (
    r"lift(?:s|ed|ing)? rais(?:es|ed|ing) improv(?:es|ed|ing) boost(?:s|ed|ing)? (?:doubl|tripl|quadrupl)(?:es|ed|ing) "
    r"increas(?:es|ed|ing) "
)
_BEATS = r"beats? beating outperform\w* exceed(?:s|ed)? surpass\w* better higher superior wins~(?:over|against) "
_GAINS = (
    r"improvements? gains? gained ris(?:es|ing) rose jump(?:s|ed) climb(?:s|ed) times~(?:as|more) ahead~of "
    r"significant(?:ly)? helps"
)

CREDITING = _any_of(_CAUSES + r"adds takes brings gains yields")
CLAIMING = _any_of(_CAUSES + _BEATS + _GAINS)
BEATING = _any_of(r"beats? outperform(?:s|ed)? surpass(?:es|ed)? (?:better|higher)~than improve[sd]~(?:on|over)")
P_HEADING = re.compile(r"(?:^|\s|\()p(?:[-_ ]val(?:ue)?)?(?:$|\s\(|\))", re.IGNORECASE)
REFERS_BACK = re.compile(
    r"\W*(?:(?:th(?:e|is|at) (?:\w+ )?(?:gain|gap|difference|improvement|effect|lift)|this|that|it) (?:is|was)\b|"
    r"(?:\w+ ){0,2}(?:mcnemar|fisher|p\s*[=<]))",
    re.IGNORECASE,
)
"""The start of a sentence that only passes a verdict on the comparison before it."""
LEADING = _any_of(_BEATS + r"vs\.? versus against than over compared~(?:with|to) relative~to from")
"""Between two numbers, these put the treatment first."""
COSTS = vocabulary("limit cap truncated timeout loop tokens seconds latency throughput runtime memory vram cost")
"""That a metric with one of these words rose is an observation, and no claim of improvement."""
_COST_UNITS = vocabulary("s ms sec secs time gb mb gib mib usd")
ARROW = re.compile(r"→|->|⇒|=>|⟶")
TO = _any_of("to")
FROM = _any_of("from")
NEGATION = re.compile(
    r"\b(?:not|no(?![-_]| think)|never|neither|nor|without|cannot|fail(?:s|ed)?\s+to)\b|n['’]t\b", re.IGNORECASE
)
HEDGE = _any_of(
    r"n\.s\.? insignificant\w* non~?significant not~(?:\w+~){0,2}significant\w* "
    r"within~(?:\w+~){0,2}(?:noise|error) noise~level noisy "
    r"rejected refuted we~(?:had~)?expected "
    r"underpowered inconclusive unresolved suggestive directional(?:ly)? indistinguishable preliminary anecdotal "
    r"(?:includes?|crosses|cross|spans?|contains?|touches)~(?:zero|0) (?:CIs?|intervals?)~(?:\w+~)?overlap\w* "
    r"(?<!non-)overlapping~(?:CIs?|intervals?) too~(?:few|small) (?:may|could|might)~be~(?:noise|chance) "
    r"not~(?:\w+~)?(?:established|conclusive|resolved|reliable)"
)
WEAK = _any_of(
    r"barely marginal(?:ly)? slight(?:ly)? nominal(?:ly)? only merely if whether would should predict\w* required?"
)
JOINT = _any_of(
    r"together combined cumulative(?:ly)? pipeline stack(?:ed)? chain end~to~end in~total on~top~of both~stages"
)
"""These put a change down to several steps."""
CLAUSE_END = re.compile(r"[;|]|\s[—–]\s|—|\b(?:but|while|whereas|although|though|yet|however)\b", re.IGNORECASE)
_END_OF_ASIDE = re.compile(r"[^()]*\)\S*(?:\s+\S+){0,4}")
_VERDICT = re.compile(r"(?:\s+\w+){0,3}\s*significant", re.IGNORECASE)
"""A clause that only passes a verdict on the one before it."""


def breaks_off(between: str) -> bool:
    """Whether the sentence moves on to something else between two numbers."""
    outside = re.sub(r"(?:^|\()[^()]*\)", "", between).lstrip(", ")
    return bool(CLAUSE_END.search(outside)) or (
        bool(re.search(r",|\band\b", outside)) and len(outside.split()) > _SAME_BREATH
    )


def clause_around(text: str, start: int, end: int) -> str:
    """The clauses of a sentence that the stretch from `start` to `end` lies in."""
    opening = max((match.end() for match in CLAUSE_END.finditer(text, 0, start)), default=0)
    closing = CLAUSE_END.search(text, end)
    if closing and _VERDICT.match(text, closing.end()):
        closing = CLAUSE_END.search(text, closing.end())
    return text[opening : closing.start() if closing else len(text)]


def is_cost_metric(name: str) -> bool:
    """Return whether the metric `name` has a token of `COSTS`, or ends in a unit of time, memory or money."""
    tokens = split_words(name)
    return not (COSTS.isdisjoint(tokens) and _COST_UNITS.isdisjoint(tokens[-1:]))


def find_end_of_aside(text: str, index: int) -> int | None:
    """If `index` is in parentheses, return the offset four words after them. Later words have another subject."""
    closing = _END_OF_ASIDE.match(text, index)
    return closing.end() if closing else None


def claims_difference(clause: str, surroundings: str) -> bool:
    """Whether it says that one side is better, and nothing nearby takes that back."""
    said = CLAIMING.search(clause)
    if said is None or HEDGE.search(surroundings):
        return False
    lead_in = " ".join(clause[: said.start()].split()[-5:])
    return not (NEGATION.search(lead_in) or WEAK.search(f"{lead_in} {' '.join(clause[said.end() :].split()[:2])}"))
