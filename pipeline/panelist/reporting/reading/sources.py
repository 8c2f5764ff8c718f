"""Where the human answers came from, in words that give away no path or host."""

from pathlib import Path

from panelist.dataset.dataset import Dataset
from panelist.dataset.layout import MANIFEST
from panelist.dataset.location import is_url
from panelist.importing.survey.survey import Survey
from panelist.publishing.privacy.redaction import last_part
from panelist.reporting.phrases import clipped, joined
from panelist.reporting.public import PublicDataset
from panelist.reporting.request import ReportRequest


def human_source(request: ReportRequest) -> str:
    """A dataset's name and credit, or a file's name without its folder."""
    source = request.human
    if isinstance(source, str | Path) and (Path(source).expanduser() / MANIFEST).is_file():
        source = Dataset(source)
    if isinstance(source, Dataset):
        public = source if isinstance(source, PublicDataset) else PublicDataset(source, (), None)
        origins = [one for one in public.manifest.origins().values() if one.respondents == "human"]
        credits = (clipped(one.source.get("credit") or "", 300).rstrip(".") for one in origins)
        names = (
            f"the dataset “{one.name}”" + f" ({credit})" * bool(credit)
            for one, credit in zip(origins, credits, strict=True)
        )
        return joined(names, 3) or f"the dataset “{public.manifest.name}”"
    table = source.table if isinstance(source, Survey) else source
    if not isinstance(table, str | Path):
        return "a table that was given in Python"
    return "a source on the web" if is_url(table) else f"“{clipped(last_part(str(table)), 100)}”"
