"""How numbers, counts and lists are spelled, the same in every message and output."""

from collections.abc import Sequence

from audit.evidence.paths import named_steps
from audit.stats.intervals import ALPHA, Interval


def figure(number: float, *, signed: bool = False) -> str:
    """Three decimals, or three significant digits of a number that would vanish in them."""
    style = ".3g" if 1e-12 < abs(number) < 0.005 else ".3f"
    # The nudge rounds a tie such as 3/80 away from zero, on whichever side its float lies.
    return format(number * (1 + 1e-12), "+z" + style if signed else "z" + style)


def span(interval: Interval, *, signed: bool = True) -> str:
    return " to ".join(figure(end, signed=signed) for end in interval)


def p_text(p_value: float) -> str:
    """With a further digit where rounding would put it on the other side of the threshold."""
    if p_value < 1e-300:
        return "p<1e-300"
    return f"p={p_value:.5g}" if abs(p_value - ALPHA) < 5e-4 else f"p={p_value:.3g}"


def listed(parts: Sequence[object], most: int = 6) -> str:
    texts = [*map(str, parts[:most]), *[f"{len(parts) - most} more"] * (len(parts) > most)]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def first_few(parts: Sequence[object], most: int) -> str:
    """Names with only commas between them, and a count of the rest."""
    return ", ".join(map(str, parts[:most])) + (f" and {len(parts) - most} more" if len(parts) > most else "")


def counted(count: int, singular: str, plural: str | None = None) -> str:
    """Give the plural where it takes more than an `s`, as for `loss` or `row has`."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def as_argument(path: str) -> str:
    """A path for a suggested command, where a leading dash would make it an option."""
    return f"./{path}" if path.startswith("-") else path


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def brief(text: str) -> str:
    """A long path by its end, and any other long text by its start."""
    if len(text) > 40 and "/" in text and " " not in text:
        text = "…/" + "/".join(named_steps(text)[-2:])
    return clipped(text, 60)
