"""From a response to program text, and from program text to a tree."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from audit.scoring.dsl.limits import MAX_DEPTH, MAX_STEPS, MAX_TEXT, DslError, require_small_integer


@dataclass(frozen=True, slots=True)
class Variable:
    name: str


type Term = Variable | str | int | float | list[Term]

# An unclosed string runs to the end of the text, which keeps matching linear.
_STRING = r'"(?:[^"\\]|\\.)*+"?'
_FENCE = re.compile(r"```(?:[\w+-]*+[ \t]*+\r?\n)?")
_BRACKET_OR_STRING = re.compile(rf"[()]|{_STRING}", re.DOTALL)
_TOKEN = re.compile(rf'[()]|{_STRING}|[^\s()"]+', re.DOTALL)
_INTEGER = re.compile(r"-?[0-9]+")
_FLOAT = re.compile(r"-?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]+)?")


def extract_program(response: str) -> str:
    """The expression that the first "(" opens, code fences aside; if that never closes, its first line."""
    text = _FENCE.sub("", response).strip()
    start = text.find("(")
    if start >= 0:
        text = text[start:]
        depth = 0
        for token in _BRACKET_OR_STRING.finditer(text):
            if token[0] == "(":
                depth += 1
            elif token[0] == ")":
                depth -= 1
                if depth == 0:
                    return text[: token.end()]
    return text.partition("\n")[0].strip()


def read_term(text: str) -> Term:
    """The one term that the text holds. Only the syntax is judged here, not operators or their arguments."""
    if len(text) > MAX_TEXT:
        raise DslError(f"the program is longer than {MAX_TEXT:,} characters")
    tokens = _TOKEN.findall(text)
    if not tokens:
        raise DslError("the program is empty")
    if len(tokens) - tokens.count("(") - tokens.count(")") > MAX_STEPS:
        raise DslError(f"the program has more than {MAX_STEPS:,} steps")
    rest = iter(tokens)
    term = _term(next(rest), rest, depth=1)
    if next(rest, None) is not None:
        raise DslError("text follows the end of the program")
    return term


def _term(token: str, rest: Iterator[str], depth: int) -> Term:
    if token == ")":
        raise DslError('a ")" closes nothing')
    if token != "(":
        return _atom(token)
    if depth > MAX_DEPTH:
        raise DslError(f"the program is nested more than {MAX_DEPTH} deep")
    terms: list[Term] = []
    for inner in rest:
        if inner == ")":
            if not terms:
                raise DslError('"()" has no operator')
            return terms
        terms.append(_term(inner, rest, depth + 1))
    raise DslError('a "(" is never closed')


def _atom(token: str) -> Term:
    try:
        if token.startswith('"'):
            return str(json.loads(token))
        if _INTEGER.fullmatch(token):
            integer = int(token)
            require_small_integer(integer)
            return integer
    except ValueError as error:
        raise DslError(f"a literal is malformed: {error}") from None
    return float(token) if _FLOAT.fullmatch(token) else Variable(token)
