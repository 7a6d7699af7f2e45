"""A model wrote the program, so everything that it could make large has a limit."""

MAX_TEXT = 10_000
MAX_DEPTH = 64
# The language has no loops, so a run takes at most one step per term and the parser can enforce this.
MAX_STEPS = 1_000
# Characters and items of a computed value, nested ones included.
MAX_SIZE = 100_000
MAX_INTEGER_BITS = 4_096


class DslError(Exception):
    """The text is not a program, or the program fails on this input."""


def require_size(size: int) -> None:
    if size > MAX_SIZE:
        raise DslError(f"a value would be larger than {MAX_SIZE:,} characters or items")


def require_small_integer(value: object) -> None:
    if isinstance(value, int) and value.bit_length() > MAX_INTEGER_BITS:
        raise DslError(f"an integer has more than {MAX_INTEGER_BITS:,} bits")


def size_of(value: object) -> int:
    """Roughly the length of the value as text. Refuses a value past the limit without walking all of it."""
    if isinstance(value, str):
        require_size(len(value))
        return len(value)
    if isinstance(value, int):
        return 1 + value.bit_length() // 3
    if not isinstance(value, list | tuple | dict):
        return 1
    size = 0
    for part in value.items() if isinstance(value, dict) else value:
        size += 1 + size_of(part)
        require_size(size)
    return size
