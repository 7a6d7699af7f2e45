"""The response's final expression equals the gold one, as math-verify decides. It is slow, and so never inferred."""

import threading

from audit.scoring.extraction import marked_answer, own_turn
from audit.scoring.matching import matching_scorer
from audit.scoring.scorer import NotScorableError, never
from audit.watch import unrepeatable

_SECONDS = 5
_MAX_LENGTH = 2000


def _judge(response: str, gold: str) -> bool | None:
    try:
        from math_verify import parse, verify
    except ImportError as error:
        raise NotScorableError("the math scorer needs the extra `math`, which installs math-verify") from error
    if threading.current_thread() is not threading.main_thread():  # its time limit is a signal
        unrepeatable()
        raise NotScorableError("the math scorer runs only in the main thread")
    answer = (marked_answer(gold) or gold)[-_MAX_LENGTH:]
    wanted = parse(answer if "$" in answer or "\\boxed" in answer else f"${answer}$", parsing_timeout=_SECONDS)
    found = parse(own_turn(response)[-_MAX_LENGTH:], parsing_timeout=_SECONDS)
    return bool(verify(wanted, found, timeout_seconds=_SECONDS)) if wanted else None


MATH = matching_scorer("math", _judge, suits=never)
