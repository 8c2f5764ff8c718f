"""Different datasets as one, with a factor that tells them apart."""

from collections.abc import Iterator, Mapping
from hashlib import sha256
from itertools import combinations
from pathlib import Path
from typing import Any

import polars as pl

from panelist.dataset.dataset import Dataset
from panelist.dataset.manifest import ColumnType, Manifest
from panelist.dataset.schema import TABLES, TYPED, WAVE, own_name
from panelist.dataset.status import planned_calls
from panelist.dataset.views import identifier
from panelist.design.columns import RESERVED
from panelist.errors import InputError
from panelist.files.hashing import digest
from panelist.files.text import normalise
from panelist.publishing.parts import batches, reading, write_table
from panelist.publishing.personas import stored_personas
from panelist.questionnaire.conjoint import conjoint_of
from panelist.questionnaire.instrument import Instrument

_NO_ID = r"^row \d+$"


def join(
    datasets: Mapping[str, Dataset], column: str, name: str, folder: Path, same_people: bool
) -> list[str]:
    """Fill `folder`, and give notes on what the reader should know."""
    manifests = [dataset.manifest for dataset in datasets.values()]
    types, notes = _columns(manifests, column)
    factors = {column.casefold(), *(name.casefold() for m in manifests for name in m.factors)}
    kinds = {m.respondents for m in manifests}
    members = {label: _member(dataset, folder) for label, dataset in datasets.items()}
    manifest = Manifest(
        name=name,
        kind="merge",
        respondents=kinds.pop() if len(kinds) == 1 else "mixed",
        edition=digest(column, [(label, d.manifest.edition) for label, d in datasets.items()])[:16],
        attributes={name: kind for name, kind in types.items() if name.casefold() not in factors},
        factors={name: kind for name, kind in types.items() if name.casefold() in factors},
        instruments=_instruments(datasets),
        methods=_methods(manifests),
        planned_calls=sum(map(planned_calls, datasets.values())) or None,
        members=members,
    )
    notes += _codings(manifest.instruments)
    notes += [
        f"'{name}' is an attribute or a factor, so that column of the answers is '{own}'."
        for name in TYPED
        if (own := own_name(name, manifest.design)) != name
    ]
    prefixed = [] if same_people else _with_local_ids(datasets)
    if same_people:
        notes.append(_pairing(datasets))
    elif prefixed:
        notes.append(
            f"Each persona_id of {', '.join(prefixed)} begins with its label, since the same id "
            "in another dataset need not be the same persona or person. If it is, as in "
            "waves, merge with `same_people=True`."
        )
    for table in dict.fromkeys(table for dataset in datasets.values() for table in dataset.tables):
        holders = {label: dataset for label, dataset in datasets.items() if table in dataset.tables}
        rows = _rows(holders, table, manifest, column, prefixed)
        write_table(rows, folder, table, manifest.edition)
    manifest.write(folder)
    return notes


def _rows(
    datasets: Mapping[str, Dataset],
    table: str,
    manifest: Manifest,
    column: str,
    prefixed: list[str],
) -> Iterator[pl.DataFrame]:
    schema = manifest.columns(table)
    for dataset in datasets.values() if table not in TABLES else ():
        more = dataset.sql(f"FROM {identifier(table)} LIMIT 0").schema
        known = {name.casefold() for name in schema}
        schema.update({name: dtype for name, dtype in more.items() if name.casefold() not in known})
    for label, dataset in datasets.items():
        ids = ["respondent_id", "call_id"]
        # A row without an id is called by its number, which is somebody else's in another file.
        is_local = pl.col("persona_id").str.contains(_NO_ID) | (label in prefixed)
        persona = pl.when(is_local).then(f"{label}/" + pl.col("persona_id")).otherwise("persona_id")
        moved = {
            own_name(name, dataset.manifest.design): own_name(name, manifest.design)
            for name in (TYPED if table == "answers" else ())
        }
        with reading(dataset) as connection:
            for rows in batches(connection.view(table), table):
                rows = rows.with_columns(pl.lit(label).alias(column))
                own_names = {name.casefold(): name for name in rows.columns if name not in moved}
                own_names |= {new: old for old, new in moved.items()}
                yield (
                    rows.select(
                        (pl.col(own) if (own := own_names.get(name.casefold())) else pl.lit(None))
                        .cast(dtype, strict=False)
                        .alias(name)
                        for name, dtype in schema.items()
                    )
                    .with_columns((f"{label}/" + pl.col(n)).alias(n) for n in ids if n in schema)
                    .with_columns(persona_id=persona)
                )


def _columns(manifests: list[Manifest], column: str) -> tuple[dict[str, ColumnType], list[str]]:
    """Every design column, under its first spelling, in a type that holds all of its values."""
    spellings = {WAVE: WAVE} if any(manifest.waves for manifest in manifests) else {}
    kinds: dict[str, set[ColumnType]] = {}
    for manifest in manifests:
        for name, kind in (manifest.attributes | manifest.factors).items():
            kinds.setdefault(spellings.setdefault(name.casefold(), name), set()).add(kind)
    if not column or column.casefold() in RESERVED | spellings.keys():
        raise InputError(f"'{column}' is a column already.", "Name another with `column=`.")
    types: dict[str, ColumnType] = {column: "text"}
    notes = []
    for name, found in kinds.items():
        if len(found) == 1 or found == {"integer", "number"}:
            types[name] = max(found)
        else:
            types[name] = "text"
            notes.append(
                f"'{name}' is coded differently in the datasets ({' and '.join(sorted(found))}), "
                "and is stored as text. Its levels are not matched."
            )
    return types, notes


def _key(instrument: Instrument) -> dict[str, tuple[Any, ...]]:
    return {
        item.id: (
            item.type,
            sorted(instrument.scale_of(item)),
            item.total,
            (own := conjoint_of(item)) and (own.rated, set(own.attributes or ())),
            item.kind.is_scored and (item.reverse, instrument.subscale_of(item)),
        )
        for item in instrument.answered
    }


def _wording(instrument: Instrument) -> dict[Any, str]:
    texts: dict[Any, str] = {item.id: item.text for item in instrument.items}
    for item in instrument.items:
        texts[item.id, "stem"] = item.stem
        texts |= {(item.id, code): label for code, label in instrument.options_of(item).items()}
    return {key: normalise(text) for key, text in texts.items() if text}


def _instruments(datasets: Mapping[str, Dataset]) -> list[Instrument]:
    """One of each name. A name must mean one set of items, codes and keys."""
    forms = [(label, one) for label, d in datasets.items() for one in d.manifest.instruments]
    for (here, one), (there, other) in combinations(forms, 2):
        if one.name != other.name:
            continue
        ours, theirs = _wording(one), _wording(other)
        reworded = any(ours[key] != theirs[key] for key in ours.keys() & theirs.keys())
        if reworded or _key(one) != _key(other):
            what = "wording" if _key(one) == _key(other) else "items, codes or keys"
            raise InputError(
                f"'{one.name}' has other {what} in {here} than in {there}, so their scores cannot "
                "share a name.",
                "Import with the same instrument (and `shift=`, for another coding), or rename "
                "one: running a study again with a new instrument name buys nothing.",
            )
    found: dict[str, Instrument] = {}
    for _, one in forms:
        kept = found.setdefault(one.name, one)
        if len(_wording(one)) > len(_wording(kept)):
            found[one.name] = one
    return list(found.values())


def _codings(instruments: list[Instrument]) -> list[str]:
    return [
        f"{one.name} is coded {min(one.scale)}-{max(one.scale)} and {other.name} "
        f"{min(other.scale)}-{max(other.scale)}. They stay separate instruments, with the same "
        "subscale names: group by `instrument`."
        for one, other in combinations(instruments, 2)
        if one.scale and other.scale
        if one.subscales.keys() & other.subscales.keys() and list(one.scale) != list(other.scale)
    ]


def _methods(manifests: list[Manifest]) -> dict[str, str]:
    found: dict[str, dict[str, None]] = {}
    for manifest in manifests:
        for model, method in manifest.methods.items():
            found.setdefault(model, {})[method] = None
    return {model: " Or: ".join(methods) for model, methods in found.items()}


def _pairing(datasets: Mapping[str, Dataset]) -> str:
    """How many people are in every dataset. Ids that are mere row numbers pair nobody."""
    people = []
    for label, dataset in datasets.items():
        ids = dataset.sql("SELECT DISTINCT persona_id FROM answers")["persona_id"]
        if _is_numbered(dataset, ids):
            raise InputError(
                f"The respondents of {label} are only numbered by their rows, so they cannot be "
                "paired.",
                "Import it again, and name its column of ids with `id=`; where they identify "
                "people, list it in `keep=` too.",
            )
        people.append(set(ids.filter(~ids.str.contains(_NO_ID))))
    everyone, paired = set.union(*people), set.intersection(*people)
    if len(everyone) == sum(map(len, people)):
        raise InputError(
            "No id is in two of the datasets, so nobody can be paired.",
            "Check that the same column was imported as `id=`, and that its ids are spelt alike.",
        )
    return f"{len(paired):,} of {len(everyone):,} people are in every dataset, by their ids."


def _is_numbered(dataset: Dataset, ids: pl.Series) -> bool:
    origins = [origin for origin in dataset.manifest.origins().values() if not origin.study]
    if all("ids" in origin.source for origin in origins):
        return any(origin.source["ids"] == "numbered" for origin in origins)
    # An import that does not say so has the ids 1 to n, and no attribute that they came from.
    numbers = ids.cast(pl.Int64, strict=False).sort()
    return numbers.to_list() == list(range(1, len(ids) + 1)) and not any(
        dataset.sql(
            f"SELECT bool_and(persona_id = {identifier(name)}::VARCHAR) FROM answers"
        ).item()
        for name in dataset.manifest.attributes
    )


def _with_local_ids(datasets: Mapping[str, Dataset]) -> list[str]:
    """The datasets whose persona ids mean nothing in the others.

    Row numbers and survey ids repeat between files. A study's ids hold across datasets, so that
    waves and models can be paired, unless one id has two sets of attributes.
    """
    personas: dict[str, pl.DataFrame] = {}
    for label, dataset in datasets.items():
        columns = ", ".join(map(identifier, ["persona_id", *dataset.manifest.attributes]))
        found = dataset.sql(f"SELECT DISTINCT {columns} FROM answers")
        personas[label] = found.cast(pl.String).rename(str.casefold)
    own = set()
    for (here, one), (there, other) in combinations(personas.items(), 2):
        shared = one.join(other, "persona_id", "semi")
        columns_of_both = [name for name in one.columns if name in other.columns]
        differ = shared.join(other, columns_of_both, "anti", nulls_equal=True).height
        origins = [
            o for label in (here, there) for o in datasets[label].manifest.origins().values()
        ]
        is_counted = len(columns_of_both) == 1 and not all(origin.study for origin in origins)
        has_people = any(origin.respondents != "model" for origin in origins)
        if shared.height and (differ or is_counted or has_people):
            own |= {here, there}
    return [label for label in datasets if label in own]


def _member(dataset: Dataset, folder: Path) -> Manifest:
    """A dataset's manifest, with its studies' personas copied to `folder`."""
    manifest = dataset.manifest.model_copy(deep=True)
    for origin in manifest.origins().values():
        if origin.study and (found := stored_personas(dataset, origin)):
            name = f"study/personas-{sha256(found[1]).hexdigest()[:12]}.jsonl"
            (folder / "study").mkdir(exist_ok=True)
            (folder / name).write_bytes(found[1])
            origin.study["personas"] = name
    return manifest
