"""Builds the parts and hints of a source's name from paths, keys and settings."""

from functools import lru_cache
from itertools import pairwise, starmap

from audit.evidence.table import Where
from audit.linking.index.tokens import FIELD_SEPARATOR, get_hint_tokens

_MAX_HINT_LENGTH = 80


def format_level(field: str, level: str) -> str:
    """Return the name part for `field=level`. Of a path, only the last component identifies anything."""
    return f"{field}{FIELD_SEPARATOR}{level.rstrip('/').rpartition('/')[2] if level.count('/') > 1 else level}"


@lru_cache(maxsize=1 << 14)
def format_keys(keys: tuple[str, ...]) -> tuple[str, ...]:
    """Return the name parts for nested keys. A numeric key is a level of its parent key."""
    return tuple(format_level(parent, key) if key[:1].isdigit() else key for parent, key in pairwise(("", *keys)))


@lru_cache(maxsize=1 << 14)
def get_level_hints(field: str, level: str) -> frozenset[str]:
    part = format_level(field if level[:1].isdigit() else "", level)
    return get_hint_tokens(part[:_MAX_HINT_LENGTH])


@lru_cache(maxsize=1 << 10)
def get_setting_hints(settings: Where) -> frozenset[str]:
    return frozenset[str]().union(*starmap(get_level_hints, settings))
