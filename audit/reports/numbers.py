"""Finds the numbers in a span of text, and the role of each."""

import re
from dataclasses import replace

from audit.evidence.statement import Printed, Role, Unit
from audit.reports.document import Document, Span
from audit.reports.mention import NumberMention, is_rate_of_fraction
from audit.reports.units import get_scales_after_number

# Chinese and Japanese put no space around a number, so their characters do not count as word characters.
_WORD_CHARACTER = r"[^\W\u3040-\u9fff]"
_COMMA = r"(?:,|\{,\})"
_INTEGER = r"(?:\d{1,3}(?:(?:[,\u202f\u2009]|\{,\})\d{3}){1,5}(?!,?\d)|\d{1,15})"
# `75,0%` and `0,750` have a decimal comma in any document, but `[0,10]` and `1,2` are lists.
_UNAMBIGUOUS_COMMA = rf"\d{{1,3}}{_COMMA}\d{{1,2}}(?=\s?(?:\\?%|pp\b))|0{_COMMA}\d{{2,18}}(?![,.]?\d)"
_ANY_COMMA = rf"\d{{1,6}}{_COMMA}\d{{1,18}}(?![,.]?\d)"
_NUMBER_TEMPLATE = rf"""
    (?=[-+−–.\d])  # skips letters quickly
    (?<!{_WORD_CHARACTER})(?<![@#$§^])(?<!\d[.:])(?<![^\W\d\u3040-\u9fff][-./])
    (?:
        (?<![\d/])(?P<count>{_INTEGER})(?:/|[^\S\n](?:/|(?:out[^\S\n])?of)[^\S\n])(?P<total>{_INTEGER})
        (?!\ ?/\ ?\d|,\d{{3}})
      | (?P<sign>(?<![\d%)\]])[-+−–](?=[\d.]))?
        (?P<digits>(?<!\d,)(?!(?<=[\[(])\d+,\d+[\])])(?P<comma>DECIMAL_COMMA)|{_INTEGER}(?:\.\d{{1,18}})?|\.\d{{1,18}})
        (?:[eE](?P<exponent>[-+−]?\d{{1,2}}))?
        (?P<unit>(?:[^\S\n]|&nbsp;|&thinsp;)?\\?%|[^\S\n]?(?:pp|pts?)\b|[x×](?!\w)|(?:m?s|[GM]i?B)\b)?
    )
    (?!{_WORD_CHARACTER}|@|\.\d|[-:]\d+[-:]\d)
"""
_NUMBER = re.compile(_NUMBER_TEMPLATE.replace("DECIMAL_COMMA", _UNAMBIGUOUS_COMMA), re.VERBOSE)
_NUMBER_WITH_DECIMAL_COMMA = re.compile(_NUMBER_TEMPLATE.replace("DECIMAL_COMMA", _ANY_COMMA), re.VERBOSE)
_THOUSANDS_SEPARATOR = re.compile(r"[,{}\u202f\u2009]")
_SETTING = re.compile(
    r"(?:\b(?:T|temp(?:erature)?s?|top[-_ ]?[pk]|lr|learning[-_ ]rate|alpha|α|beta|β|dropout|decay|epochs?|"
    r"seeds?(?= ?=)|version|python|torch|cuda|section|table|figure|fig\.|[kKnN])\s*[=:]?|"
    r"\b(?:qwen|llama|gpt|gemma|gemini|claude|phi)(?= $)|"
    r"\b(?:max|min|top|num)_\w+=)\s*$",
    re.IGNORECASE,
)
_P_VALUE = re.compile(r"(?<![\w-])p(?:[-_ ]val(?:ue)?)?\s*(?:of\s)?(?P<bound>[<≤>≥=≈~]{1,2})\s*$", re.IGNORECASE)
_BOUND = re.compile(
    r"(?:(?<![-=])(?P<sign>[<≤>≥]=?(?: ?[^\W\d]\w* ?[-+−])?|[~≈])|\b(?:about|roughly|around|nearly|approximately))\s*$"
)
# `0.5 over 0.4` is a comparison, so `over` is a bound only after one of these words.
_BOUND_IN_WORDS = re.compile(
    r"(?:\b(?:is|was|are|were|just|well|slightly|stays|stayed|by|at|to|of)|:)\s+(over|under)\s+$"
)
_CONFIDENCE_LEVEL_SUFFIX = re.compile(
    r"[\s-]*(?:CIs?\b|confidence|credible|(?:[\w-]+ ){0,3}(?:CIs?\b|interval|[LU]CB))"
)
_CONFIDENCE_LEVEL_PREFIX = re.compile(r"\b(?:wilson|bootstrap|CI|interval|sided)[\s(]*$", re.IGNORECASE)
_INTERVAL_OPENING = re.compile(r"\b(?:CI|interval|wilson|bootstrap)\b[^\d]{0,12}$|[\[(]\s*$", re.IGNORECASE)
_INTERVAL_SEPARATOR = re.compile(r"\s*(?:[,;–—-]|to|\.\.)\s*")
_LITERAL_SEPARATOR = re.compile(r"\s*[(（=≈]\s*")
_POINTS = re.compile(r"\s*(?:percentage[- ])?points?\b")
_COMPARATIVE = re.compile(r"\s*(?:more|less|fewer|higher|lower|better|worse|above|below|over|relative)\b")
_SPACING = re.compile(r"&\w+;|[\s\\]")
_OR_MORE = re.compile(r"\+(?![\w/.-]|\s*\d)")
"""As in `50%+`."""
_INTEGER_LIST = re.compile(r"[\[({]\s*\d+(?:\s*,\s*\d+){2,}\s*[\])}]")
_LICENCE = re.compile(r"\b(?:apache|[al]?gpl|cc[- ]by(?:-(?:nc|sa|nd))*) \d\.\d", re.IGNORECASE)
_CONTEXT_LENGTH = 32


def find_numbers(
    document: Document, span: Span, *, integers: bool = False, incidental: bool = False
) -> list[NumberMention]:
    """Return the stated values, without versions, settings and the 95 of `95% CI`.

    `incidental` adds the elements of integer lists and the versions of licences, which only a binding can refer to.
    """
    text = document.text
    pattern = _NUMBER_WITH_DECIMAL_COMMA if document.uses_decimal_comma else _NUMBER
    excluded = () if incidental else (*_INTEGER_LIST.finditer(text, *span), *_LICENCE.finditer(text, *span))
    excluded_offsets = {offset for match in excluded for offset in range(*match.span())}
    mentions: list[NumberMention] = []
    for match in pattern.finditer(text, *span):
        is_excluded = document.in_code(match.start()) or match.start() in excluded_offsets
        literal = None if is_excluded else _parse_literal(document, match, span)
        if literal is None:
            continue
        gap = text[mentions[-1].span.end : match.start()] if mentions else ""
        if gap.strip() == "/" and not literal.bound:  # in `≥ 0.8/0.9` both are thresholds
            literal = replace(literal, bound=mentions[-1].first.bound)
        if mentions and _LITERAL_SEPARATOR.fullmatch(gap) and _is_same_value(mentions[-1], literal):
            mentions[-1].literals.append(literal)
            mentions[-1].span = Span(mentions[-1].span.start, match.end())
        else:
            mentions.append(NumberMention([literal], Span(*match.span())))
    _assign_roles(mentions, text, span)
    return [
        mention
        for mention in mentions
        if integers or mention.first.unit != "integer" or mention.about or mention.role in ("low", "high")
    ]


def _parse_literal(document: Document, match: re.Match[str], span: Span) -> Printed | None:
    before = document.text[max(span.start, match.start() - _CONTEXT_LENGTH) : match.start()]
    after = document.text[match.end() : min(span.end, match.end() + 40)]
    location = document.locate(*match.span())
    if match["total"]:
        count, total = (int(_THOUSANDS_SEPARATOR.sub("", match[part])) for part in ("count", "total"))
        is_fraction = count <= total > 0 and not re.search(r"\d ?/ ?$", before)
        return Printed(location, match[0], count, 0, "fraction", total) if is_fraction else None
    suffix = _SPACING.sub("", match["unit"] or "")
    is_usual_level = suffix == "%" and match["digits"] in ("80", "90", "95", "99")
    if is_usual_level and (_CONFIDENCE_LEVEL_SUFFIX.match(after) or _CONFIDENCE_LEVEL_PREFIX.search(before)):
        return None
    exponent = int((match["exponent"] or "0").replace("−", "-"))
    digits = re.sub(_COMMA, ".", match["comma"]) if match["comma"] else _THOUSANDS_SEPARATOR.sub("", match["digits"])
    number = float(f"{digits}e{exponent}") * (-1 if match["sign"] in ("-", "−", "–") else 1)
    decimals = len(digits.partition(".")[2]) - exponent
    is_in_points = suffix in ("pp", "pt", "pts") or bool(not suffix and _POINTS.match(after))
    unit: Unit = "percent" if suffix == "%" or is_in_points else "plain" if decimals or suffix == "s" else "integer"
    if p_value := _P_VALUE.search(before):
        bound = p_value["bound"][0].replace("≤", "<").replace("≥", ">").replace("≈", "~").replace("=", "")
        is_probability = unit == "plain" and 0 <= number <= 1
        return Printed(location, match[0], number, decimals, role="p", bound=bound) if is_probability else None
    if not suffix and _SETTING.search(before):
        return None
    is_difference = match["sign"] or is_in_points or _COMPARATIVE.match(after)
    role: Role = "ratio" if suffix in ("x", "×") else "difference" if is_difference else "value"
    scales = get_scales_after_number(suffix or after)
    return Printed(location, match[0], number, decimals, unit, None, role, _parse_bound(before, after), scales)


def _parse_bound(before: str, after: str) -> str:
    if match := _BOUND_IN_WORDS.search(before):
        return ">" if match[1] == "over" else "<"
    if _OR_MORE.match(after):
        return ">"
    match = _BOUND.search(before)
    return {"<": "<", "≤": "<", ">": ">", "≥": ">"}.get((match["sign"] or "~")[0], "~") if match else ""


def _is_same_value(mention: NumberMention, literal: Printed) -> bool:
    """Return whether the two are a rate and its fraction, in either order."""
    fraction, rate = sorted((mention.first, literal), key=lambda printed: printed.unit != "fraction")
    if len(mention.literals) > 1 or fraction.unit != "fraction" or rate.role != "value":
        return False
    return rate.unit == "percent" or (
        rate.unit == "plain" and (rate.number <= 1 or is_rate_of_fraction(rate, fraction))
    )


def _assign_roles(mentions: list[NumberMention], text: str, span: Span) -> None:
    """Mark interval bounds, spreads and p-values, and attach each to the preceding value."""
    owner: NumberMention | None = None
    for index, mention in enumerate(mentions):
        start = mentions[index - 1].span.end if index else span.start
        before = text[max(start, mention.span.start - _CONTEXT_LENGTH) : mention.span.start]
        following = mentions[index + 1] if index + 1 < len(mentions) else None
        if mention.role in ("high", "p"):
            mention.about = owner if mention.role == "p" else mention.about
        elif before.rstrip().endswith(("±", "+/-", "+-")):
            mention.set_role("spread", owner)
        elif following and (kind := _classify_pair(mention, following, before, text)):
            about = owner if kind == "interval" and mention.span.start - start <= 2 * _CONTEXT_LENGTH else None
            mention.set_role("low", about)
            following.set_role("high", about)
            if following.first.unit == "percent":
                mention.literals = [replace(mention.first, unit="percent")]
        elif mention.first.unit != "integer" or owner is None:
            owner = mention


def _classify_pair(low: NumberMention, high: NumberMention, before: str, text: str) -> str | None:
    """Return `interval`, `range`, or None if two adjacent numbers are unrelated."""
    separator = text[low.span.end : high.span.start]
    are_plain = all(not mention.total and mention.role != "p" for mention in (low, high))
    if not are_plain or not _INTERVAL_SEPARATOR.fullmatch(separator) or low.first.unit == high.first.unit == "integer":
        return None
    is_closed = text[high.span.end : high.span.end + 4].lstrip()[:1] in tuple("])")
    if (opening := _INTERVAL_OPENING.search(before)) and (is_closed or opening[0].strip() not in "[("):
        return "interval"
    return "range" if separator.strip() in "–—-" else None
