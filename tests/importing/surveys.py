"""Small instruments and tables that several test modules share."""

from panelist.questionnaire.instrument import Instrument

CALM = Instrument(
    name="calm",
    options={1: "Never", 2: "Sometimes", 3: "Often"},
    items=[
        {"id": "Q1", "text": "I felt calm."},
        {"id": "Q2", "text": "I felt tense.", "reverse": True},
        {"id": "Q3", "text": "I couldn't sleep.", "reverse": True},
    ],
)


def scale(name, ids, options, texts=None):
    texts = texts or [""] * len(ids)
    items = [{"id": i, "text": t} for i, t in zip(ids, texts, strict=True)]
    return Instrument(name=name, options=options, items=items)


def saved(folder, text, name="answers.csv", encoding="utf-8"):
    path = folder / name
    path.write_bytes(text.encode(encoding))
    return path
