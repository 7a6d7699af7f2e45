"""The bytes and text of an audited file, within the stated limits."""

import gzip
import io
import stat
import zlib
from collections.abc import Iterator
from pathlib import Path

from audit.errors import UnreadableError
from audit.evidence.location import Location
from audit.watch import watch

MAX_BYTES = 2 << 30
"""The most that one file may hold, packed or unpacked."""
MAX_LINE_BYTES = 64 << 20
"""In formats with a record to a line."""

_UNPACKED_ON_TRUST = 128 << 20
_USUAL_GROWTH = 12

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


def read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if its name ends in `.gz`, without a byte-order mark."""
    watch(path)
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # reading a pipe or a device may never end
            raise UnreadableError(Location(path), "it is not a regular file")
        if status.st_size > MAX_BYTES:
            raise UnreadableError(Location(path), f"it is larger than the limit of {MAX_BYTES >> 30} GiB")
        content = _unpack(path, status.st_size) if path.suffix.lower() == ".gz" else path.read_bytes()
    except OSError as error:
        raise UnreadableError(Location(path), f"it cannot be read: {error.strerror or error}") from error
    if content.startswith(b"version https://git-lfs"):
        raise UnreadableError(Location(path, 1), "it is a Git LFS pointer; run `git lfs pull` to get the content")
    return content.removeprefix(_BYTE_ORDER_MARK)


def decode(path: Path, content: bytes) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UnreadableError(Location(path, line), "it is not UTF-8 text; save it as UTF-8") from error


def read_text(path: Path) -> str:
    return decode(path, read_bytes(path))


def require_short_lines(path: Path, content: bytes) -> None:
    start = 0
    while len(content) - start > MAX_LINE_BYTES:
        end = content.rfind(b"\n", start, start + MAX_LINE_BYTES + 1)
        if end < 0:
            location = Location(path, content.count(b"\n", 0, start) + 1)
            raise UnreadableError(location, f"this line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB")
        start = end + 1


def _unpack(path: Path, packed_size: int) -> bytes:
    """A stream that grows more than data does is measured before it is kept, so refusing one takes little memory."""
    trusted = max(_UNPACKED_ON_TRUST, _USUAL_GROWTH * packed_size)
    kept, size = io.BytesIO(), 0
    for chunk in _chunks(path):
        size += len(chunk)
        if size <= trusted:
            kept.write(chunk)
    if size > trusted:
        kept.seek(0)
        kept.writelines(_chunks(path))
    return kept.getvalue()


def _chunks(path: Path) -> Iterator[bytes]:
    size = 0
    try:
        with gzip.open(path) as stream:
            while chunk := stream.read1(1 << 20):
                size += len(chunk)
                if size > MAX_BYTES:
                    raise UnreadableError(Location(path), f"it unpacks past the limit of {MAX_BYTES >> 30} GiB")
                yield chunk
    except (EOFError, zlib.error) as error:
        reason = f"the gzip stream is cut off or damaged after {size:,} unpacked bytes"
        raise UnreadableError(Location(path), reason) from error
