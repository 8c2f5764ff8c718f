"""A survey with an item of each type, and six respondents' answers."""

import polars as pl

import panelist

SURVEY = panelist.Instrument(
    name="commute",
    total=False,
    options={1: "Never", 2: "Sometimes", 3: "Often"},
    items=[
        {"id": "c1", "text": "I am calm.", "subscale": "calm"},
        {"id": "c2", "text": "I am at ease.", "subscale": "calm"},
        {"id": "safe", "text": "Is it safe?", "no_answer": [9],
         "options": {1: "No", 2: "Partly", 3: "Yes", 9: "Not sure"}},
        {"id": "mode", "type": "choice", "text": "How do you go?", "no_answer": [9],
         "options": {2: "Bus", 1: "Car", 3: "<b>Bike</b>", 9: "Not sure"}},
        {"id": "km", "type": "number", "text": "How far by {{ answers.mode }}?",
         "if": "answers.mode in [1, 2]"},
        {"id": "why", "type": "multi", "text": "Why?", "options": {1: "Cost", 2: "Time"}},
        {"id": "order", "type": "ranking", "text": "Rank two.", "max": 2,
         "options": {1: "Cost", 2: "Time", 3: "Comfort"}},
        {"id": "split", "type": "allocation", "text": "Split 100.", "total": 100,
         "options": {1: "Roads", 2: "Rail"}},
        {"id": "more", "type": "text", "text": "Anything else?"},
    ],
)  # fmt: skip
ANSWERS = pl.DataFrame(
    {
        "arm": [*"aaabbb"],
        "w": [3, 1, 1, 1, 1, 1],
        "c1": [1, 2, 3, 1, 2, 3],
        "c2": [1, 2, 2, 1, 3, 3],
        "safe": [1, 2, 3, 3, 9, 9],
        "mode": [1, 1, 2, 3, 9, None],
        "km": [10, 20, 60, None, None, None],
        "why": ["1", "1,2", "2", "1,2", "1", "2"],
        "order_1": [1, 1, 1, 1, 2, None],
        "order_2": [2, 2, 2, None, 1, 1],
        "order_3": [None, None, None, 2, None, 2],
        "split_1": [100, 50, 50, 60, 40, 60],
        "split_2": [0, 50, 50, 40, 60, 40],
        "more": ["More buses", "more  buses", "</script><b>no", "Ask Ann next door", None, None],
    }
)
