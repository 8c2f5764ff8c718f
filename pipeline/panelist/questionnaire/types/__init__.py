"""The types of item. To add one, give it an entry in `TYPES` and a reader in `formats/values/`."""

from panelist.questionnaire.types.base import ItemType
from panelist.questionnaire.types.conjoint import Conjoint
from panelist.questionnaire.types.lists import Allocation, Multi, Ranking
from panelist.questionnaire.types.single import (
    DisplayedText,
    Number,
    OpenText,
    Rating,
    SingleChoice,
)

RATING, CHOICE, MULTI, NUMBER = Rating(), SingleChoice(), Multi(), Number()
RANKING, ALLOCATION, TEXT, DISPLAY = Ranking(), Allocation(), OpenText(), DisplayedText()
CONJOINT = Conjoint()

TYPES: dict[str, ItemType] = {
    kind.name: kind
    for kind in (RATING, CHOICE, MULTI, NUMBER, RANKING, ALLOCATION, TEXT, DISPLAY, CONJOINT)
}
