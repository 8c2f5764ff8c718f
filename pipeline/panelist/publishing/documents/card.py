"""A release's README.md: a data card with Hugging Face's front matter, written from the info."""

import json
from collections import Counter
from collections.abc import Collection, Iterator

import polars as pl

from panelist.dataset.manifest import Manifest
from panelist.files.yaml_file import dump_yaml
from panelist.publishing.documents.info import ReleaseInfo
from panelist.publishing.documents.markdown import bullets, document, fenced, plain, table
from panelist.publishing.privacy.public_study import has_wording, study_files
from panelist.publishing.privacy.redaction import NO_SERVER, strings
from panelist.questionnaire.conjoint import written_items
from panelist.questionnaire.instrument import Instrument

_MOST_CELLS = 200
_MOST_LEVELS = 20
_LONGEST_PROMPT = 8_000
_SIZES = ("n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M", "10M<n<100M", "100M<n<1B")
# The Hub refuses a card whose licence it does not know, and has its own names for these.
_HUB_LICENCES = {"ODbL-1.0": "odbl", "ODC-By-1.0": "odc-by", "PDDL-1.0": "pddl"}
_FILES = {
    "answers": "Parquet: a row per respondent, variant, instrument and item",
    "scores": "Parquet: a row per respondent, variant, instrument and subscale",
    "profiles": "Parquet: a row per conjoint profile that was shown",
    "calls": "Parquet: a row per attempt, with its prompt and raw reply",
    "data.duckdb": "the same tables in one DuckDB file",
    "wide": "a row per respondent and variant, a column per item or option, as answered",
    "phdgpt": "Base, FMN and Sentence files in PhDGPT's layout",
    "study.yaml": "the study, with its templates in place",
    "study": "the personas",
    "audit.json": "the audit's verdict",
    "loss.csv": "answers got and lost, by cell and cause",
    "CODEBOOK.md": "every column, item and option",
    "croissant.json": "metadata in Croissant 1.0",
    "manifest.json": "the design, as Panelist reads it",
}


def card(info: ReleaseInfo, files: Collection[str]) -> str:
    """`files` are the names at the top of the release."""
    sections = (_design, _models, _prompts, _loss, _validity, _omitted, _terms, _use)
    return document(
        [
            f"---\n{_front_matter(info, files)}---",
            f"# {plain(info.credit.title)}",
            plain(info.summary),
            f"**{info.who}**",
            *(block for section in sections for block in section(info)),
            "## Files",
            table(["Name", "Holds"], ((n, text) for n, text in _FILES.items() if n in files)),
            f"Made with Panelist {plain(info.manifest.panelist_version)}. "
            "`panelist verify .` or `sha256sum -c SHA256SUMS` checks every file.",
        ]
    )


def _front_matter(info: ReleaseInfo, files: Collection[str]) -> str:
    licence = info.credit.licence or "unknown"
    size = max(0, len(str(info.status.answers)) - 3)
    return dump_yaml(
        {
            "pretty_name": info.credit.title,
            "license": _HUB_LICENCES.get(licence, licence.lower()),
            "size_categories": [_SIZES[size] if size < len(_SIZES) else "1B<n<10B"],
            "tags": ["psychometrics", "survey"]
            + ["synthetic"] * (info.manifest.respondents != "human"),
            "configs": [
                {"config_name": name, "data_files": f"{name}/*.parquet"}
                | ({"default": True} if name == "answers" else {})
                for name in info.schemas
                if name in files
            ],
        }
    )


def _design(info: ReleaseInfo) -> Iterator[str]:
    yield "## Design"
    for label, origin in info.manifest.origins().items():
        yield f"### {plain(label)}" if info.manifest.members else ""
        yield table(["Part", "Is"], _parts(origin, _cells_of(label, info)))
    if any(origin.study for origin in info.manifest.origins().values()):
        yield (
            "A respondent is a persona, in a cell, on a model, in a repeat. Repeats of one prompt "
            "are not different people."
        )


def _cells_of(label: str, info: ReleaseInfo) -> pl.DataFrame:
    """The cells of one of the merged datasets, whose labels are the first factor."""
    cells = info.status.cells.rename(str.casefold)
    if not info.manifest.members:
        return cells
    column = next(iter(info.manifest.factors)).casefold()
    return cells.filter(cells[column] == label.partition("/")[0])


def _parts(origin: Manifest, cells: pl.DataFrame) -> Iterator[tuple[str, object]]:
    for one in origin.instruments:
        yield f"Instrument {one.name}", "; ".join(_items(one))
    yield "Attributes", _some(origin.attributes) or "none"
    study = origin.study or {}
    for name in origin.conditions:
        levels = cells[name.casefold()].drop_nulls().unique(maintain_order=True).to_list()
        yield f"Factor {name}", _some(levels)
    for name, ask in study.get("variants", {}).items():
        shown = ("presentation", "format", "explanation", "item_order", "option_order", "persona")
        yield f"Variant {name}", "; ".join(f"{key}: {ask[key]}" for key in shown if key in ask)
    for key, title in (("repeats", "Repeats"), ("seed", "Seed"), ("reasks", "Times asked again")):
        yield from [(title, study[key])] if key in study else ()
    for key, title in (("file", "Imported from"), ("credit", "Credit")):
        yield from [(title, origin.source[key])] if origin.source.get(key) else ()


def _items(instrument: Instrument) -> Iterator[str]:
    others = Counter(
        item.type for item in written_items(instrument.answered) if not item.kind.is_scored
    )
    if ratings := instrument.ratings:
        ends = sorted({(min(scale), max(scale)) for scale in map(instrument.scale_of, ratings)})
        codes = _some([f"{low} to {high}" for low, high in ends])
        noun = "ratings" if others else "items"
        yield f"{len(ratings)} {noun} coded {codes}: {_some(instrument.subscales)}"
    yield from (f"{count} of the type {name}" for name, count in others.items())
    if instrument.flow or any(item.condition for item in instrument.items):
        yield "a flow decides who is shown which"


def _some(values: Collection[object]) -> str:
    more = len(values) - _MOST_LEVELS
    return ", ".join(map(str, list(values)[:_MOST_LEVELS])) + (f" and {more:,} more" * (more > 0))


def _models(info: ReleaseInfo) -> Iterator[str]:
    yield "## Models, dates and settings"
    if info.models.height:
        header = ["Model", "Served as", "Settings sent", "Replies", "First (UTC)", "Last"]
        yield table(header, info.models.iter_rows())
        yield "A setting that was not sent was at the server's default."
    yield bullets(f"{name}: {method}" for name, method in info.manifest.methods.items())


def _prompts(info: ReleaseInfo) -> Iterator[str]:
    if not info.models.height:
        return
    yield "## Prompts"
    for name, origin in study_files(info.manifest):
        yield f"`{name}` has every template."
        study = origin.study or {}
        if template := study.get("prompt") or study.get("files", {}).get(study.get("template")):
            yield "This one says who the respondent is:"
            yield fenced(template[:_LONGEST_PROMPT], "jinja")
    for instrument, variant, messages in info.prompts.iter_rows():
        yield f"One prompt for {plain(instrument)}, variant {plain(variant)}, as in `calls`:"
        text = "\n\n".join(f"[{turn['role']}]\n{turn['content']}" for turn in json.loads(messages))
        yield fenced(text[:_LONGEST_PROMPT] + " […]" * (len(text) > _LONGEST_PROMPT))


def _loss(info: ReleaseInfo) -> Iterator[str]:
    state = info.status
    yield "## Loss and cost"
    yield "**The run is not complete.**" if state.remaining_calls else ""
    yield bullets(state.lines())
    yield "No missing answer is filled in. Loss is seldom random, so compare the cells."
    cells = state.cells
    if cells.height > _MOST_CELLS:
        cells = state.worst_cells().head(_MOST_CELLS)
        yield f"These {_MOST_CELLS} lost most. `loss.csv` has all {state.cells.height:,}."
    yield table(cells.columns, cells.iter_rows())


def _validity(info: ReleaseInfo) -> Iterator[str]:
    yield "## Audit"
    yield bullets(info.verdict) or "No audit of reliability and validity comes with these answers."


def _omitted(info: ReleaseInfo) -> Iterator[str]:
    if info.omitted:
        yield "## What is left out"
        yield bullets(info.omitted)


def _terms(info: ReleaseInfo) -> Iterator[str]:
    credit = info.credit
    yield "## Licences and citation"
    yield (
        f"The data are under {plain(credit.licence)}."
        if credit.licence
        else "No licence is given for the data. Ask the authors before you pass them on."
    ) + " A model's own terms may also apply to what it wrote."
    yield table(
        ["Instrument", "Terms of its wording", "Cite"],
        ((i.name, i.licence or "not stated", i.citation) for i in info.manifest.instruments),
    )
    year = f" ({info.last_day.year})" if info.last_day else ""
    who = "; ".join(credit.authors) or "Anonymous"
    yield "Cite this dataset as below, or from `CITATION.cff`."
    yield "> " + plain(
        f"{who}{year}. {credit.title} (version {credit.version}). Data set. {credit.url or ''}"
    )


def _use(info: ReleaseInfo) -> Iterator[str]:
    yield "## Use"
    yield fenced(
        'panelist sql . "SELECT model, subscale, avg(total) FROM scores GROUP BY ALL"\n'
        "duckdb -c \"SELECT item, avg(keyed_score) FROM 'answers/*.parquet' GROUP BY ALL\"",
        "bash",
    )
    for name, origin in study_files(info.manifest):
        yield "To ask the same questions again:"
        yield fenced(f"panelist run {name} --out ../rerun", "bash")
        models = (origin.study or {})["models"]
        if any(text == NO_SERVER for _, text in strings(models)):
            yield (
                "The original server's address is private. First set `base_url` to a server of "
                "yours that has the model, and `api_key_env` if it needs a key."
            )
        if any(m.get("backend") == "embedded" and "/" not in m["name"] for m in models):
            yield "First set the embedded model's `name` to your folder of its weights."
        if blank := [one.name for one in origin.instruments if not has_wording(one)]:
            yield f"First fill in the wording of {plain(', '.join(blank))} from its publisher."
