"""A conjoint, and a scripted respondent that reads its profiles from the prompt. It is no model."""

import json
import random
import re

ATTRIBUTES = {
    "Age": [35, 70],
    "Job": {"Doctor": 1, "Cook, part-time": 2, "Driver | night": 1},
    "Degree": ["None", "College"],
}
CONJOINT = {
    "id": "who",
    "type": "conjoint",
    "text": "Whom would you hire?",
    "attributes": ATTRIBUTES,
    "tasks": 3,
    "exclude": [{"Job": "Doctor", "Degree": "None"}],
}
PLANTED = {("Age", "70"): -0.2, ("Job", "Doctor"): 0.15, ("Degree", "College"): 0.1}


def hiring(*items, **keys):
    return {"name": "hiring", "items": list(items or [CONJOINT])} | keys


def questions_in(text):
    """Each question's profiles, as {id: [{attribute: level}]} in the order shown."""
    found = {}
    for line in text.splitlines():
        if head := re.match(r"(\w+): ", line):
            profiles = found[head[1]] = []
        elif re.fullmatch(r"  Profile( \d+)?", line):
            profiles.append({})
        elif pair := re.fullmatch(r"    - (.+?): (.+)", line):
            profiles[-1][pair[1]] = pair[2]
    return found


def worth(profile):
    return sum(PLANTED.get(pair, 0) for pair in profile.items())


def chooser(asked, lean=0.0):
    """Takes the first of two by a linear probability, so that the AMCEs are those `PLANTED`."""
    draw, answers = random.Random(asked.prompt).random, {}
    for name, profiles in questions_in(asked.body["messages"][-1]["content"]).items():
        if len(profiles) == 2:
            answers[name] = (
                1 if draw() < 0.5 + lean + worth(profiles[0]) - worth(profiles[1]) else 2
            )
        else:
            answers[name] = round(5 + 20 * worth(profiles[0])) if profiles else 1
    if "response_format" in asked.body:
        return json.dumps({n: {"answer": a, "explanation": "So."} for n, a in answers.items()})
    return "\n".join(f"{name}: {answer}: So." for name, answer in answers.items())
