"""Scripted replies for the item lab. They are a stand-in's, and no model's."""

import json
import re

AGREE = ["Disagree", "Neither", "Agree"]


def model_of(provider, **changes):
    return {"name": "stand-in", "base_url": provider.url} | changes


def item(question="How content are you at work?", labels=AGREE, first=1, **changes):
    options = [{"code": code, "label": label} for code, label in enumerate(labels, first)]
    fields = {"introduction": "", "question": question, "options": options}
    return json.dumps(fields | {"other_options": [], "reverse": False} | changes)


def texts(asked):
    """The texts that an adapt prompt ends with, by key."""
    return dict(re.findall(r"^(\S+): (.+)$", asked.prompt.rpartition("\n\n")[2], re.MULTILINE))


def reword(asked):
    return json.dumps({key: f"Lately: {text}" for key, text in texts(asked).items()})


def judge(asked, **changes):
    """The first code that the prompt offers for each characteristic."""
    offered = re.findall(r'^"(\w+)": .* One of: ([^,]+),', asked.prompt, re.MULTILINE)
    return json.dumps({name: json.loads(first) for name, first in offered} | changes)
