"""A study folder to edit, from another study or from a Qualtrics survey."""

import warnings
from pathlib import Path

from panelist.design.starter import copy_study


def is_qsf(source: str | Path) -> bool:
    return Path(source).suffix.lower() == ".qsf"


def init(folder: str | Path, source: str | Path = "starter") -> Path:
    """Make a folder with a study for you to edit, and return the path of its study file.

    - `folder` is where the study is written.
    - `source` is what to start from: the name of a bundled study, another study's file, or a
      Qualtrics survey (.qsf). Whatever cannot be converted from Qualtrics is given as a warning.
    """
    if not is_qsf(source):
        return copy_study(folder, source)
    # The HTML library loads only where it is needed.
    from panelist.importing.qualtrics.convert import convert_qsf

    conversion = convert_qsf(source, folder)
    if conversion.losses:
        warnings.warn(str(conversion), stacklevel=2)
    return conversion.study
