"""A release's codebook, citation file and Croissant metadata."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from panelist.dataset.integrity.checksums import checksum
from panelist.dataset.location import Location
from panelist.dataset.manifest import column_type
from panelist.files.yaml_file import dump_yaml
from panelist.publishing.documents.codebook import instrument_blocks
from panelist.publishing.documents.info import ReleaseInfo
from panelist.publishing.documents.markdown import document, plain, table
from panelist.publishing.names import file_names

_PARQUET = "application/x-parquet"
_CROISSANT_TYPES = {
    "text": "sc:Text",
    "integer": "sc:Integer",
    "number": "sc:Float",
    "boolean": "sc:Boolean",
    "time": "sc:DateTime",
}
_CROISSANT_TERMS = (
    "citeAs", "column", "extract", "field", "fileProperty", "fileObject", "fileSet", "format",
    "includes", "isLiveDataset", "jsonPath", "key", "md5", "parentField", "path", "recordSet",
    "references", "regex", "repeated", "replace", "separator", "source", "subField", "transform",
    "equivalentProperty", "samplingRate",
)  # fmt: skip
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
} | {term: f"cr:{term}" for term in _CROISSANT_TERMS}


def _kind(dtype: Any) -> str:
    """The type of a column, or of its lists' values."""
    dtype = dtype.inner if isinstance(dtype, pl.List) else dtype
    return "time" if dtype.is_temporal() else column_type(dtype)


def codebook(info: ReleaseInfo) -> str:
    blocks = [f"# Codebook of {plain(info.credit.title)}", info.who]
    for name, schema in info.schemas.items():
        columns = (
            (
                column,
                _kind(dtype) + " list" * isinstance(dtype, pl.List),
                info.description(column, name),
            )
            for column, dtype in schema.items()
        )
        blocks += [f"## Table {plain(name)}", table(["Column", "Type", "Holds"], columns)]
    items = (block for one in info.manifest.instruments for block in instrument_blocks(one))
    return document([*blocks, *items])


def _author(name: str) -> dict[str, str]:
    """`Family, Given` is a person. Any other name is kept whole, as its parts cannot be known."""
    family, comma, given = (part.strip() for part in name.partition(","))
    return {"family-names": family, "given-names": given} if comma else {"name": name}


def citation(info: ReleaseInfo) -> str:
    """Citation File Format 1.2.0."""
    credit = info.credit
    fields = {
        "cff-version": "1.2.0",
        "message": "If you use these data, please cite them, and the instruments.",
        "type": "dataset",
        "title": credit.title,
        "abstract": f"{info.summary} {info.who}",
        "authors": [_author(name) for name in credit.authors or ["Anonymous"]],
        "version": credit.version,
        "license": credit.licence,
        "url": credit.url,
    }
    return dump_yaml({key: value for key, value in fields.items() if value})


def croissant(info: ReleaseInfo, folder: Path) -> str:
    """Croissant 1.0, for the Parquet files in `folder`."""
    credit, location = info.credit, Location(folder)
    files = [name for name in location.names() if name.endswith(".parquet")]
    tables = file_names(name for name in info.schemas if (folder / name).is_dir())
    objects = [
        {
            "@type": "cr:FileObject",
            "@id": f"file-{number}",
            "name": name,
            "contentUrl": name,
            "contentSize": f"{(folder / name).stat().st_size} B",
            "encodingFormat": _PARQUET,
            "sha256": checksum(location, name),
        }
        for number, name in enumerate(files, 1)
    ]
    sets = [
        {
            "@type": "cr:FileSet",
            "@id": f"{key}-files",
            "name": f"{key}-files",
            "encodingFormat": _PARQUET,
            "includes": f"{name}/*.parquet",
        }
        for name, key in tables.items()
    ]
    fields = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": credit.title,
        "description": f"{info.summary} {info.who}",
        "version": credit.version,
        "license": credit.licence and f"https://spdx.org/licenses/{credit.licence}.html",
        "url": credit.url,
        "creator": [
            {"@type": "sc:Organization" if "name" in _author(name) else "sc:Person", "name": name}
            for name in credit.authors
        ],
        "dateCreated": info.last_day and info.last_day.isoformat(),
        "citeAs": f"{'; '.join(credit.authors) or 'Anonymous'}. {credit.title}.",
        "distribution": objects + sets,
        "recordSet": [_records(info, name, key) for name, key in tables.items()],
    }
    kept = {key: value for key, value in fields.items() if value}
    return json.dumps(kept, indent=1, ensure_ascii=False) + "\n"


def _records(info: ReleaseInfo, name: str, key: str) -> dict[str, Any]:
    schema = info.schemas[name]
    fields = [
        {
            "@type": "cr:Field",
            "@id": f"{key}/{safe}",
            "name": safe,
            "description": info.description(column, name),
            "dataType": _CROISSANT_TYPES[_kind(schema[column])],
            "source": {"fileSet": {"@id": f"{key}-files"}, "extract": {"column": column}},
        }
        | ({"repeated": True} if isinstance(schema[column], pl.List) else {})
        for column, safe in file_names(schema).items()
    ]
    return {"@type": "cr:RecordSet", "@id": key, "name": key, "field": fields}
