"""Clones: personas that were sent the same prompts, and so are repeats of one persona."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

import orjson
import polars as pl

from panelist.dataset.dataset import Dataset
from panelist.dataset.schema import WAVE
from panelist.dataset.views import identifier, literal
from panelist.design.prompts.grid import CLONE_CALL
from panelist.files.text import plain_name
from panelist.importing.survey.survey import Responses
from panelist.questionnaire.conjoint import ATTRIBUTE_LINE
from panelist.questionnaire.flow.references import is_template
from panelist.questionnaire.instrument import Instrument
from panelist.questionnaire.routing.script import Script, has_flow

# Draws from a population are independent even where they coincide, and to join them would take
# weight from its common kinds. So clones stay apart while a persona's kind has, on average, at most
# this many members. That bounds the design effect: even for mere copies, a 5% test errs in 6.2%.
MOST_KIND_SIZE = 1.1
JOINED = "personas have the same prompts as another, and count as its repeats"
_ANY_CLONE = "SELECT 1 FROM answers WHERE regexp_matches(call_id, ?) LIMIT 1"
_ITEM_NUMBER = re.compile(r"^Q?\d+[.:)] ")


def with_clones_joined(dataset: Dataset, instrument: Instrument, part: Responses) -> Responses:
    """The responses, with each clone under the first `persona_id` of its kind."""
    studies = [origin.study for origin in dataset.manifest.origins().values() if origin.study]
    if all(study.get("independent_personas") for study in studies) or (
        len(studies) == 1 and dataset.sql(_ANY_CLONE, [CLONE_CALL]).is_empty()
    ):
        return part
    first = _first_of_kind(_prompts(dataset, instrument, part))
    sizes = Counter(first.values()).values()
    if sum(size * size for size in sizes) <= MOST_KIND_SIZE * len(first):
        return part
    note = f"{len(first) - len(sizes):,} of {len(first):,} {JOINED}. That leaves {len(sizes):,}."
    design = part.design.with_columns(pl.col("persona_id").replace(first))
    return replace(part, design=design, notes=(*part.notes, note))


def piped_clones(dataset: Dataset, instrument: Instrument) -> list[str] | None:
    """The respondents, less the repeat, that are asked just what an earlier one is.

    None where the items read no attribute or factor, as `CLONE_CALL` then tells.
    """
    if not (piped := _piped_columns(dataset, instrument)):
        return None
    if dataset.sql(_ANY_CLONE, [CLONE_CALL]).is_empty():
        return []
    factors = dataset.manifest.conditions
    names = ["respondent_id", "persona_id", "model", "variant", *factors, *piped]
    columns = map(identifier, dict.fromkeys(names))
    design = dataset.sql(
        f"SELECT DISTINCT {', '.join(columns)} FROM answers WHERE instrument = ? ORDER BY ALL",
        [instrument.name],
    )
    call = pl.col("call_id")
    number = call.str.extract(r"-(\d+)\.[^/]*$").cast(pl.Int64)
    kind = [call.str.extract("^(.*)/"), "model", "variant", " content"]
    rows, _ = _first_calls(dataset, instrument, design, factors)
    later = rows.filter(number > number.min().over(kind))
    return later["respondent_id"].str.replace(r"-\d+$", "").unique().sort().to_list()


def _prompts(dataset: Dataset, instrument: Instrument, part: Responses) -> pl.DataFrame:
    """Each persona's `prompts`: a number for what it is asked in each of its cells."""
    rows, cell = _first_calls(dataset, instrument, part.design, part.factors)
    numbered = rows.select("persona_id", prompts=pl.struct(*cell, " content").rank("dense"))
    return numbered.group_by("persona_id").agg("prompts").sort("persona_id")


def _first_calls(
    dataset: Dataset, instrument: Instrument, design: pl.DataFrame, factors: Sequence[str]
) -> tuple[pl.DataFrame, list[str]]:
    """A call for each persona and cell, and the columns that make a cell.

    A call's ` content` includes the attributes and factors that later pages read.
    """
    piped = [name for name in _piped_columns(dataset, instrument) if name in design]
    drawn, wave, told = set(instrument.recorded), "true", list[str]()
    if waves := dataset.manifest.waves:
        # A later wave's calls differ by the replies before them, so the first stands for all.
        instrument, told = _first_wave(dataset, instrument)
        drawn = {WAVE, *(name for one in dataset.instruments.values() for name in one.recorded)}
        wave = f"coalesce({WAVE} = {literal(waves[0])}, true)"
    calls = dataset.sql(
        "SELECT respondent_id, variant, arg_min(call_id, (item_position, item)) AS call_id "
        f"FROM answers WHERE instrument = ? AND call_id IS NOT NULL AND {wave} GROUP BY ALL",
        [instrument.name],
    )
    cell = [name for name in (*factors, *told) if name in design and name not in drawn]
    cell += ["model", "variant"]
    content, call = pl.col(" content"), pl.col("call_id")
    rows = (
        design.select(*dict.fromkeys(["respondent_id", "persona_id", *cell, *piped]))
        .join(calls, ["respondent_id", "variant"], maintain_order="left")
        .with_columns(call.str.extract(r"([0-9a-f]+)-\d+\.[^/]*$").alias(" content"))
        .drop_nulls(" content")
        .unique(["persona_id", *cell], keep="first")
    )
    # Where items or options are shuffled, each clone has an order, and so an id, of its own.
    is_drawn = has_flow(instrument)
    if is_drawn or rows.select((call.str.contains(CLONE_CALL) & content.is_unique()).any()).item():
        sent = dataset.sql(
            "SELECT call_id, any_value(messages) FROM calls WHERE messages IS NOT NULL "
            "AND call_id IN (SELECT unnest(?)) GROUP BY ALL",
            [rows["call_id"].to_list()],
        )
        texts = {name: _unshuffled(said, instrument, is_drawn) for name, said in sent.iter_rows()}
        same = call.replace_strict(texts, default=content, return_dtype=pl.String)
        rows = rows.with_columns(same.alias(" content"))
    return rows.with_columns(pl.struct(content, *piped).rank("dense").alias(" content")), cell


def _first_wave(dataset: Dataset, instrument: Instrument) -> tuple[Instrument, list[str]]:
    """The instrument that is asked first, and the attributes that may show only after it."""
    manifest = dataset.manifest
    study = next(o.study for o in manifest.origins().values() if o.study and o.study.get("waves"))
    first, *later = study["waves"].values()
    templates = str([wave.get("prompt") for wave in later]) + str(study.get("factors"))
    is_read = re.search(r"\{[{%][^}]*\bpersona\b", templates) or any(
        map(_reads_persona, manifest.instruments)
    )
    opening = dataset.instruments.get(first["instruments"][0], instrument)
    return opening, list(manifest.attributes) if is_read else []


def _reads_persona(instrument: Instrument) -> bool:
    return any("persona" in one.needs.names for one in Script(instrument, instrument.name).piped)


def _piped_columns(dataset: Dataset, instrument: Instrument) -> list[str]:
    """The attributes and factors that the items' texts and conditions read."""
    if not has_flow(instrument):
        return []
    manifest = dataset.manifest
    needs = [one.needs for one in Script(instrument, instrument.name).piped]
    names = {name for one in needs for name in one.names}
    studies = [origin.study or {} for origin in manifest.origins().values()]
    written = [pair for study in studies for pair in study.get("factors", {}).items()]
    factors = [(name, levels) for name, levels in written if name in names]
    read = [one.attributes for one in needs]
    # A level's text may itself turn on the persona, or on another factor.
    is_plain = all(_is_plain(levels) for _, levels in factors)
    if not is_plain:
        return [*manifest.attributes, *dict(written)]
    if None in read:
        read = [tuple(manifest.attributes)]
    columns = {plain_name(name): name for name in manifest.attributes}
    own = [columns.get(plain_name(name), "persona_id") for one in read for name in one or ()]
    return list(dict.fromkeys([*own, *(name for name, _ in factors)]))


def _is_plain(levels: object) -> bool:
    texts = levels.values() if isinstance(levels, dict) else ()
    return not any(isinstance(text, dict) or is_template(text) for text in texts)


def _unshuffled(messages: str, instrument: Instrument, is_drawn: bool) -> str:
    """What a conversation's first call has in common with that of any other order or draw."""
    *before, page = orjson.loads(messages)
    if is_drawn and before and before[0]["role"] == "system":
        return repr(before)
    items = [item.text for item in instrument.items if item.text]
    labels = {t for item in instrument.items for t in instrument.options_of(item).values() if t}
    has_profiles = bool(instrument.conjoints)
    lines = [
        "".join(sorted(line)) if any(label in line for label in labels) else line
        for line in (_ITEM_NUMBER.sub("", line) for line in page["content"].splitlines())
        if not line.startswith(tuple(items))
        if not (has_profiles and ATTRIBUTE_LINE.fullmatch(line))
    ]
    return repr((before, sorted(lines)))


def _first_of_kind(personas: pl.DataFrame) -> dict[str, str]:
    """For each persona, the first with the same prompts. In an unfinished run, one that lacks
    some cells joins the kind that has its prompts, where only one has."""
    kinds: dict[frozenset[Hashable], list[str]] = defaultdict(list)
    for name, prompts in personas.iter_rows():
        kinds[frozenset(prompts)].append(name)
    first: dict[str, str] = {}
    holders: dict[Hashable, list[frozenset[Hashable]]] = defaultdict(list)
    for kind in sorted(kinds, key=len, reverse=True):
        fuller = [other for other in min((holders[one] for one in kind), key=len) if kind < other]
        first |= dict.fromkeys(kinds[kind], kinds[fuller[0] if len(fuller) == 1 else kind][0])
        for one in () if fuller else kind:
            holders[one].append(kind)
    return first
