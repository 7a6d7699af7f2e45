"""A Parquet table."""

from audit.evidence.location import Location
from audit.evidence.stored import ResultFile
from audit.evidence.table import ItemTable
from audit.readers.harness.parquet_columns import read_columns
from audit.readers.reader import Reader, Source
from audit.readers.structure import read_table


def _read(source: Source) -> ResultFile:
    # pandas stores an unnamed index as a column.
    columns = read_columns(source, lambda name: not name.startswith("__index_level_"))
    return read_table(ItemTable(Location(source.path), columns))


PARQUET = Reader("parquet", (".parquet",), _read, generic=True)
