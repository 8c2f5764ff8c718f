"""Reads an SPSS file and pickles it to standard output: `python spss.py PATH MAX_CELLS`.

It runs as a process of its own because ReadStat can crash on a damaged file, and would take the
user's notebook with it.
"""

import pickle
import sys


def main(path: str, max_cells: str) -> None:
    import pyreadstat

    _, about = pyreadstat.read_sav(path, metadataonly=True, output_format="dict")
    limit = int(max_cells) // (about.number_columns or 1) + 1
    columns, about = pyreadstat.read_sav(path, output_format="dict", row_limit=limit)
    content = columns, about.column_names_to_labels, about.variable_value_labels
    pickle.dump(content, sys.stdout.buffer)


if __name__ == "__main__":
    main(*sys.argv[1:])
