"""Looking into every file of a release."""

import duckdb
import polars as pl


def all_text(folder):
    """Each file's content as text, unpacked where it is compressed."""
    found = {}
    for path in (path for path in folder.rglob("*") if path.is_file()):
        text = path.read_bytes().decode(errors="replace")
        if path.suffix == ".parquet":
            text += pl.read_parquet(path).write_json()
        if path.suffix == ".duckdb":
            with duckdb.connect(path, read_only=True) as connection:
                for (table,) in connection.sql("SHOW TABLES").fetchall():
                    text += connection.sql(f'FROM "{table}"').pl().write_json()
        found[path.relative_to(folder).as_posix()] = text
    return found


def holding(folder, *texts):
    """The (file, text) pairs where a file has one of `texts`."""
    return [(name, t) for name, content in all_text(folder).items() for t in texts if t in content]


def by_prompt(asked):
    """A reply that depends on the prompt alone, so that any two runs agree."""
    codes = list(asked.options)
    return "\n".join(
        f"{name}: {codes[(len(asked.prompt) + len(text)) % len(codes)]}: So it is."
        for name, text in asked.items.items()
    )


def people(tmp_path, instrument, name="people", **columns):
    import panelist

    table = pl.DataFrame({"id": ["ann", "bob"], "Q1": [1, 3], "Q2": [2, 2], "Q3": [3, 1]} | columns)
    return panelist.import_answers(
        table, tmp_path / name, instrument=panelist.Instrument(**instrument)
    )
