"""Units of measurement, and the factors by which a stored value may have been converted to them."""

import re

_KIB, _MIB, _GIB = 2.0**10, 2.0**20, 2.0**30
_SCALES = {
    "GB|GiB": (1e-9, 1 / _GIB, 1e-3, 1 / _KIB),
    "MB|MiB": (1e-6, 1 / _MIB),
    "[kK]B|KiB": (1e-3, 1 / _KIB),
    "ms|milliseconds?": (1e3,),
    "s|secs?|seconds?": (1e-3,),
    "mins?|minutes?": (1 / 60, 1 / 60_000),
    "h|hrs?|hours?": (1 / 3600, 1 / 60),
    "[kK]|thousand": (1e-3,),
    "M|million": (1e-6,),
    "billion": (1e-9,),
}
_UNIT = "(?:" + "|".join(f"({pattern})" for pattern in _SCALES) + r")(?![\w/=@])"
_UNIT_AFTER_NUMBER = re.compile(rf"[^\S\n]{{0,3}}{_UNIT}")
_UNIT_IN_HEADER = re.compile(rf"(?:[(\[]\s*|\s(?=\w?i?B\b)){_UNIT}")
_SCALES_BY_GROUP = ((), *_SCALES.values())


def get_scales_after_number(text: str) -> tuple[float, ...]:
    """Return the conversion factors of the unit that `text` starts with, as in `7.6 GB`."""
    match = _UNIT_AFTER_NUMBER.match(text)
    return _SCALES_BY_GROUP[match.lastindex or 0] if match else ()


def get_scales_in_header(header: str) -> tuple[float, ...]:
    """Return the conversion factors of the unit in a column header, as in `Size (GB)`."""
    match = _UNIT_IN_HEADER.search(header)
    return _SCALES_BY_GROUP[match.lastindex or 0] if match else ()
