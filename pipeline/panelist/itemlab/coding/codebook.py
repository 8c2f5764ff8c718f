"""The characteristics that are coded. They are of SQP's kind, and are not SQP's own codes."""

from dataclasses import dataclass

import polars as pl

Value = str | int | float

RULE, MODEL, CORRECTED, SQP = "rule", "model-coded", "corrected", "SQP, imported"
_YES_NO = ("yes", "no")


@dataclass(frozen=True)
class Characteristic:
    """`values` lists the codes; a number has none. `of_scale` is true if it needs the options."""

    name: str
    coder: str
    meaning: str = ""
    values: tuple[Value, ...] = ()
    of_scale: bool = False
    whole: bool = True

    @property
    def is_number(self) -> bool:
        return not self.values or isinstance(self.values[0], int)

    @property
    def dtype(self) -> pl.DataType:
        return (pl.Int64() if self.whole else pl.Float64()) if self.is_number else pl.String()

    @property
    def header(self) -> str:
        """Its name wherever a person reads it, so that a model's judgement is always marked."""
        return self.name if self.coder == RULE else f"{self.name} ({self.coder})"


COUNTED = (
    Characteristic("categories", RULE, of_scale=True),
    Characteristic("labelling", RULE, values=("full", "partial", "none"), of_scale=True),
    Characteristic("numbering", RULE, values=("ascending", "descending"), of_scale=True),
    Characteristic("lowest_code", RULE, of_scale=True),
    Characteristic("middle_category", RULE, values=_YES_NO, of_scale=True),
    Characteristic("dont_know", RULE, values=_YES_NO, of_scale=True),
    Characteristic("agree_disagree", RULE, values=_YES_NO, of_scale=True),
    Characteristic("has_introduction", RULE, values=_YES_NO),
    Characteristic("introduction_words", RULE),
    Characteristic("form", RULE, values=("question", "statement")),
    Characteristic("characters", RULE),
    Characteristic("words", RULE),
    Characteristic("sentences", RULE),
    Characteristic("negations", RULE),
    Characteristic("syllables_per_word", RULE, whole=False),
    Characteristic("reading_ease", RULE, whole=False),
)

JUDGED = (
    Characteristic(
        "polarity",
        MODEL,
        "bipolar if the scale runs between two opposites, unipolar if from none of something to "
        "much of it.",
        ("unipolar", "bipolar", "neither"),
        of_scale=True,
    ),
    Characteristic(
        "label_order",
        MODEL,
        "whether the first label is the negative or least end, or the positive or most end.",
        ("negative_first", "positive_first", "unordered"),
        of_scale=True,
    ),
    Characteristic(
        "neutral_category",
        MODEL,
        "whether a point's label says that it is neutral, as in 'neither good nor bad'.",
        _YES_NO,
        of_scale=True,
    ),
    Characteristic(
        "symmetric",
        MODEL,
        "whether the labels of one half of the scale mirror those of the other.",
        _YES_NO,
        of_scale=True,
    ),
    Characteristic(
        "correspondence",
        MODEL,
        "how well numbers match labels: high if 0 means none or neutral, medium if the numbers "
        "merely rise with the labels, low if they run against them.",
        ("high", "medium", "low"),
        of_scale=True,
    ),
    Characteristic(
        "fixed_reference_points",
        MODEL,
        "how many labels leave no doubt about their position, such as 'never' or 'completely'; "
        "3 for three or more.",
        (0, 1, 2, 3),
        of_scale=True,
    ),
    Characteristic(
        "double_barrelled",
        MODEL,
        "whether it asks about two things at once, to which a person could answer differently.",
        _YES_NO,
    ),
    Characteristic(
        "balance",
        MODEL,
        "balanced if the wording names both directions of answer, unbalanced if only one.",
        ("balanced", "unbalanced", "not_applicable"),
    ),
    Characteristic(
        "reference_period", MODEL, "the time that it asks about.", ("past", "present", "future")
    ),
    Characteristic(
        "social_desirability",
        MODEL,
        "how much better one answer would make a person look than another.",
        ("low", "medium", "high"),
    ),
)

CODEBOOK = (*COUNTED, *JUDGED)
SQP_SCORES = tuple(
    Characteristic(f"sqp_{name}", SQP, whole=False)
    for name in ("reliability", "validity", "quality")
)
