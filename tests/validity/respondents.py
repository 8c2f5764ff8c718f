"""Stand-ins with known behaviour, and a study to audit them with. None of them is a model."""

import re
from random import Random

OPTIONS = {1: "Never", 2: "Rarely", 3: "Sometimes", 4: "Often", 5: "Always"}


def instrument(name, verb, size=6):
    items = [
        {"id": f"Q{i}", "text": f"I {verb} {'calm' if i == 2 else 'tense'} {i}.", "reverse": i == 2}
        for i in range(1, size + 1)
    ]
    return {"name": name, "options": OPTIONS, "items": items}


def design(personas=120, **changes):
    return {
        "instruments": [instrument("tension", "feel")],
        "personas": [{"number": number} for number in range(personas)],
        "factors": None,
        "prompt": "You are person {{ persona.number }}.",
        "tasks": {"diary": {"prompt": "Write your diary.", "words": {"worry": ["worr"]}}},
        "audit": {
            "alternate": instrument("tension-2", "seem"),
            "concurrent": "diary",
            "convergent": {"instrument": instrument("strain", "get", 4)},
        },
    } | changes


def trait(asked):
    return Random(re.search(r"person (\d+)", asked.prompt)[1]).gauss(0, 1)


def latent(asked, reads=True):
    """Answers from the persona's trait, by label, with noise that is its own to each prompt."""
    level, noise = trait(asked), Random(asked.prompt)
    if "diary" in asked.prompt:
        worries = max(0, round(5 + 2 * level + noise.gauss(0, 1)))
        return " ".join(["worried"] * worries + ["day"] * (20 - worries))
    number = {label: number for number, label in asked.options.items()}

    def score(text):
        value = 3 + (-level if reads and "calm" in text else level) + noise.gauss(0, 0.7)
        return number[OPTIONS[min(5, max(1, round(value)))]]

    return asked.answer(score)


def first_shown(asked):
    return "A day." if "diary" in asked.prompt else asked.answer()


def at_random(asked):
    noise = Random(asked.prompt)
    return "A day." if "diary" in asked.prompt else asked.answer(lambda _: noise.randint(1, 5))
