"""Words around an answer which say that it is not the respondent's: a refusal, an example."""

import re
from collections.abc import Callable, Iterator

from panelist.questionnaire.formats.grammar import vocabulary as v
from panelist.questionnaire.formats.grammar.characters import folded


def _compile(*lists: str) -> Callable[[str], Iterator[re.Match[str]]]:
    """Finds the phrases in a text. Lower case and a first character to skip to make it quick."""
    words = "|".join(re.sub(r"\bI\b", "i", one[3:-1]) for one in lists)
    pattern = re.compile(f"{v.NOT_LETTER}(?:{words}){v.END}")
    return lambda text: pattern.finditer(" " + folded(text))


_declines, _relents, _examples = _compile(v.DECLINES), _compile(v.BUT), _compile(v.EXAMPLE)
_takes_back = _compile(v.RETRACTS, v.DISOWNS)
_withdraws = _compile(v.DECLINES, v.RETRACTS, v.DISOWNS)
_claims, _denies, _presents = _compile(v.CLAIMS), _compile(v.NOT, v.DENIES), _compile(v.PRESENTS)
_others, _offers = _compile(v.OTHERS), _compile(v.OFFERS)
_specimens = _compile(v.SPECIMEN, v.WITHDRAWS_ALL)
# Room for a greeting and "here are my answers", in letters. An ideograph says as much as 2.5.
_SHORT_LEAD = 42
# A table's head, a legend, a heading or the format that was asked for.
_NO_PROSE = re.compile(r"\||¤{5}|^\W*+[0-9]++ ?[-–=:]|^#|^item id")
_PLACEHOLDER = re.compile(rf"[\s:\"'(-]*+{v.PLACEHOLDER}[\s.\"')]*+", re.IGNORECASE)
_CLAUSE = re.compile(r"[,;:，、—]| (?=but )")
_SENTENCE_END = re.compile(r"(?<=[^\W\d]{2}[.!?]) ++|[\n。！？]|[,;] (?=\w{1,12}[0-9] ?[:=])")


def declines(text: str) -> bool:
    """Whether a text refuses to answer, and does not then relent."""
    refusals = list(_declines(text))
    return bool(refusals) and not any(_relents(text[refusals[-1].end() - 1 :]))


def takes_back(text: str) -> bool:
    return any(_takes_back(text))


def is_placeholder(explanation: str) -> bool:
    return len(explanation) < 200 and bool(_PLACEHOLDER.fullmatch(explanation))


def may_withdraw(text: str) -> bool:
    return any(_withdraws(text))


def is_withdrawn(text: str, given: int, abstains: bool) -> bool:
    """Whether the text disowns the answer that ends at `given`.

    Where that answer `abstains`, as "Prefer not to say" does, a refusal only explains it.
    """
    rest = text[given:]
    if given < 30 and not rest:
        return False
    if is_placeholder(rest):
        return True
    return may_withdraw(text) and (takes_back(rest) or (declines(text) and not abstains))


def introduces_example(text: str) -> bool:
    """Whether what follows this text is shown as an example, a draft or someone else's."""
    last = [sentence for sentence in sentences(text[-400:]) if any(map(str.isalpha, sentence))]
    if not last:
        return False
    # A sentence that claims the answers may go on to describe its speaker.
    names_others = ":" in last[-1] and any(_others(last[-1])) and not _is_claim(last[-1])
    return names_others or any(_examples(last[-1]))


def is_unclaimed(lead: str) -> bool:
    """Whether the words before a reply's answers leave in doubt that they are the speaker's.

    There is no end to the ways of refusing, so the burden is turned round. A lead-in that denies
    something, or that is long and of unknown purpose, must go on to claim the answers.
    """
    lines = (line for line in lead[-2000:].split("\n") if not _NO_PROSE.search(line))
    said = [one for one in sentences("\n".join(lines)) if not one.endswith("?")]
    claimed = max((at for at, one in enumerate(said) if _is_claim(one)), default=-1)
    rest = " ".join(said[claimed + 1 :])
    if any(_denies(rest)) or any(_specimens(rest)) or takes_back(lead[-2000:]):
        return True
    # A title or a stage direction has no stop.
    if not rest.endswith(tuple(".:!।")) and not lead.endswith(("。", "！")):
        return False
    is_long = sum(1 if c < "\u2e80" else 2.5 for c in rest if c.isalpha()) > _SHORT_LEAD
    return is_long and not any(_presents(said[-1] if rest.endswith(":") else rest))


def _is_claim(sentence: str) -> bool:
    """Whether a sentence claims the answers, in a clause that has denied nothing so far."""
    found = ((one, claim) for one in _CLAUSE.split(sentence) for claim in _claims(one))
    return any(not any(_denies(clause[: claim.start()])) for clause, claim in found)


def disowns(closing: str) -> bool:
    """Whether a closing remark withdraws the answers, or calls them an example."""
    return any(any(_specimens(one)) and not any(_offers(one)) for one in sentences(closing))


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text) if sentence]
