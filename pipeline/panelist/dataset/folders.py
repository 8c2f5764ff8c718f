"""New datasets' folders, which are whole or absent."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from panelist.dataset.dataset import Dataset
from panelist.dataset.integrity.inventory import list_files
from panelist.dataset.layout import MANIFEST, SUMS, check_name
from panelist.errors import InputError


class WrittenDataset(Dataset):
    """A dataset just written. `notes` say how it was made, and what was left out."""

    def __init__(self, path: Path, notes: Sequence[str]) -> None:
        super().__init__(path)
        self.notes = tuple(notes)


def check_free(folder: Path) -> None:
    check_name(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(
            f"{folder} is there already, and is left as it is.", "Name a new folder.", place=folder
        )


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """A folder to fill. It takes its name only when complete, and never that of another's files."""
    check_free(folder)
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
        draft = Path(scratch) / "draft"
        draft.mkdir()
        yield draft
        if (draft / MANIFEST).exists() and not (draft / SUMS).exists():
            list_files(draft)
        check_free(folder)
        if folder.exists():
            folder.rmdir()
        draft.rename(folder)
