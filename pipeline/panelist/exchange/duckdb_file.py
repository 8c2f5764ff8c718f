"""A dataset as one DuckDB file that needs no other."""

import struct
from functools import reduce
from pathlib import Path

from panelist.exchange.parts import reading
from panelist.store.dataset import Dataset
from panelist.store.views import identifier, literal, scores_view

NAME = "data.duckdb"
_HEADER = 4096
_IDENTIFIER = slice(124, 140)


def write_duckdb(dataset: Dataset, path: Path) -> None:
    """The tables themselves: a view of files would work from one directory only."""
    with reading(dataset, path.parent.parent) as connection:
        # Threads would place the blocks in the order in which they finish.
        connection.execute("SET threads = 1")
        connection.execute(f"ATTACH {literal(str(path))} AS released")
        for table in map(identifier, dataset.tables):
            connection.execute(f"CREATE TABLE released.{table} AS FROM memory.{table}")
        connection.execute(f"USE released; {scores_view(dataset.manifest)}")
        connection.execute("USE memory; DETACH released")
    _forget_identifier(path)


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
