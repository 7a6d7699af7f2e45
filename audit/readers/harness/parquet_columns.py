"""The columns of a Parquet file as Python values, within the stated limit."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

lazy import pyarrow
lazy import pyarrow.parquet

from audit.errors import UnreadableError
from audit.evidence.location import Location
from audit.readers.content import MAX_BYTES
from audit.readers.harness.records import Fields
from audit.readers.reader import Source

_BATCH_ROWS = 1024
_BYTES_OF_A_VALUE = 8


def read_columns(source: Source, wanted: Callable[[str], bool] = lambda _: True) -> Fields:
    """`wanted` is asked about each leaf's dotted path. Binary columns, such as images, are never read."""
    location = Location(source.path)
    too_large = UnreadableError(location, f"it unpacks past the limit of {MAX_BYTES >> 30} GiB")
    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(source.content))
        if _declared_size(file.metadata) > MAX_BYTES:
            raise too_large
        leaves = [leaf.path for leaf in file.schema if wanted(leaf.path) and not _is_binary(leaf)]
        batches, size = [], 0
        for batch in file.iter_batches(_BATCH_ROWS, columns=leaves, use_threads=False):
            batches.append(batch)
            size += batch.nbytes  # a dictionary stores a repeated text once, so the declared size can be far smaller
            if size > MAX_BYTES:
                raise too_large
        columns = pyarrow.Table.from_batches(batches).to_pydict() if batches else {}
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise UnreadableError(location, f"it is cut off, or is no Parquet file ({error})") from error
    return {name: _as_json_values(values) for name, values in columns.items()}


def _declared_size(metadata: Any) -> int:
    groups = [metadata.row_group(position) for position in range(metadata.num_row_groups)]
    chunks = [group.column(position) for group in groups for position in range(group.num_columns)]
    return sum(max(chunk.total_uncompressed_size, chunk.num_values * _BYTES_OF_A_VALUE) for chunk in chunks)


def _is_binary(leaf: Any) -> bool:
    return bool(leaf.physical_type == "BYTE_ARRAY" and leaf.logical_type.type == "NONE")


def _as_json_values(values: list[Any]) -> list[Any]:
    """Decimals become floats, and dates and times text."""
    first = next((value for value in values if value is not None), None)
    if isinstance(first, str | int | float | list | dict | None):
        return values
    convert = float if isinstance(first, Decimal) else str
    return [None if value is None else convert(value) for value in values]
