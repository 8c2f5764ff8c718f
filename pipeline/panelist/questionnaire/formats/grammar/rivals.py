"""Whether a number or label offers another option than the answer, or is only prose.

After an explanation's first clause, a number is a rival unless something shows that it is not: a
noun after it, a word that makes it a count, a negation. So a second thought in an unknown language
costs a score, and leaves no wrong one.
"""

import re

from panelist.questionnaire.formats.grammar import surroundings as s
from panelist.questionnaire.formats.grammar import vocabulary as v
from panelist.questionnaire.formats.grammar.scale import Mention, Scale


def is_rival(
    text: str, mention: Mention, scale: Scale, code: int | None, given: int, explains: bool = False
) -> bool:
    """`code` is the answer, which ends at `given`: at 0 where it came before the text.

    `explains` says that its explanation begins there.
    """
    if mention.code is not None and mention.code == code:
        return False
    gap = text[given : mention.start] if 0 <= mention.start - given <= s.WINDOW else None
    if code is not None and gap is not None and _extends_answer(text, mention, scale, gap, given):
        return True
    before = s.before(text, mention)
    if mention.kind == "label":
        offered = _label_is_offered(text, mention, scale, code, gap, before)
    elif not _is_on(scale, mention):
        return False
    elif mention.kind == "word":
        offered = _word_is_offered(text, mention, gap, before)
    else:
        in_reason = explains and s.FIRST_CLAUSE.fullmatch(text, given, mention.start)
        offered = _number_is_offered(text, mention, scale, code, before, bool(in_reason))
    return offered and not _is_turned_down(text, mention.end, before)


def _is_turned_down(text: str, end: int, before: str) -> bool:
    """ "Not a 5", "5 is too high", "my wife would say 5", "it would be 5 if I had time"."""
    if s.NEGATION.search(before) or s.TOO_FAR.match(text, end) or s.ATTRIBUTED.search(before):
        return True
    return bool(s.WOULD.search(before) and s.ONLY_IF.match(text, end))


def _is_on(scale: Scale, mention: Mention) -> bool:
    values = mention.values
    return bool(values) and all(n in scale.labels or scale.low <= n <= scale.high for n in values)


def _extends_answer(text: str, mention: Mention, scale: Scale, gap: str, given: int) -> bool:
    """Whether an option shares the answer's field: "2 or 3", "2: 7", "3, sometimes 4 at work:"."""
    end = mention.end
    if given and gap and s.HEDGE.fullmatch(gap):
        return True
    if mention.kind != "numeral":
        return False
    if s.NO_WORDS.fullmatch(gap) and s.CLAUSE_END.match(text, end):
        return True
    if given and s.RANGE.fullmatch(gap):
        return True
    if not (given and s.SAME_FIELD.fullmatch(gap) and _is_on(scale, mention)):
        return False
    is_near = s.FEW_WORDS.fullmatch(gap) and not s.NOUN.match(text, end)
    return bool(is_near or s.FIELD_END.match(text, end))


def _number_is_offered(
    text: str, mention: Mention, scale: Scale, code: int | None, before: str, in_reason: bool
) -> bool:
    end = mention.end
    stands = s.CLAUSE_END.match(text, end) or s.NO_NOUN.match(text, end)
    around = text[max(0, end - s.WINDOW) : end + s.WINDOW]
    # Words can excuse a number only in a language that the grammar knows. In any other, a hedge
    # is told by its shape: a number that ends its clause, or that is next to the answer.
    if stands:
        is_excusable = in_reason and bool(s.ENGLISH.search(around))
    else:
        is_next = code is not None and mention.code in (code - 1, code + 1)
        is_excusable = bool(not is_next or s.NOUN.match(text, end) or s.KNOWN.search(around))
    if is_excusable:
        # "I can manage 2." and "2 Kinder" may be anything, so it takes a sign that it is an option.
        if stands:
            sign = s.LEADS_TO.search(before) or s.DECLARED.search(before)
        else:
            sign = s.TWO_WORDS_AT_MOST.match(text, end) and s.NEW_SENTENCE.search(before)
        is_led = sign or s.INSTEAD.search(before) or s.AS_OPTION.search(before)
        is_led = is_led or s.FITS.match(text, end)
        is_counting = not stands and s.NOUN.match(text, end)
        if (is_counting or not is_led) and not _is_labelled(text, end, scale):
            return False
    spans_scale = set(mention.values) == {scale.low, scale.high} and len(scale.labels) > 2
    in_list = mention.code == 1 and before.endswith("\n") and s.LIST_NUMBER.match(text, end)
    return not (spans_scale or in_list or s.AS_COUNT.search(before) or s.TALLY.search(before))


def _is_labelled(text: str, end: int, scale: Scale) -> bool:
    label = next(scale.mentions(text[end : end + s.WINDOW]), None)
    return bool(label and label.kind == "label" and label.start <= 2)


def _word_is_offered(text: str, mention: Mention, gap: str | None, before: str) -> bool:
    """Number words are so common in prose that they count only where they are put forward."""
    end = mention.end
    if mention.code == 1 and not before.endswith(("a ", "or ", "that ")):
        return False
    if not (s.CLAUSE_END.match(text, end) or s.NO_NOUN.match(text, end)):
        return False
    is_next = gap is not None and s.NO_WORDS.fullmatch(gap)
    return bool(is_next or s.INSTEAD.search(before) or s.DECLARED.search(before))


def _label_is_offered(
    text: str, mention: Mention, scale: Scale, code: int | None, gap: str | None, before: str
) -> bool:
    """A label counts where it makes a clause by itself, or a stance on the item."""
    end, said = mention.end, text[mention.start : mention.end]
    own = "" if code is None else scale.labels.get(code, "")
    if said.lower() == own or (code is not None and text.startswith("?", end)):
        return False
    is_phrase = " " in said or not re.match(v.LETTER, said)
    closed, reasoned = s.CLAUSE_END.match(text, end), s.REASON.match(text, end)
    # "Agree I love it" gives a label, and "Sometimes I forget" does not.
    if text.startswith(" I", end) and not (is_phrase or scale.is_graded(said)):
        reasoned = None
    if gap is not None and s.NO_WORDS.fullmatch(gap) and (closed or reasoned or is_phrase):
        return True
    if closed and (said[0].isupper() or s.CLAUSE_START.search(before) or s.FIELD.search(before)):
        return True
    opens = gap is not None and s.SPEAKER.fullmatch(gap)
    # "I am very satisfied with my home" gives a label, and disputes the scale's other side.
    states = s.STATE.search(before) or (opens and (is_phrase or not text.startswith(" with", end)))
    if states and s.ABOUT.match(text, end) and scale.are_opposed(code, mention.code):
        return True
    on_item = s.WITH_THE_ITEM.match(text, end) or (opens and s.THAT.match(text, end))
    # In a sentence, "I agree" is also true of someone who strongly agrees.
    if not (closed or reasoned or on_item) or f" {said.lower()} " in f" {own} ":
        return False
    is_near = gap is not None and s.FEW_WORDS.fullmatch(gap)
    if closed and (s.DECLARED.search(before) or s.RATHER.search(before)):
        return True
    if closed and is_phrase and (is_near or before.endswith(", ")):
        return True
    stance = s.STANCE.search(before)
    if not stance or not (stance["speaker"] or is_near):
        return False
    # "I totally agree" is no label, and disputes only an answer on the scale's other side.
    if stance["degree"] and code is not None and mention.code is not None:
        return scale.are_opposed(code, mention.code)
    return bool(stance[0] or on_item)
