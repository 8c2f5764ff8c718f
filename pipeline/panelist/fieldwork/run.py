"""`panelist.run`: run a study, or resume it."""

import os
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from panelist.dataset.dataset import Dataset
from panelist.dataset.status import status
from panelist.design.study import Study
from panelist.engine.execute import Outcome, execute
from panelist.engine.options import read_options
from panelist.engine.progress import progress_display
from panelist.errors import InputError
from panelist.fieldwork.default_folder import default_folder, remember_folder
from panelist.fieldwork.job import StudyJob
from panelist.fieldwork.memory import read_memory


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


def study_in(study: Study | str | Path, out: str | Path | None) -> tuple[Study, Path]:
    """A study and its dataset's folder, with the bundled files that the dataset pins."""
    study = Study.load(study)
    folder = default_folder(study) if out is None else Path(out).expanduser()
    return study.pinned(folder / "study" / "bundled"), folder


def job_in(study: Study | str | Path, out: str | Path | None) -> tuple[StudyJob, Path]:
    study, folder = study_in(study, out)
    return StudyJob(study, read_memory(folder, study)), folder


def run_job(
    job: StudyJob,
    folder: Path,
    warnings: Sequence[str],
    *,
    progress: bool = True,
    ray: str | None = None,
    workers: int | None = None,
    **options: Any,
) -> Outcome:
    """Show `warnings`, and run a study in this process or on the Ray cluster at `ray`."""
    settings = read_options(**options)
    if ray is None and workers is not None:
        raise InputError("`workers=` is for `ray=`.", "On one machine, use `concurrency=`.")
    if ray is not None and find_spec("ray") is None:
        raise InputError(
            "`ray=` needs Ray.", 'On every node, run `pip install ".[ray]"` in the clone.'
        )
    remember_folder(job.study, folder)
    with progress_display(progress, warnings) as watch:
        if ray is None:
            return execute(job, folder, settings, watch)
        # Under `uv run`, Ray would upload the working folder, with any data and .env file in it.
        os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
        from panelist.engine.cluster import execute_on_ray

        study = job.study
        build = partial(_rebuilt, study.document.data, study.folder, folder.absolute())
        return execute_on_ray(job, build, folder, settings, watch, ray, workers)


def _rebuilt(keys: dict[str, Any], folder: Path, out: Path) -> StudyJob:
    return job_in(Study.from_dict(keys, folder), out)[0]


def run(
    study: Study | str | Path,
    out: str | Path | None = None,
    *,
    progress: bool = True,
    ray: str | None = None,
    workers: int | None = None,
    **options: Any,
) -> Run:
    """Put a study's questions to its models, and store every reply in a dataset.

    Only the calls that the dataset lacks are sent, so the same line starts a study, resumes it, or
    extends it after an edit.

    - `study` is a `Study`, a study's file or folder, or the name of a bundled study.
    - `out` is the dataset's folder. By default it is data/NAME, where NAME is the study's name.
      That is in the working folder, unless the study has already run from another one.
    - `ray` is the address of a Ray cluster that is to share the work, as "HOST:PORT" or "auto".
    - `workers` is the number of parts into which Ray divides the study. By default there is one for
      each machine.
    - `options` are further keywords that say how the run goes, such as `budget=25`.

    It returns the `Dataset`, with one more attribute, `done`. That is false if the run reached its
    budget or left batches open. A run that cannot go on for another reason raises a
    `PanelistError`. Either way, all the replies so far are kept.
    """
    job, folder = job_in(study, out)
    outcome = run_job(
        job, folder, job.warnings(), progress=progress, ray=ray, workers=workers, **options
    )
    outcome.raise_failure()
    return Run(folder, outcome)
