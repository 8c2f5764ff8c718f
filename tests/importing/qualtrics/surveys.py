"""Small Qualtrics surveys, built as Qualtrics writes them."""

import json

import panelist
from panelist.questionnaire.routing.chance import Chance
from panelist.questionnaire.routing.checks import mistakes
from panelist.questionnaire.routing.interview import Interview
from panelist.questionnaire.routing.script import Script

AGREE = ["Strongly disagree", "Disagree", "Neither", "Agree", "Strongly agree"]


def listed(labels):
    """Labels by id, from a list (ids from 1) or a dict."""
    pairs = labels.items() if isinstance(labels, dict) else enumerate(labels, 1)
    return {str(n): label if isinstance(label, dict) else {"Display": label} for n, label in pairs}


def question(number, kind, selector, text="Which?", choices=None, answers=None, **keys):
    payload = {
        "QuestionID": f"QID{number}",
        "DataExportTag": f"Q{number}",
        "QuestionType": kind,
        "Selector": selector,
        "QuestionText": text,
    }
    for name, labels in (("Choice", choices), ("Answer", answers)):
        if labels:
            payload |= {f"{name}s": listed(labels), f"{name}Order": [*listed(labels)]}
    return payload | keys


def mc(number, choices=("Yes", "No"), text="Which?", **keys):
    return question(number, "MC", "SAVR", text, choices, **keys)


def multi(number, choices, text="Which?", **keys):
    return question(number, "MC", "MAVR", text, choices, **keys)


def entry(number, text="Why?", **keys):
    return question(number, "TE", "SL", text, **keys)


def display(number, text, **keys):
    return question(number, "DB", "TB", text, **keys)


def rules(**settings):
    return {"Validation": {"Settings": settings}}


def asked(address, operator="Selected", right=None, join=None, kind="Question"):
    test = {"LogicType": kind, "LeftOperand": address, "Operator": operator}
    return test | {"RightOperand": right} | ({"Conjuction": join} if join else {})


def chose(number, choice, operator="Selected", join=None):
    return asked(f"q://QID{number}/SelectableChoice/{choice}", operator, join=join)


def field_is(name, value, operator="EqualTo"):
    return asked(name, operator, value, kind="EmbeddedField")


def logic(*tests, **sets):
    """One logic set, and further ones as AndIf=[…] or ElseIf=[…]."""
    groups = {"If": tests} | sets
    return {"Type": "BooleanExpression"} | {
        str(n): {"Type": kind} | {str(i): test for i, test in enumerate(group)}
        for n, (kind, group) in enumerate(groups.items())
    }


def skip(payload, choice, to, condition="Selected"):
    address = f"q://{payload['QuestionID']}/SelectableChoice/{choice}"
    return payload | {
        "skip": [{"Locator": address, "Condition": condition, "SkipToDestination": to}]
    }


def block(name, *questions, **options):
    """`None` among the questions is a page break."""
    return {"Type": "Standard", "ID": f"BL_{name}", "questions": questions, "options": options}


def fields(**values):
    data = [
        {"Field": name, "Type": "Custom", "Value": value} if value else {"Field": name}
        for name, value in values.items()
    ]
    return {"Type": "EmbeddedData", "EmbeddedData": data}


def branch(condition, *flow):
    return {"Type": "Branch", "BranchLogic": condition, "Flow": list(flow)}


def randomiser(count, *flow):
    return {"Type": "BlockRandomizer", "SubSet": count, "EvenPresentation": True, "Flow": [*flow]}


END = {"Type": "EndSurvey"}


def survey(*flow):
    blocks, questions, ids = {}, {}, iter(range(1, 1000))

    def written(step):
        step = {"FlowID": f"FL_{next(ids)}"} | step
        if "questions" in step:
            elements = []
            for one in step.pop("questions"):
                if one is None:
                    elements.append({"Type": "Page Break"})
                    continue
                name = one["QuestionID"]
                questions[name] = {key: value for key, value in one.items() if key != "skip"}
                skips = {"SkipLogic": one["skip"]} if "skip" in one else {}
                elements.append({"Type": "Question", "QuestionID": name} | skips)
            keys = {"ID": step["ID"], "Description": step["ID"][3:], "Options": step.pop("options")}
            blocks[step["ID"]] = {"Type": "Standard", "BlockElements": elements} | keys
        return step | ({"Flow": [*map(written, step["Flow"])]} if "Flow" in step else {})

    root = written({"Type": "Root", "Flow": flow})
    elements = [
        {"Element": "BL", "Payload": [*blocks.values()]},
        {"Element": "FL", "Payload": root},
    ]
    elements += [
        {"Element": "SQ", "PrimaryAttribute": name, "Payload": one}
        for name, one in questions.items()
    ]
    return {"SurveyEntry": {"SurveyName": "Commuting"}, "SurveyElements": elements}


def convert(folder, data):
    """The conversion and its instrument."""
    folder.mkdir(exist_ok=True)
    (folder / "survey.qsf").write_text(json.dumps(data))
    conversion = panelist.convert_qsf(folder / "survey.qsf", folder)
    return conversion, panelist.Instrument.load(folder / "survey.yaml")


def walk(instrument, given=None, seed=0, **variables):
    """What one respondent is shown, as {id: ShownItem}. It answers `given`, or else 1."""
    script, shown = Script(instrument, "survey"), {}
    assert not list(mistakes(script, ["persona"]))
    page = Interview(script, Chance(str(seed), rank=seed), {"persona": variables}, trace=set())
    while page.shown:
        ids = [instrument.ids[one.index] for one in page.shown]
        shown |= dict(zip(ids, page.shown, strict=True))
        page = page.after([(given or {}).get(name, 1) for name in ids], ["typed"] * len(ids))
    return shown
