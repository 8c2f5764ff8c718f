"""What a release says of itself, gathered once for its card, its metadata and its citation."""

import re
from dataclasses import dataclass
from datetime import date

import polars as pl

from panelist.dataset.dataset import Dataset
from panelist.dataset.derived.profiles import profile_columns
from panelist.dataset.descriptions import DESCRIPTIONS
from panelist.dataset.manifest import Manifest
from panelist.dataset.schema import WAVE
from panelist.dataset.status import Status, status
from panelist.dataset.views import to_frame

_PROMPTS_SHOWN = 3


@dataclass(frozen=True)
class Attribution:
    title: str
    authors: tuple[str, ...]
    licence: str | None
    version: str
    url: str | None


@dataclass(frozen=True)
class ReleaseInfo:
    """`models` and `prompts` come from the calls. `omitted` says in sentences what was left out."""

    manifest: Manifest
    credit: Attribution
    status: Status
    schemas: dict[str, pl.Schema]
    models: pl.DataFrame
    prompts: pl.DataFrame
    verdict: tuple[str, ...]
    omitted: tuple[str, ...]

    @property
    def last_day(self) -> date | None:
        return max(self.models["last"].drop_nulls(), default=None)

    @property
    def who(self) -> str:
        return {
            "model": "The respondents are model-generated: a language model wrote every answer. "
            "They are not people, and are no evidence of what people would say.",
            "mixed": "Rows whose model is human are people's answers. All other respondents are "
            "model-generated, and are no evidence of what people would say.",
            "human": "The respondents are people, whose answers were imported.",
        }[self.manifest.respondents]

    @property
    def summary(self) -> str:
        manifest, state = self.manifest, self.status
        names = ", ".join(one.title or one.name for one in manifest.instruments)
        return (
            f"{state.answers:,} answers from {state.respondents:,} respondents to {names}. "
            + (manifest.study or {}).get("description", "")
        ).strip()

    def description(self, column: str, table: str) -> str:
        if table == "profiles":
            names = profile_columns(self.manifest)
            if shown := [name for name, own in names.attributes.items() if own == column]:
                return f"The profile's level of {shown[0]}, as shown."
            if moved := [name for name, own in names.design.items() if own == column]:
                return self.description(moved[0], "answers")
            return "The conjoint's id." if column == "item" else DESCRIPTIONS[column]
        if any(column in one.recorded for one in self.manifest.instruments):
            serves = " It serves as a factor." * (column in self.manifest.conditions)
            return f"What the survey's flow drew at random.{serves}"
        if column == WAVE and self.manifest.waves:
            return "The occasion. A respondent has the same `respondent_id` in every wave."
        if column in self.manifest.factors:
            return "A factor of the design."
        if column in self.manifest.attributes:
            return "An attribute of the persona or person."
        return DESCRIPTIONS.get(re.sub("^(panelist_)+", "", column), "")


def release_info(
    dataset: Dataset, credit: Attribution, verdict: list[str], omitted: list[str]
) -> ReleaseInfo:
    with dataset.connect() as connection:
        profiles = ["profiles"] * dataset.manifest.has_conjoint
        views = dict.fromkeys(["answers", "scores", *profiles, *dataset.tables])
        schemas = {name: to_frame(connection.view(name).limit(0)).schema for name in views}
        models = connection.sql(
            "SELECT model, served_model, params, count(*) AS replies, min(sent_at)::DATE AS first, "
            "max(sent_at)::DATE AS last FROM calls WHERE served_model IS NOT NULL "
            "OR reply IS NOT NULL GROUP BY ALL ORDER BY ALL"
        ).pl()
        prompts = connection.sql(
            "SELECT instrument, variant, arg_min(messages, (length(messages), call_id)) "
            "FROM calls WHERE messages IS NOT NULL GROUP BY ALL "
            f"ORDER BY ALL LIMIT {_PROMPTS_SHOWN}"
        ).pl()
    return ReleaseInfo(
        dataset.manifest, credit, status(dataset), schemas, models, prompts,
        tuple(verdict), tuple(omitted),
    )  # fmt: skip
