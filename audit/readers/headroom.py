"""jiter ends the process when memory runs out. Under a cap on memory, these raise MemoryError before that can happen.

Without a cap no allocation fails: the system kills whatever process it chooses.
"""

import json
import mmap
import sys
from contextlib import suppress

_MOST_GROWTH = 40
"""How many times its size JSON can take once parsed, as `[[],[],[]]` does."""


def require_room(size: int) -> None:
    """For parsing so many bytes of JSON, whatever they hold."""
    if not _has_room(size):
        raise MemoryError


def require_room_for(document: bytes) -> None:
    """Where the worst case would not fit, the standard parser finds out whether this document does."""
    if not _has_room(len(document)):
        with suppress(ValueError, RecursionError):
            json.loads(document)


def _has_room(size: int) -> bool:
    if sys.platform == "win32" or not size:
        return True
    import resource

    caps = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    if all(cap == resource.RLIM_INFINITY for cap in caps):
        return True
    try:
        mmap.mmap(-1, _MOST_GROWTH * size, mmap.MAP_PRIVATE).close()
    except OSError:
        return False
    return True
