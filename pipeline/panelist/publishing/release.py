"""`panelist.release`: a dataset that a stranger can cite, verify and rerun."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb
from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

from panelist.analysis.samples.columns import names
from panelist.dataset.calls.batches import OpenBatches
from panelist.dataset.dataset import Dataset
from panelist.dataset.folders import WrittenDataset, new_folder
from panelist.dataset.integrity.checksums import sha256sums
from panelist.dataset.layout import AUDIT, SUMS
from panelist.dataset.schema import FORMAT_VERSION, own_name
from panelist.dataset.views import profiles_in_order, scores_in_order
from panelist.errors import InputError, did_you_mean, listed
from panelist.files.hashing import digest
from panelist.files.spreadsheet import write_csv
from panelist.files.yaml_file import dump_yaml
from panelist.progress import waiting
from panelist.publishing.documents import metadata
from panelist.publishing.documents.card import card
from panelist.publishing.documents.info import Attribution, release_info
from panelist.publishing.exports import duckdb_file, phdgpt_layout
from panelist.publishing.exports.spss_file import write_spss
from panelist.publishing.names import file_names
from panelist.publishing.parts import batches, reading, write_table
from panelist.publishing.privacy.private_columns import PrivateColumns, check_names
from panelist.publishing.privacy.public_rows import public_rows
from panelist.publishing.privacy.public_study import PublicStudy, study_files
from panelist.publishing.privacy.redaction import REMOVED, Redactor
from panelist.publishing.privacy.respondents import rename_clones, respondent_ids
from panelist.publishing.selection import Selection, select

FORMATS = ("duckdb", "csv", "spss")
# A fifth smaller than the default level, in three times its time.
_ZSTD_LEVEL = 6


@waiting("the release")
def release(
    source: Dataset | str | Path,
    out: str | Path,
    *,
    title: str | None = None,
    authors: str | Sequence[str] = (),
    licence: str | None = None,
    version: str = "1.0.0",
    url: str | None = None,
    formats: str | Sequence[str] = FORMATS,
    phdgpt: bool = False,
    wording: bool = False,
    humans: bool = False,
    keep: str | Sequence[str] = (),
) -> WrittenDataset:
    """Make a copy of a dataset that others can cite, check and run again.

    The copy has a data card, a codebook and checksums. It leaves out API keys, private addresses
    and the paths on your machine. Read its README.md before you publish it.

    - `source` is a `Dataset` or its folder.
    - `out` is the folder of the release. It must be new or empty.
    - `title`, `version` and `url` are for the citation. The last is the address or the DOI at which
      the release will be published, beginning with https://.
    - `authors` lists the authors. Write a person as "Family, Given".
    - `licence` is the data's licence, as a standard SPDX id such as "CC-BY-4.0".
    - `formats` names the formats to write beside Parquet, which is always written. "parquet" adds
      none.
    - `phdgpt` also writes the files in the layout of the PhDGPT study.
    - `wording` includes the wording of instruments that are not marked `redistribute`.
    - `humans` includes the rows of human respondents.
    - `keep` names things to include that would otherwise stay out: persona columns that no prompt
      prints, "id" for the personas' own ids, and items whose open answers were typed by people.

    It returns the release as a `Dataset`, whose `notes` say what was left out.
    """
    dataset = source if isinstance(source, Dataset) else Dataset(source)
    out, chosen = Path(out).expanduser().absolute(), _formats(formats)
    licence = _spdx(licence) if licence else None
    if url and not re.fullmatch(r"https?://\S+", url):
        raise InputError(f"Give '{url}' as a whole address, such as https://doi.org/10.1234/abc.")
    OpenBatches(dataset.layout).refuse("release")
    redactor = Redactor([dataset.path.parent, out.parent, Path.cwd()])
    named = [name.strip() for name in (keep.split(",") if isinstance(keep, str) else keep)]
    check_names(dataset.manifest, named := list(filter(None, named)))
    private = PrivateColumns(dataset, [*named, *(phdgpt_layout.COLUMNS if phdgpt else ())])
    with new_folder(out) as folder:
        with reading(dataset) as connection:
            kept = select(connection, dataset, private, humans, named)
            if phdgpt:
                phdgpt_layout.instrument_for(kept.manifest)
            study = PublicStudy(kept.manifest, redactor, kept.models, kept.local, wording)
            _write_tables(connection, kept, private, study, redactor, folder)
        _write_study(kept, private, study, folder)
        verdict = _write_audit(dataset, kept, study, folder)
        notes = [*kept.notes, *_persona_notes(private), *_notes(study, redactor, kept)]
        # From here on, only what is already fit to publish is read.
        public = Dataset(folder)
        _write_formats(public, chosen, phdgpt)
        people = (authors,) if isinstance(authors, str) else tuple(authors)
        credit = Attribution(title or public.manifest.name, people, licence, version, url)
        _write_documents(public, credit, verdict, notes)
        (folder / SUMS).write_bytes(sha256sums(folder))
    # The card does not name the columns: a table without a header has a person's data for names.
    if private.hidden:
        notes.insert(
            0, f"Left out of the personas: {listed(private.hidden)}. `keep=` includes them."
        )
    if needed := ",".join(private.for_weights):
        notes.insert(
            0,
            "The study's weights need columns that no prompt prints. If those identify nobody, "
            f'add `keep="{needed}"`, so that readers get your weighted estimates.',
        )
    return WrittenDataset(out, notes)


def _formats(formats: str | Sequence[str]) -> set[str]:
    chosen, known = {name.casefold() for name in names(formats)}, ("parquet", *FORMATS)
    if odd := sorted(chosen.difference(known)):
        raise InputError(f"There is no format '{odd[0]}'.", did_you_mean(odd[0], known))
    return chosen


def _spdx(licence: str) -> str:
    """The id as SPDX spells it; CITATION.cff takes no other."""
    with suppress(InvalidLicenseExpression):
        if " " not in (found := canonicalize_license_expression(licence)):
            return found
    raise InputError(f"Give the licence '{licence}' as its SPDX id, such as CC-BY-4.0.")


def _write_tables(
    connection: duckdb.DuckDBPyConnection,
    kept: Selection,
    private: PrivateColumns,
    study: PublicStudy,
    redactor: Redactor,
    folder: Path,
) -> None:
    ids: dict[str, Callable[[str], str]] = {}
    if private.ids:
        ids["persona_id"] = lambda old: private.ids.get(old, old)
        ids["respondent_id"] = respondent_ids(connection, kept.manifest, private.ids, study.models)
        rename_clones(kept.manifest, ids["respondent_id"])
    for table, query in kept.queries.items():
        label = own_name("answer_label", kept.manifest.design) if table == "answers" else None
        parts = batches(connection.sql(query), table)
        rows = (public_rows(part, study, redactor, ids, label) for part in parts)
        write_table(rows, folder, table, kept.manifest.edition, _ZSTD_LEVEL)


def _write_study(
    kept: Selection, private: PrivateColumns, study: PublicStudy, folder: Path
) -> None:
    manifest = study.manifest(kept.manifest)
    # Of another kind than a run's, so that no run takes the folder for its own.
    manifest.kind = "release" if manifest.kind == "run" else manifest.kind
    manifest.format_version = FORMAT_VERSION
    labels = [label for label, origin in kept.manifest.origins().items() if origin.study]
    for label, (name, origin) in zip(labels, study_files(manifest), strict=True):
        if origin.study and origin.study.get("personas"):
            people = study.text(private.people(label))
            text = "".join(json.dumps(person, ensure_ascii=False) + "\n" for person in people)
            if manifest.members:
                # Runs that shared a file may show different columns of it.
                origin.study["personas"] = f"study/personas-{digest(text)[:12]}.jsonl"
            _save(folder / origin.study["personas"], text)
        _save(folder / name, dump_yaml(origin.study))
    manifest.write(folder)


def _write_audit(dataset: Dataset, kept: Selection, study: PublicStudy, folder: Path) -> list[str]:
    """Copy the verdict, if it was reached on just these answers, and give its sentences."""
    path = dataset.layout.file(AUDIT)
    if not path.is_file() or kept.has_lost_rows:
        return []
    try:
        audit: dict[str, Any] = json.loads(path.read_bytes())
        sentences, state = list(map(str, audit["sentences"])), dataset.state()
        if any(audit.get(key) != value for key, value in state.items()):
            return []
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{path} is damaged.", "Run `panelist audit` again, or delete it.", place=path
        ) from None
    # A respondent's id may have been cleaned, and the verdict holds all the same.
    audit = study.text(audit | {"sentences": sentences}, strict=True) | Dataset(folder).state()
    _save(folder / AUDIT, json.dumps(audit, indent=1, ensure_ascii=False))
    return audit["sentences"]


def _persona_notes(private: PrivateColumns) -> list[str]:
    notes = []
    if private.hidden:
        notes.append(f"Persona columns that no prompt prints are left out: {len(private.hidden)}.")
    if private.partial:
        notes.append(
            f"Of {listed(private.partial)}, only what each persona's own prompt reads is given, "
            "so an empty value may be one that is left out."
        )
    if private.for_weights:
        notes.append(
            f"The study's weights depend on {listed(private.for_weights)}, which could tell who a "
            "persona is. The weights are left out too, so weighted estimates cannot be reproduced "
            "from this release."
        )
    if private.ids:
        notes.append(
            "The personas are numbered anew, and so are their respondents, since their own ids "
            "could tell who they are."
        )
    return notes


def _notes(study: PublicStudy, redactor: Redactor, kept: Selection) -> list[str]:
    notes = []
    if study.withheld:
        forms = {name if not v else f"{name} (variant {v})" for v, name in study.withheld}
        notes.append(
            f"The wording of {', '.join(sorted(forms))} is not marked as free to redistribute, so "
            "it is left out, with the prompts that showed it. Replies, explanations and open "
            "answers are as the model wrote them, and may echo it."
        )
    if "calls" in kept.queries:
        notes.append(
            "Private addresses, local paths, the text of errors and servers' own fields are left "
            "out of the study and the calls."
        )
    if changed := ", ".join(f"{n:,} of {c}" for c, n in sorted(redactor.changed.items()) if n):
        notes.append(
            f"Some values held a key, a private address or a local path, which is cut or marked "
            f"{REMOVED}: {changed}."
        )
    return notes


def _write_formats(public: Dataset, chosen: set[str], phdgpt: bool) -> None:
    folder, manifest = public.path, public.manifest
    if phdgpt:
        phdgpt_layout.write_phdgpt(public, folder / "phdgpt")
    if "duckdb" in chosen:
        duckdb_file.write_duckdb(public, folder / duckdb_file.NAME)
    with reading(public) as connection:
        scores = batches(connection.sql(scores_in_order(manifest)), "scores")
        write_table(scores, folder, "scores", manifest.edition, _ZSTD_LEVEL)
        if manifest.has_conjoint:
            profiles = batches(connection.sql(profiles_in_order(manifest)), "profiles")
            write_table(profiles, folder, "profiles", manifest.edition, _ZSTD_LEVEL)
    for name, stem in file_names(public.instruments).items() if chosen & {"csv", "spss"} else ():
        wide = public.wide(name)
        if "csv" in chosen:
            write_csv(wide, folder / "wide" / f"{stem}.csv")
        if "spss" in chosen and wide.height:
            write_spss(wide, public.instruments[name], folder / "wide" / f"{stem}.sav")


def _write_documents(
    public: Dataset, credit: Attribution, verdict: list[str], notes: list[str]
) -> None:
    folder, info = public.path, release_info(public, credit, verdict, notes)
    write_csv(info.status.cells, folder / "loss.csv")
    _save(folder / "CODEBOOK.md", metadata.codebook(info))
    _save(folder / "CITATION.cff", metadata.citation(info))
    _save(folder / "croissant.json", metadata.croissant(info, folder))
    _save(folder / "README.md", card(info, [path.name for path in folder.iterdir()]))


def _save(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
