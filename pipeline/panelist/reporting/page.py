"""`report`: a dataset's findings as one HTML page, with its figures and tables beside it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from panelist.analysis.calibration.labels import ItemLabels
from panelist.analysis.descriptive.factor_design import Unit
from panelist.analysis.humans.subgroups import Levels
from panelist.analysis.result import Result
from panelist.analysis.samples.columns import Columns, mentioned, names
from panelist.analysis.samples.source import InstrumentLike, Source
from panelist.analysis.samples.units import MIN_UNITS
from panelist.analysis.samples.weights import TargetsLike, TrimLike, WeightsLike, asked_weighting
from panelist.analysis.seeds import check_seed
from panelist.dataset.dataset import Dataset
from panelist.dataset.layout import MANIFEST
from panelist.dataset.location import is_url
from panelist.engine.live.gc_threshold import rare_collections
from panelist.errors import EstimationError, InputError, did_you_mean, quantity
from panelist.files.tables.read import TableSource
from panelist.importing.answers import import_answers
from panelist.importing.survey.survey import Survey, TableLike
from panelist.progress import waiting
from panelist.publishing.privacy.private_columns import check_names
from panelist.reporting.figures.drawing import styled
from panelist.reporting.files import page_path, save
from panelist.reporting.html import page
from panelist.reporting.public import PublicDataset
from panelist.reporting.reading.opening import opening
from panelist.reporting.rendering import RenderedSection, rendered
from panelist.reporting.request import NO_SCALE, ReportRequest
from panelist.reporting.section import Section, Unsupported
from panelist.reporting.sections import (
    OF_FACTORS,
    OF_SCALES,
    OF_STRUCTURE,
    OF_TOTALS,
    SECTIONS,
    module,
)
from panelist.reporting.worker import made_by_two
from panelist.stats.factor.confirmatory.fit import estimator_named
from panelist.stats.network.bootstrap import MOST_REPLICATES
from panelist.stats.network.ega import check_algorithm
from panelist.stats.parallel import cores, serial_blas

# With fewer, a second process would spend about as long on its imports as on sections.
_ANSWERS_FOR_TWO = 20_000
# The two start from opposite ends, and finish together if they meet among the quick sections.
# Those with item response models load the same code, and so go to one.
_TURNS = {"networks": -3, "cfa": -2, "distributions": -1}
_TURNS |= {"generalizability": 1, "dimensions": 2, "grm": 3, "forms": 4}
_FEWEST_REPEATS = 100


@dataclass(frozen=True, repr=False)
class Report:
    """The page that was written at `path`, and the `files` of its figures and tables.

    `findings` and `cautions` are its main sentences, beginning with those that open the page.
    `results` has each section's results, and `absent` says why a section has none.
    """

    path: Path
    files: tuple[Path, ...]
    findings: tuple[str, ...]
    cautions: tuple[str, ...]
    results: dict[str, Sequence[Result]]
    absent: dict[str, str]

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        cautions = [f"Caution: {caution}" for caution in self.cautions]
        return "\n".join([*self.findings, *cautions, f"The report is {self.path}"])


@waiting("the report")
def report(
    source: Dataset | Survey | TableLike,
    *,
    human: Source | None = None,
    out: str | Path | None = None,
    instrument: InstrumentLike = None,
    model: str | None = None,
    where: str | None = None,
    by: Columns = (),
    human_where: str | None = None,
    human_columns: Mapping[str, str] | None = None,
    human_levels: Levels | None = None,
    norms: TableLike | None = None,
    published: TableSource | None = None,
    surveys: ItemLabels = None,
    weights: WeightsLike = None,
    rake: TargetsLike = None,
    trim: TrimLike = None,
    factor: str | None = None,
    levels: Columns = (),
    unit: Unit | None = None,
    algorithm: str = "walktrap",
    boot: int = 200,
    reliability_boot: int = 0,
    estimator: str = "MLR",
    form: str | None = None,
    tree: str | None = None,
    syntax: str | Path | None = None,
    include: Columns = (),
    exclude: Columns = (),
    keep: Columns = (),
    paper_tables: bool = False,
    seed: int = 0,
) -> Report:
    """What did the study find, and how far can it be trusted? This writes it up as one web page.

    Every analysis that suits the data gets a section, with its findings, figures and methods. Each
    instrument, variant and model is analysed apart, and `by` divides them further.

    - `source` is a dataset, or anything that `import_answers` reads.
    - `model` names the model that answered a table. Without it, the respondents are taken to be
      people.
    - `out` is an .html file or a folder. By default the page is report.html in the dataset. For a
      table or a release, it is NAME-report.html in the working folder.
    - `include` adds sections that are made only on request, such as "bifactor" or "bayes".
    - `exclude` leaves sections out, such as "networks".
    - `keep` names things to show that would otherwise stay out for privacy: persona columns that no
      prompt prints, "id" for the personas' own ids, and items whose open answers were typed by
      people. A column that another keyword names is shown too.
    - `paper_tables` also writes the tables in APA style, for Word, LaTeX and Markdown.

    The other keywords go to the analyses:

    - `human` has people's answers to compare with, as in `fidelity`.
    - `factor` names a column whose levels are compared, within each cell of the other factors.
    - `levels` and `unit` choose those levels and what their test counts, as in `compare`.
    - `published` and `surveys` give a real poll's results, as in `topline` and `calibrate`.
    - `norms` is the table of word norms, as in `language`.
    - `algorithm` and `boot` are for the networks and their items' stability, as in `ega`.
    - `reliability_boot` is the `boot` of `reliability`, which gives its intervals.
    - `estimator` and `syntax` are for the factor models, as in `cfa`.
    - `form` names the column that tells versions of the test apart, as in `forms`.
    - `tree` adds a response tree of this kind, as in `irtree`.

    It returns a `Report`.
    """
    check_seed(seed)
    requested = [*_keys(include), *(["irtree"] if tree else [])]
    requested += [] if published is None else ["calibration"]
    requested += ["syntax"] if syntax else []
    skipped = _keys(exclude)
    wanted = [
        key
        for key, entry in SECTIONS.items()
        if key not in skipped and (key in requested or not entry.on_request)
    ]
    check_algorithm(algorithm)
    if not all(0 <= count <= MOST_REPLICATES for count in (boot, reliability_boot)):
        raise InputError(f"Ask for 0 to {MOST_REPLICATES:,} bootstrap replicates.")
    if names(levels) and not factor:
        raise InputError("`levels=` needs `factor=`, the column that has those levels.")
    if human is None and (human_where or human_columns or human_levels):
        raise InputError("`human_where=`, `human_columns=` and `human_levels=` need `human=`.")
    source = _opened(source)
    name, folder = _origin(source)
    path = page_path(out, name, folder)
    with _dataset(source, name, instrument, model) as (dataset, chosen):
        check_names(dataset.manifest, names(keep))
        named = [*names(keep), *names(by), *filter(None, (factor, form))]
        named += asked.columns if (asked := asked_weighting(weights, rake, trim)) else []
        named += mentioned(where, [*dataset.manifest.attributes, "persona_id"])
        request = ReportRequest(
            dataset=PublicDataset(dataset, named, where),
            instrument=chosen,
            where=where,
            by=names(by),
            human=human,
            human_where=human_where,
            human_columns=human_columns,
            human_levels=human_levels,
            norms=norms,
            published=published,
            surveys=surveys,
            weighting={"weights": weights, "rake": rake, "trim": trim},
            factor=factor,
            levels=names(levels),
            unit=unit,
            algorithm=algorithm,
            boot=boot,
            reliability_boot=reliability_boot,
            estimator=estimator_named(estimator),
            form=form,
            tree=tree,
            syntax=syntax,
            seed=seed,
            requested=requested,
            sections=wanted,
            keep=names(keep),
        )
        request = request.with_questions_apart((*OF_SCALES, *OF_FACTORS)).beside_own_humans()
        request.check()
        rendered_sections = made_by_two(
            partial(_rendered, request=request),
            sorted(wanted, key=lambda key: _TURNS.get(key, 0)),
            alone=cores() == 1 or request.status.answers < _ANSWERS_FOR_TWO,
        )
        rendered_sections.sort(key=lambda one: (bool(one.absent), wanted.index(one.key)))
        top = opening(request, rendered_sections)
        files = save(path, *page(request, top, rendered_sections, path, paper_tables))
    sections = {one.key: one.section for one in rendered_sections if not one.absent}
    verdicts = [headline for s in sections.values() for headline, _ in s.verdict]
    return Report(
        path=path,
        files=files,
        findings=(*verdicts, *top.ordered(x for s in sections.values() for x in s.findings)),
        cautions=(*top.ordered(line for s in sections.values() for line in s.cautions),),
        results={key: s.results for key, s in sections.items() if s.results},
        absent={one.key: one.absent for one in rendered_sections if one.absent},
    )


def _keys(sections: Columns) -> list[str]:
    keys = [name.casefold() for name in names(sections)]
    if odd := [key for key in keys if key not in SECTIONS]:
        raise InputError(f"There is no section '{odd[0]}'.", did_you_mean(odd[0], SECTIONS))
    return keys


def _opened(source: Dataset | Survey | TableLike) -> Dataset | Survey | TableLike:
    """A path to a dataset as that dataset. Anything else is for `import_answers` to recognise."""
    if isinstance(source, str | Path):
        path = Path(source).expanduser()
        if is_url(source) or (path / MANIFEST).is_file() or path.suffix.lower() == ".zip":
            return Dataset(source)
    return source


def _origin(source: Dataset | Survey | TableLike) -> tuple[str, Path | None]:
    """A name for the source, and its folder if it is a dataset that will stay where it is."""
    if isinstance(source, Dataset):
        return source.manifest.name, None if source.location.scratch else source.path
    table = source.table if isinstance(source, Survey) else source
    if not isinstance(table, str | Path):
        return "answers", None
    path = Path(table).expanduser().resolve()
    return path.name if path.is_dir() else path.stem, None


@contextmanager
def _dataset(
    source: Dataset | Survey | TableLike, name: str, instrument: InstrumentLike, model: str | None
) -> Iterator[tuple[Dataset, InstrumentLike]]:
    """The source as a dataset, imported for the while if need be, and the instrument to choose."""
    if isinstance(source, Dataset):
        if model:
            raise InputError(
                "`model=` names who answered a table.",
                "To keep one of a dataset's models, use `where=\"model = 'NAME'\"`.",
            )
        yield source, instrument
        return
    with TemporaryDirectory(prefix="panelist-") as scratch:
        folder = Path(scratch) / (re.sub(r"^\.+", "", name) or "answers")
        yield import_answers(source, folder, instrument=instrument, model=model), None


def _rendered(key: str, request: ReportRequest) -> RenderedSection:
    # BLAS on one thread gives the same digits in either process.
    with styled(), serial_blas(), rare_collections():
        try:
            unasked = key in OF_SCALES and key not in request.requested and not request.form
            if unasked and request.status.answers and not request.has_scales:
                raise Unsupported(NO_SCALE)
            if key in OF_TOTALS and key not in request.requested and request.is_told_by_shares:
                raise Unsupported(NO_SCALE)
            section = module(key).build(request)
        except (Unsupported, EstimationError) as reason:
            return RenderedSection(key, SECTIONS[key].title, Section(intro=""), absent=str(reason))
        if key in OF_STRUCTURE and section.findings:
            section = _of_few_personas(section, request, OF_STRUCTURE[key])
        return rendered(key, SECTIONS[key].title, section)


def _of_few_personas(section: Section, request: ReportRequest, what: str) -> Section:
    """Repeats of a few personas show the structure of those prompts, and only if they are many."""
    personas = max(sample.design["persona_id"].n_unique() for sample in request.samples)
    if personas >= MIN_UNITS:
        return section
    few = quantity(personas, *(["persona"] if request.simulated else ["person", "people"]))
    if max(sample.design.height for sample in request.samples) < _FEWEST_REPEATS:
        return replace(section, findings=[f"{what} is not established with only {few}."])
    first, *others = section.findings
    few += " in each group" * (request.count("persona_id") > personas)
    return replace(section, findings=[f"{first} This holds only for {few}.", *others])
