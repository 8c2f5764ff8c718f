"""A dataset as one DuckDB file that needs no other."""

import shutil
import struct
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory

from panelist.dataset.dataset import Dataset
from panelist.dataset.views import from_files, identifier, literal, profiles_in_order, scores_view
from panelist.publishing.parts import reading

NAME = "data.duckdb"
# By default no earlier DuckDB could open the file, and formats before 1.3 compress text by a random
# sample. A row group is held in memory until it is full.
_OPTIONS = "STORAGE_VERSION 'v1.3.0', ROW_GROUP_SIZE 16384"
_FILES_A_BATCH = 8
_HEADER = 4096
_IDENTIFIER = slice(124, 140)


def write_duckdb(dataset: Dataset, path: Path) -> None:
    """The tables themselves: a view of files would work from one directory only."""
    # Elsewhere at first, since DuckDB cannot write to a path that holds `?` or a backslash.
    with TemporaryDirectory(prefix="panelist-") as scratch, reading(dataset) as connection:
        draft = Path(scratch) / NAME
        # For the same bytes each time: threads would place the blocks in the order in which they
        # finish, and zstd pads its own with whatever was in memory.
        connection.execute("SET threads = 1; SET disabled_compression_methods = 'zstd'")
        connection.execute("SET write_buffer_row_group_count = 1; SET read_ahead_depth = 0")
        attach = f"ATTACH {literal(str(draft))} AS released ({_OPTIONS})"
        connection.execute(attach)
        for table in dataset.tables:
            name = identifier(table)
            connection.execute(f"CREATE TABLE released.{name} AS FROM memory.{name} LIMIT 0")
            files = dataset.inventory.parts(table, dataset.manifest.edition)
            for start in range(0, len(files), _FILES_A_BATCH):
                rows = from_files(files[start : start + _FILES_A_BATCH])
                # DuckDB keeps all that it has written in memory, until the file is detached.
                connection.execute(f"INSERT INTO released.{name} {rows}; DETACH released; {attach}")
        if dataset.manifest.has_conjoint:
            # A table, since the view reads JSON, which not every client of DuckDB comes with.
            profiles = profiles_in_order(dataset.manifest)
            connection.execute(f"CREATE TABLE released.profiles AS {profiles}")
        connection.execute(f"USE released; {scores_view(dataset.manifest)}")
        connection.execute("USE memory; DETACH released")
        _forget_identifier(draft)
        shutil.move(draft, path)


def _forget_identifier(path: Path) -> None:
    """DuckDB gives each new file a random identifier, and older versions left it at zero."""
    with path.open("r+b") as file:
        header = bytearray(file.read(_HEADER))
        if header[:8] == _checksum(header):
            header[_IDENTIFIER] = bytes(16)
            file.seek(0)
            file.write(_checksum(header) + header[8:])


def _checksum(header: bytearray) -> bytes:
    words = (word * 0xBF58476D1CE4E5B9 % 2**64 for (word,) in struct.iter_unpack("<Q", header[8:]))
    return struct.pack("<Q", reduce(int.__xor__, words, 5381))
