"""A real model behind a real llama-server. It is tiny, so it is told nearly what to write."""

import json

import panelist
from panelist import Instrument
from tests.itemlab.encoder import ENCODER
from tests.itemlab.writer import item


def model(llama):
    return {"name": "smol", "base_url": llama, "params": {"temperature": 0}, "max_tokens": 250}


def test_generate(llama, out):
    hint = f"Reply with exactly this: {item('Do you like your job?', ['No', 'Yes'])}"
    found = panelist.generate_items(
        "job", model(llama), techniques="zero-shot", guidance=hint, out=out, embedder=ENCODER
    )
    (reply,) = map(json.loads, panelist.open(out).calls["reply"])
    (written,) = Instrument.load(found.file).items
    assert written.text.endswith(reply["question"].strip())
    assert found.instrument.options == {each["code"]: each["label"] for each in reply["options"]}


def test_adapt(llama, out):
    items = [
        {"id": "Q7", "text": "Feeling afraid as if something awful might happen", "reverse": True}
    ]
    source = Instrument(name="fear", options={0: "", 1: ""}, items=items)
    hint = 'Say "scared" in place of "afraid".'
    found = panelist.adapt_items(source, model(llama), guidance=hint, out=out, embedder=ENCODER)
    (reply,) = map(json.loads, panelist.open(out).calls["reply"])
    (written,) = Instrument.load(found.file).items
    assert (written.id, written.text, written.reverse) == ("Q7", reply["Q7"].strip(), True)
