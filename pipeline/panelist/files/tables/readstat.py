"""Reads an SPSS or Stata file and pickles it to standard output.

`python readstat.py PATH MAX_CELLS ENCODING`, with an empty encoding for the file's own. It runs as
a process of its own because ReadStat can crash on a damaged file, and would take the user's
notebook with it.
"""

import pickle
import sys
from contextlib import suppress
from typing import Any


def main(path: str, max_cells: str, encoding: str) -> None:
    import pyreadstat

    reader = pyreadstat.read_dta if path.lower().endswith(".dta") else pyreadstat.read_sav

    def read(**options: Any) -> tuple[Any, Any]:
        return reader(path, output_format="dict", **options)

    # Latin-1 keeps every byte, so that reading the size cannot fail on a letter.
    width = read(metadataonly=True, encoding="latin1")[1].number_columns
    limit = int(max_cells) // (width or 1) + 1
    try:
        content = _parts(*read(row_limit=limit, encoding=encoding or None))
    except (pyreadstat.ReadstatError, UnicodeDecodeError):
        # ReadStat has no errors="replace": one bad byte would cost the whole file.
        with suppress(pyreadstat.ReadstatError, UnicodeDecodeError):  # The byte may be a label's.
            encoding = encoding or read(metadataonly=True)[1].file_encoding
        content = _decoded(_parts(*read(row_limit=limit, encoding="latin1")), encoding or "utf-8")
    pickle.dump(content, sys.stdout.buffer)


def _parts(columns: dict[str, Any], about: Any) -> list[Any]:
    return [columns, about.column_names_to_labels, about.variable_value_labels]


def _decoded(value: Any, encoding: str) -> Any:
    if isinstance(value, str):
        return value.encode("latin1").decode(encoding, errors="replace")
    if isinstance(value, dict):
        return {_decoded(key, encoding): _decoded(part, encoding) for key, part in value.items()}
    return [_decoded(part, encoding) for part in value] if isinstance(value, list) else value


if __name__ == "__main__":
    main(*sys.argv[1:])
