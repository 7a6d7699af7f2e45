"""Compiling programs to closures, running them on cases, and choosing among candidates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter
from typing import Any

from audit.scoring.dsl.limits import DslError
from audit.scoring.dsl.operators import BINARY, UNARY
from audit.scoring.dsl.syntax import Term, Variable, read_term
from audit.spelling import counted

OPERATORS = frozenset({*UNARY, *BINARY, "and", "or", "if"})

Variables = Mapping[str, object]
Evaluator = Callable[[Variables], object]

# What Python raises when a value does not suit an operator. An input can be nested past the recursion limit.
_FAILURES = (DslError, ArithmeticError, LookupError, TypeError, ValueError, RecursionError)


@dataclass(frozen=True, slots=True)
class Program:
    _evaluate: Evaluator

    def run(self, variables: Variables) -> object:
        """The program's value on this input. Raises `DslError` if it has none."""
        try:
            return self._evaluate(variables)
        except KeyError as error:
            raise DslError(f"unknown name {error}") from None
        except _FAILURES as error:
            raise DslError(str(error)) from None


@lru_cache(maxsize=4096)
def parse(text: str) -> Program:
    """Raises `DslError` for bad syntax. An unknown operator or a wrong arity fails only when it is reached."""
    return Program(_compile(read_term(text)))


def parses(text: str) -> bool:
    try:
        parse(text)
    except DslError:
        return False
    return True


def passes(text: str, cases: Sequence[Mapping[str, Any]]) -> int:
    """How many cases' "input" the program maps to their "expected". Any error fails the case."""
    try:
        evaluate = parse(text)._evaluate
    except DslError:
        return 0
    passed = 0
    for case in cases:
        variables, expected = case["input"], case["expected"]
        try:
            if evaluate(variables) == expected:
                passed += 1
        except _FAILURES:
            continue
    return passed


def rerank(programs: Sequence[str], visible_passes: Sequence[int]) -> int:
    """The index of the candidate with most passes, then one that parses, then the shortest, then the earliest."""
    ranks = [(-passed, not parses(text), len(text)) for text, passed in zip(programs, visible_passes, strict=True)]
    return ranks.index(min(ranks))


def _compile(term: Term) -> Evaluator:
    if isinstance(term, Variable):
        return itemgetter(term.name)
    if not isinstance(term, list):
        return lambda _: term
    head, *arguments = term
    if not isinstance(head, Variable):
        return _failure("an expression must start with an operator")
    return _call(head.name, [_compile(argument) for argument in arguments])


def _call(name: str, arguments: list[Evaluator]) -> Evaluator:
    match arguments:
        case [only] if name in UNARY:
            unary = UNARY[name]
            return lambda variables: unary(only(variables))
        case [left, right] if name in BINARY:
            binary = BINARY[name]
            return lambda variables: binary(left(variables), right(variables))
        case [test, then, otherwise] if name == "if":
            return lambda variables: then(variables) if test(variables) else otherwise(variables)
        case [_, _, *_] if name in ("and", "or"):
            return _short_circuit(arguments, decisive=name == "or")
    if name in OPERATORS:
        return _failure(f"{name} does not take {counted(len(arguments), 'argument')}")
    return _failure(f"unknown operator {name!r}")


def _short_circuit(arguments: list[Evaluator], decisive: bool) -> Evaluator:
    def evaluate(variables: Variables) -> bool:
        for argument in arguments:
            if bool(argument(variables)) is decisive:
                return decisive
        return not decisive

    return evaluate


def _failure(reason: str) -> Evaluator:
    def fail(_: Variables) -> object:
        raise DslError(reason)

    return fail
