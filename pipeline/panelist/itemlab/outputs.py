"""Files that a person goes on to edit, and that are therefore never replaced unasked."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from panelist.dataset.layout import MANIFEST
from panelist.errors import InputError
from panelist.files.atomic import replacing
from panelist.files.spreadsheet import write_csv
from panelist.questionnaire.instrument import Instrument

INSTRUMENT_ENDINGS = (".yaml", ".yml", ".json")


class Output:
    """A file to write. `dataset` is the folder whose replies it comes from, if any do.

    What can be refused is refused at once, before money is spent. `hint` is another way out.
    """

    def __init__(
        self,
        path: str | Path,
        endings: Sequence[str],
        overwrite: bool,
        dataset: Path | None = None,
        hint: str = "",
    ) -> None:
        self.path, self._overwrite, self._hint = Path(path).expanduser(), overwrite, hint
        if self.path.suffix.lower() not in endings or self.path.is_dir():
            raise InputError(f"Cannot write {self.path}.", f"Name a {' or '.join(endings)} file.")
        if dataset and self.path.resolve() == (dataset / MANIFEST).resolve():
            raise InputError(
                f"{self.path} is the dataset's own manifest.", "Name another file.", place=self.path
            )
        if dataset and self.path.exists() and not (dataset / MANIFEST).exists():
            self._refuse("already exists")

    def _refuse(self, cause: str) -> None:
        if not self._overwrite:
            raise InputError(
                f"{self.path} {cause}.",
                f"{self._hint}Name another file, or add `overwrite=True` to replace it. "
                "Any replies bought are kept.",
                place=self.path,
            )

    def write(self, content: bytes | Instrument | pl.DataFrame) -> Path:
        if not isinstance(content, bytes):
            with TemporaryDirectory() as folder:
                draft = Path(folder, self.path.name)
                if isinstance(content, Instrument):
                    content.save(draft)
                else:
                    write_csv(content, draft)
                content = draft.read_bytes()
        if self.path.exists():
            if self.path.read_bytes() == content:
                return self.path
            self._refuse("exists, and differs from what would be written")
        with replacing(self.path) as file:
            file.write(content)
        return self.path
