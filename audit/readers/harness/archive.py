"""The JSON members of a zip archive, within the stated limit."""

import io
import struct
import zipfile
import zlib
from compression import zstd
from typing import Any

import jiter

from audit.errors import UnreadableError
from audit.evidence.location import Location
from audit.readers.content import MAX_BYTES
from audit.readers.reader import Source

_LOCAL_HEADER = struct.Struct("<26xHH")
"""A member's header, of which only the lengths of its name and its extra field matter."""
_DAMAGED = (zipfile.BadZipFile, zlib.error, zstd.ZstdError, struct.error, EOFError, ValueError, RuntimeError)


class Archive:
    def __init__(self, source: Source) -> None:
        self._content, self._location = source.content, Location(source.path)
        try:
            self._zip = zipfile.ZipFile(io.BytesIO(source.content))
        except _DAMAGED as error:
            raise UnreadableError(self._location, f"it is cut off, or is no zip archive ({error})") from error
        # No member is read past the size that it declares, so the declared sizes settle this before any is unpacked.
        if sum(member.file_size for member in self._zip.infolist()) > MAX_BYTES:
            raise UnreadableError(self._location, f"it unpacks past the limit of {MAX_BYTES >> 30} GiB")
        self.names = list(dict.fromkeys(self._zip.namelist()))

    def json(self, name: str) -> Any:
        """Of several members with one name, the last counts."""
        try:
            return jiter.from_json(self._unpacked(self._zip.getinfo(name)), allow_inf_nan=True)
        except _DAMAGED as error:
            raise UnreadableError(self._location, f"its member {name} is damaged: {error}") from error

    def _unpacked(self, member: zipfile.ZipInfo) -> bytes:
        if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            with self._zip.open(member) as stream:
                return stream.read(member.file_size + 1)
        if member.compress_type != zipfile.ZIP_ZSTANDARD:
            raise ValueError(f"compression method {member.compress_type} is not supported")
        # `zipfile` stops after the first frame, and a large member may have several.
        start = member.header_offset + _LOCAL_HEADER.size
        start += sum(_LOCAL_HEADER.unpack_from(self._content, member.header_offset))
        packed = self._content[start : start + member.compress_size]
        content = zstd.ZstdFile(io.BytesIO(packed)).read(member.file_size + 1)
        if len(content) != member.file_size or zlib.crc32(content) != member.CRC:
            raise ValueError("its size or checksum is not the declared one")
        return content
