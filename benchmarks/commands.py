"""Every command and its Python call, at three sizes: `python benchmarks/commands.py [NAME…]`.

The study gives the IPIP-50 in three ways to each persona in two cells. A loopback server, which
is not a model, sends simulated answers with five factors, sentences, and 1% of the items left out.
A command's time includes start-up. A call's is taken in a new process, after imports.
`--beside CHECKOUT` times another version too, on its own datasets of the same replies.
"""

import argparse
import json
import shlex
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl
from loopback import WORDS, running
from run import measure

import panelist
from panelist.files.yaml_file import dump_yaml

# Personas; each gives 300 answers.
SIZES = {"small": 100, "usual": 2_500, "tenfold": 25_000}
IPIP = panelist.Instrument.load("ipip50")
STANDARD = "variant = 'standard'"
ONE_SCALE = f"{STANDARD} AND subscale = 'extraversion'"
ONE_CELL = f"{STANDARD} AND valence = 'positive'"
QUERY = "SELECT valence, item, avg(score) FROM answers GROUP BY ALL"
NEWER_SECTIONS = "effects,generalizability,correlations"
GENERATE = "--technique zero-shot --repeats {repeats} --model m --base-url {writer}"


def analysis(kind, flags="", arguments="", where=STANDARD):
    return (
        f'analyze {kind} data --where "{where}" {flags}',
        f'{kind}("data", where="{where}", {arguments})',
    )


# Name: the command, and the call. What either writes to `out` is removed afterwards.
JOBS = {
    "init": ("init out", 'init("out")'),
    "init --from": ("init out --from survey.qsf", 'init("out", "survey.qsf")'),
    "plan": ("plan study.yaml", 'plan("study.yaml")'),
    "run": (
        "run study.yaml --out out --concurrency 256",
        'run("study.yaml", "out", concurrency=256)',
    ),
    "status": ("status data", 'status("data")'),
    "sql": (f'sql data "{QUERY}"', f'open("data").sql("{QUERY}")'),
    "import": (
        "import people.csv --out out --instrument ipip50",
        'import_answers("people.csv", "out", instrument="ipip50")',
    ),
    "merge": ("merge data humans --out out", 'merge(["data", "humans"], "out")'),
    "release": ("release data --out out", 'release("data", "out")'),
    "verify": ("verify published", 'verify("published")'),
    "describe": analysis("describe"),
    "compare": analysis("compare", "--factor valence", 'factor="valence"'),
    "language": analysis("language", "--norms norms.csv", 'norms="norms.csv"'),
    **{kind: analysis(kind) for kind in ("ega", "reliability", "dimensions", "cfa", "grm")},
    "grm --bayes": analysis(
        "grm", "--bayes --chains 2 --draws 100", "bayes=True, chains=2, draws=100", ONE_SCALE
    ),
    "cfa --bifactor": analysis("cfa", "--bifactor", "bifactor=True"),
    "cfa --partial": analysis(
        "cfa", "--invariance valence --partial", 'invariance="valence", partial=True'
    ),
    **{kind: analysis(kind) for kind in ("correlations", "generalizability", "topline")},
    "effects": analysis("effects", "--factor valence", 'factor="valence"'),
    "power": analysis("power", "--factor valence", 'factor="valence"'),
    "calibrate": analysis(
        "calibrate",
        "--published published.csv",
        'published="published.csv"',
        ONE_CELL,
    ),
    "twins": analysis("twins", "--human surveyed.csv", 'human="surveyed.csv"', ONE_CELL),
    "irtree": analysis("irtree"),
    "forms": ("analyze forms data", 'forms("data")'),
    "fidelity": analysis("fidelity", "--human humans", 'human="humans"'),
    "rectify": analysis("rectify", "--human surveyed.csv", 'human="surveyed.csv"'),
    "audit": ("audit data", 'audit("data")'),
    "report": ("report data --out out", 'report("data", out="out")'),
    "report as 0.1.0": (
        f"report data --out out --without {NEWER_SECTIONS}",
        f'report("data", out="out", exclude={NEWER_SECTIONS.split(",")})',
    ),
    "code": (
        "code open --item why --codebook codes.yaml --out out --concurrency 256 "
        "--model a --model b --base-url {coder}",
        'code_answers("open", item="why", codebook="codes.yaml", out="out", concurrency=256, '
        'models=[dict(name=name, base_url="{coder}") for name in "ab"])',
    ),
    "items generate": (
        f"items generate calm --out out {GENERATE}",
        'generate_items("calm", dict(name="m", base_url="{writer}"), out="out", '
        'techniques="zero-shot", repeats={repeats})',
    ),
    "items adapt": (
        "items adapt long.yaml --out out --model m --base-url {writer}",
        'adapt_items("long.yaml", dict(name="m", base_url="{writer}"), out="out")',
    ),
    "items check": ("items check long.yaml", 'check_items("long.yaml")'),
    "items train": ("items train scales.csv", 'train_predictor("scales.csv")'),
    "items code": ("items code pool --out out", 'code_items("pool", out="out")'),
    "items export": ("items export pool out.jsonl", 'export_items("pool", "out.jsonl")'),
}
CALL = """import panelist, pathlib, time
panelist.{name}
began = time.perf_counter()
panelist.{call}
pathlib.Path("seconds").write_text(str(time.perf_counter() - began))
"""


def scores(rng, size):
    factor = [list(IPIP.subscales).index(item.subscale) for item in IPIP.items]
    sign = np.array([IPIP.keying(item)[1] for item in IPIP.items])
    traits = rng.normal(size=(size, 5)) + 0.3 * rng.normal(size=(size, 1))
    latent = sign * traits[:, factor] + rng.normal(size=(size, 50))
    return 1 + np.digitize(latent, [-1.6, -0.5, 0.5, 1.6])


def sentences(rng, size):
    return [" ".join(words).capitalize() for words in rng.choice(WORDS.split(), (size, 12))]


def save_replies(name, texts):
    pl.DataFrame({"content": texts, "rejected": False}).write_parquet(name)


def save_survey(texts):
    """A Qualtrics survey with a question for each text, in blocks of ten."""
    choices = {code: {"Display": label} for code, label in IPIP.options.items()}
    shared = {
        "QuestionType": "MC",
        "Selector": "SAVR",
        "Choices": choices,
        "ChoiceOrder": [*choices],
    }
    elements, blocks = [], {}
    for j, text in enumerate(texts):
        question = {"QuestionID": f"QID{j}", "DataExportTag": f"Q{j}", "QuestionText": text}
        elements.append({"Element": "SQ", "Payload": question | shared})
        blocks.setdefault(f"BL_{j // 10}", []).append({"Type": "Question", "QuestionID": f"QID{j}"})
    flow = [{"Type": "Standard", "ID": name, "FlowID": f"FL_{name}"} for name in blocks]
    listed = [{"Type": "Standard", "ID": name, "BlockElements": of} for name, of in blocks.items()]
    elements += [
        {"Element": "BL", "Payload": listed},
        {"Element": "FL", "Payload": {"Type": "Root", "Flow": flow}},
    ]
    survey = {"SurveyEntry": {"SurveyName": "Timed"}, "SurveyElements": elements}
    Path("survey.qsf").write_text(json.dumps(survey))


def save_open_answers(texts):
    codes = {word: f"The answer is about {word}." for word in ("work", "exams", "rest", "research")}
    Path("codes.yaml").write_text(dump_yaml({"codes": codes}))
    save_replies("codes.parquet", [json.dumps({"code": code}) for code in codes])
    instrument = {"name": "why", "items": [{"id": "why", "type": "text", "text": "Why?"}]}
    table = pl.DataFrame({"why": texts}).with_row_index("id", 1)
    panelist.import_answers(table, "open", instrument=panelist.Instrument(**instrument))


def simulate(personas):
    rng, size = np.random.default_rng(0), 6 * personas
    said = pl.Series(sentences(rng, 50_000))
    lines = pl.DataFrame(
        {
            "reply": np.arange(size).repeat(50),
            "item": np.tile(IPIP.ids, size),
            "score": scores(rng, size).ravel(),
            "why": said.sample(50 * size, with_replacement=True, seed=0),
        }
    ).filter(rng.random(50 * size) > 0.01)
    line = pl.format("{}: {}: {}.", "item", "score", "why").str.join("\n")
    save_replies("replies.parquet", lines.group_by("reply", maintain_order=True).agg(line)["item"])
    options = [{"code": code, "label": label} for code, label in IPIP.options.items()]
    item = {"introduction": "", "options": options, "other_options": [], "reverse": False}
    save_replies("items.parquet", [json.dumps(item | {"question": q + "?"}) for q in said[:5_000]])
    texts = enumerate(said[: personas // 5])
    items = [{"id": f"Q{j}", "text": text, "subscale": f"S{j // 10}"} for j, text in texts]
    long = {"name": "long", "options": IPIP.options, "items": items}
    Path("long.yaml").write_text(dump_yaml(long))
    save_survey(said[: personas // 5])
    save_open_answers(said[:personas])
    scale = np.arange(max(40, personas // 5)).repeat(8)
    alpha = rng.uniform(0.6, 0.9, len(scale))[scale]
    table = {"scale_id": scale, "item_text": said[: len(scale)], "alpha": alpha}
    pl.DataFrame(table).write_csv("scales.csv")
    people = pl.DataFrame(scores(rng, size), list(IPIP.ids)).with_row_index("id", 1)
    people.write_csv("people.csv")
    people.head(personas // 2).write_csv("surveyed.csv")
    known = people.select(IPIP.ids[:40]).unpivot(variable_name="item", value_name="code")
    known.group_by("item", "code").len("count").sort("item", "code").write_csv("published.csv")
    ages = rng.integers(18, 80, personas)
    people.head(personas).select("id", age=ages).write_csv("personas.csv")
    words = sorted(set(WORDS.lower().split()))
    pl.DataFrame({"word": words, "valence": rng.uniform(1, 9, len(words))}).write_csv("norms.csv")


def prepare(url, fill, names, python):
    study = {
        "name": "timed",
        "instruments": ["ipip50"],
        "personas": "personas.csv",
        "factors": {"valence": ["positive", "negative"]},
        "prompt": "You are {{ persona.id }}, aged {{ persona.age }}, and feel {{ valence }}.",
        "variants": {
            "standard": {},
            "alternate": {
                "wording": {"ipip50": {"extends": "ipip50", "instructions": "Be frank."}}
            },
            "reordered": {"option_order": "reversed"},
        },
        "reasks": 0,
        "models": [{"name": "loopback", "base_url": url, "price": {"input": 1, "output": 1}}],
    }
    Path("study.yaml").write_text(dump_yaml(study))
    inputs = {"data": "run", "humans": "import", "published": "release", "pool": "items generate"}
    needed = {word for name in names for word in JOBS[name][0].split()}
    needed |= {"data"} if "published" in needed else set()
    for folder, job in inputs.items():
        if folder in needed and not Path(folder).exists():
            measure([*python, "-m", "panelist", *shlex.split(JOBS[job][0].format(**fill))])
            Path("out").rename(folder)


def timed(command):
    cost = measure(command)
    for path in Path().glob("out*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    return cost


def columns(name, fill, python):
    command, call = (text.format(**fill) for text in JOBS[name])
    cost = timed([*python, "-m", "panelist", *shlex.split(command)])
    timed([*python, "-c", CALL.format(name=call.split("(")[0], call=call)])
    in_python = float(Path("seconds").read_text())
    return f"{cost.seconds:>10.2f}{cost.cpu:>8.1f}{cost.megabytes:>9.0f}{in_python:>10.2f}"


def table(size, folder, names, beside):
    versions = {folder / "ours": [sys.executable]}
    if beside:
        versions[folder / "beside"] = ["env", f"PYTHONPATH={beside / 'pipeline'}", sys.executable]
    for place in versions:
        if not place.exists():
            place.mkdir(parents=True)
            # Apart, since a command's peak memory reads no lower than its parent's.
            with chdir(place), ProcessPoolExecutor(1, get_context("spawn")) as apart:
                apart.submit(simulate, SIZES[size]).result()
    heads = f"{'command s':>10}{'CPU s':>8}{'peak MB':>9}{'Python s':>10}"
    print(f"{300 * SIZES[size]:<16,}" + heads * len(versions))
    with (
        running("--replies", folder / "ours/replies.parquet") as url,
        running("--replies", folder / "ours/items.parquet") as writer,
        running("--replies", folder / "ours/codes.parquet") as coder,
    ):
        fill = {"writer": writer, "coder": coder, "repeats": SIZES[size] // 5}
        for place, python in versions.items():
            with chdir(place):
                prepare(url, fill, names, python)
        for name in names:
            row = f"{name:<16}"
            for place, python in versions.items():
                with chdir(place):
                    job = name.removesuffix(" as 0.1.0") if place.name == "beside" else name
                    row += columns(job, fill, python)
            print(row, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[job for job in JOBS if " as " not in job])
    parser.add_argument("--sizes", default=",".join(SIZES))
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the inputs for another run")
    options = parser.parse_args()
    beside = options.beside and options.beside.resolve()
    for size in options.sizes.split(","):
        with tempfile.TemporaryDirectory() as scratch:
            table(size, Path(options.keep or scratch, size).resolve(), options.names, beside)


if __name__ == "__main__":
    main()
