"""A .qsf file to a study folder."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from panelist.design.starter import study_name, write_new
from panelist.design.study import STUDY_FILE
from panelist.errors import InputError
from panelist.files.spec import explain
from panelist.importing.qualtrics import writing
from panelist.importing.qualtrics.flow.blanks import hold_back
from panelist.importing.qualtrics.flow.elements import Flow
from panelist.importing.qualtrics.qsf import EXPORT_AGAIN, read_qsf
from panelist.importing.qualtrics.state import ConversionLoss, ConversionState
from panelist.questionnaire.flow.steps import Block, check_flow

SURVEY_FILE, LOSSES_FILE = "survey.yaml", "conversion.md"


@dataclass(frozen=True)
class Conversion:
    """What became of a Qualtrics survey.

    `study` is the path of the new study file, and `items` are the ids of the questions that take an
    answer. `losses` lists what could not be converted, and `held` the items that wait for you to
    supply something.
    """

    study: Path
    items: tuple[str, ...]
    losses: tuple[ConversionLoss, ...]

    @property
    def held(self) -> tuple[str, ...]:
        """The items that are not asked until a blank is filled in."""
        waiting = {item for loss in self.losses for item in loss.items}
        return tuple(item for item in self.items if item in waiting)

    def __str__(self) -> str:
        count = f"{len(self.items):,} item{'s' * (len(self.items) != 1)}"
        lines = [
            f"Converted {count}. " + ("What was lost:" if self.losses else "Nothing was lost.")
        ]
        lines += [f"- {line}" for line in writing.loss_lines(self.losses)]
        if self.held:
            lines.append(
                f"{len(self.held):,} of the {count} will not be asked until you fill in the blanks "
                f"at the top of {self.study.with_name(SURVEY_FILE)}."
            )
        return "\n".join(lines)


def convert_qsf(source: str | Path, folder: str | Path) -> Conversion:
    """Turn a Qualtrics survey into a study that personas can take.

    - `source` is the .qsf file that Qualtrics exports.
    - `folder` gets three files: study.yaml, survey.yaml with the questions, and conversion.md,
      which lists whatever could not be converted. No existing file is overwritten.

    It returns a `Conversion`, which has the same list as its `losses`.
    """
    source, folder = Path(source), Path(folder)
    state = ConversionState(read_qsf(source))
    _note_settings(state)
    try:
        flow = Flow(state)
        steps, items = flow.steps(), flow.blocks.items
        blanks = hold_back(items, steps, state)
    except InputError as error:
        raise error.at(source) from None
    losses = tuple(state.losses)
    if not (asked := tuple(item["id"] for item in items if item["type"] != "display")):
        raise InputError(
            "the survey's flow has no question that Panelist can ask.",
            " ".join(writing.loss_lines(losses)[:5]),
            place=source,
        )
    try:
        check_flow(Block(items=tuple(steps)).items, [item["id"] for item in items])
    except ValueError as error:
        if isinstance(error, ValidationError):
            problem = explain(Block, error.errors()[0]).problem
        else:
            problem = error.args[0]
        raise InputError(
            f"the survey's flow is damaged: {problem}", EXPORT_AGAIN, place=source
        ) from None
    texts = {
        STUDY_FILE: writing.study_text(study_name(folder) or "survey"),
        SURVEY_FILE: writing.survey_text(state.qsf, items, steps, blanks),
        LOSSES_FILE: writing.losses_text(source.name, losses),
    }
    write_new(folder, {Path(name): words.encode() for name, words in texts.items()})
    return Conversion(folder / STUDY_FILE, asked, losses)


def _note_settings(state: ConversionState) -> None:
    asked = [state.qsf.questions[name] for name in state.asked]
    if state.qsf.others.get("QO"):
        state.lose("Its quotas are not kept.")
    if any(question.get("GradingData") for question in asked):
        state.lose("Its scoring is not kept. Give the items of a scale a `subscale`.")
    if any(question.get("Language") for question in asked):
        state.lose("Its translations are left out.")
