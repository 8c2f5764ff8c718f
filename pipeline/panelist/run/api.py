"""`panelist.run`: run a study, or resume it."""

from collections.abc import Collection
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from panelist.design.study import Study
from panelist.errors import InputError
from panelist.run.options import Options, read_shard
from panelist.run.progress import progress_display
from panelist.run.session import Outcome, Watcher, execute
from panelist.run.survey import Survey
from panelist.store.dataset import Dataset
from panelist.store.status import status


class Run(Dataset):
    """The dataset that a run wrote, and how the run ended."""

    def __init__(self, path: Path, outcome: Outcome) -> None:
        super().__init__(path)
        self.outcome = outcome

    @property
    def done(self) -> bool:
        return self.outcome.stopped is None

    def __repr__(self) -> str:
        stopped = [f"Stopped: {self.outcome.stopped}"] if self.outcome.stopped else []
        return "\n".join([super().__repr__(), *stopped, *status(self).lines()])


def survey_in(study: Study | str | Path, out: str | Path | None) -> tuple[Survey, Path]:
    """A study's job and its dataset's folder, with the bundled files that the dataset pins."""
    study = Study.load(study)
    folder = Path("data", study.spec.name) if out is None else Path(out).expanduser()
    return Survey(study.pinned(folder / "study" / "bundled")), folder


def read_options(
    *,
    shard: str | tuple[int, int] | None = None,
    retry: str | Collection[str] = (),
    allow_hosts: str | Collection[str] = (),
    **others: Any,
) -> Options:
    """`Options` from values as a user writes them."""
    causes = ",".join([retry] if isinstance(retry, str) else retry).replace(" ", "").split(",")
    hosts = [allow_hosts] if isinstance(allow_hosts, str) else allow_hosts
    return Options(
        shard=read_shard(shard), retry=list(filter(None, causes)), allow_hosts=hosts, **others
    )


def execute_study(
    survey: Survey,
    folder: Path,
    options: Options,
    watch: Watcher | None,
    ray: str | None = None,
    workers: int | None = None,
) -> Outcome:
    """Run a study in this process, or on the Ray cluster at `ray`."""
    if ray is None:
        if workers is not None:
            raise InputError("--workers is for --ray. On one machine, use --concurrency.")
        return execute(survey, folder, options, watch)
    if find_spec("ray") is None:
        raise InputError('--ray needs Ray. On every node, run `pip install ".[ray]"` in the clone.')
    from panelist.run.cluster import execute_on_ray

    return execute_on_ray(survey, folder, options, watch, ray, workers)


def run(
    study: Study | str | Path,
    out: str | Path | None = None,
    *,
    progress: bool = True,
    ray: str | None = None,
    workers: int | None = None,
    **options: Any,
) -> Run:
    """Run a study into `out` (data/NAME by default), buying only what is missing.

    `options` are those of `Options`, such as `budget=25`, `shard="2/8"` or `retry="truncated"`.
    `ray` is the address of a Ray cluster to run it on, as `workers` shards.
    A run that reaches its budget, or leaves batches open, returns with `done` false. One that
    cannot go on raises `RunStopped`. Either way all that it bought is kept.
    """
    survey, folder = survey_in(study, out)
    settings = read_options(**options)
    with progress_display(progress, notes=survey.grid.warnings()) as watch:
        outcome = execute_study(survey, folder, settings, watch, ray, workers)
    outcome.raise_failure()
    return Run(folder, outcome)
