"""`panelist.merge`: shards into the dataset of one run, or different datasets side by side."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from panelist.dataset.calls.batches import OpenBatches
from panelist.dataset.dataset import Dataset
from panelist.dataset.folders import WrittenDataset, check_free, new_folder
from panelist.dataset.integrity.inventory import FileEntry, Listing
from panelist.dataset.status import status
from panelist.errors import InputError
from panelist.progress import waiting
from panelist.publishing.merging.shards import ShardOverlap, merge_shards
from panelist.publishing.merging.side_by_side import join


@waiting("the merge")
def merge(
    sources: Sequence[Dataset | str | Path],
    out: str | Path,
    *,
    labels: str | Sequence[str] | None = None,
    column: str = "dataset",
    same_people: bool = False,
) -> WrittenDataset:
    """Join several datasets into a new one, so that they can be analysed together.

    Shards, which are parts of one run, become the dataset of that run, and `run` can resume it. Any
    other datasets are set side by side, with a new factor that tells them apart.

    - `sources` are two or more datasets or their folders. They are left as they are.
    - `out` is the folder of the new dataset. It must be new or empty.
    - `labels` gives each dataset its name in the new factor. By default that is its folder's name.
      With labels, even shards are set side by side.
    - `column` is the new factor's name.
    - `same_people` says that the same persona_id is the same person in all the datasets, so that
      their answers on different occasions can be paired.

    It returns the new `Dataset`, whose `notes` say how it was made.
    """
    out = Path(out).expanduser().absolute()
    check_free(out)
    if isinstance(sources, str | Path | Dataset) or len(sources) < 2:
        raise InputError("Name at least two datasets to merge.")
    datasets = [one if isinstance(one, Dataset) else Dataset(one) for one in sources]
    places = Counter(d.location.name if d.location.scratch else d.path.resolve() for d in datasets)
    if twice := [place for place, count in places.items() if count > 1]:
        raise InputError(
            f"{twice[0]} is named twice, and its answers would count twice.", place=twice[0]
        )
    for dataset in datasets:
        OpenBatches(dataset.layout).refuse("merge")
    if labels is None and _are_shards(datasets):
        try:
            with new_folder(out) as folder:
                merge_shards(datasets, folder)
                _keep_losses([("", dataset) for dataset in datasets], folder)
        except ShardOverlap as overlap:
            # Whole runs of one study can only be waves.
            if not all(map(_is_complete, datasets)):
                raise InputError(
                    f"{overlap} Shards do not overlap.",
                    "If these are waves, name them with `labels=`.",
                ) from None
        else:
            head = f"Merged {len(datasets)} shards of one study into {out}."
            return WrittenDataset(out, [head, *status(out).lines()])
    named = dict(zip(_labels(datasets, labels), datasets, strict=True))
    with new_folder(out) as folder:
        notes = join(named, column.strip(), out.name, folder, same_people)
        _keep_losses([(f"{label}/", dataset) for label, dataset in named.items()], folder)
    head = f"Joined {', '.join(named)} in {out}; the column '{column}' tells them apart."
    return WrittenDataset(out, [head, *notes])


def _keep_losses(datasets: Sequence[tuple[str, Dataset]], folder: Path) -> None:
    """Under each dataset's prefix. Shards that began as copies have lost the same file once."""
    lost: dict[str, FileEntry] = {}
    for prefix, dataset in datasets:
        for name, entry in (dataset.inventory.listing() or Listing()).lost.items():
            lost[prefix + name] = max(entry, lost.get(prefix + name, entry))
    Listing(lost=lost).write(folder)


def _is_complete(dataset: Dataset) -> bool:
    return not status(dataset).remaining_calls


def _are_shards(datasets: Sequence[Dataset]) -> bool:
    manifests = [dataset.manifest for dataset in datasets]
    if len({(m.kind, m.name) for m in manifests}) > 1 or manifests[0].kind != "run":
        return False
    odd = [d for d in datasets if d.manifest.edition != manifests[0].edition]
    if odd and not any(map(_is_complete, datasets)):
        raise InputError(
            f"{datasets[0].location.name} and {odd[0].location.name} look like shards, but of "
            "different versions of the study.",
            "Run the same study file on each; where only the server's address differs, give the "
            "model a `server` name before the run. A dataset remembers its personas and their "
            "levels, so after a pilot start each shard from a copy of its folder. To compare them "
            "as they are, name them with `labels=`.",
        )
    return not odd


def _labels(datasets: Sequence[Dataset], labels: str | Sequence[str] | None) -> list[str]:
    if labels is None:
        labels = [Path(dataset.location.name).name.removesuffix(".zip") for dataset in datasets]
    found = [label.strip() for label in (labels.split(",") if isinstance(labels, str) else labels)]
    if (
        len({*found} - {""}) != len(datasets)
        or len(found) != len(datasets)
        or "/" in "".join(found)
    ):
        raise InputError(
            f"The labels {', '.join(found)} do not tell the datasets apart.",
            f'Give {len(datasets)} different names without a slash, as in `labels="before,after"`.',
        )
    return found
