"""Where a dataset keeps what.

manifest.json
journal/<part>.jsonl              replies not yet sealed in Parquet
calls/<part>.parquet              every attempt: the record
<table>/<edition>-<part>.parquet  rows derived from the record, such as `answers`
"""

from dataclasses import dataclass
from pathlib import Path

import polars as pl


@dataclass(frozen=True)
class Layout:
    folder: Path

    def journal(self, part: str) -> Path:
        return self.folder / "journal" / f"{part}.jsonl"

    def journals(self) -> list[Path]:
        return sorted((self.folder / "journal").glob("*.jsonl"))

    def calls(self, part: str) -> Path:
        return self.folder / "calls" / f"{part}.parquet"

    def derived(self, table: str, edition: str, part: str) -> Path:
        return self.folder / table / f"{edition}-{part}.parquet"

    def parts(self, table: str, edition: str = "") -> list[Path]:
        """A table's files. `calls` has no editions."""
        pattern = "[!.]*.parquet" if table == "calls" else f"{edition}-*.parquet"
        return sorted((self.folder / table).glob(pattern))

    def tables(self, edition: str) -> list[str]:
        """The derived tables that have files."""
        return sorted({path.parent.name for path in self.folder.glob(f"*/{edition}-*.parquet")})

    def settled_parts(self, table: str, edition: str) -> tuple[list[Path], list[pl.DataFrame]]:
        """The files that will not change, and the rows of those that a run still rewrites."""
        files, held = [], []
        for path in self.parts(table, edition):
            if self.journal(path.stem.removeprefix(f"{edition}-")).exists():
                held.append(pl.read_parquet(path.read_bytes()))
            else:
                files.append(path)
        return files, held
