"""Options that are no point of their scale, such as "Don't know", by their label or their code."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from panelist.files.text import without_html

_ENGLISH = (
    r"(i |i['’]d |i would )?((do ?n[o'’`´]?t|do not) (know|remember|recall|(wish|want) to "
    r"(say|answer))|dk\b|no (opinion|answer|response|idea|comment|basis)|not (applicable|answered"
    r"|asked|stated)|does ?n[o'’]?t apply\W*$|n/a\b|(prefer|rather|choose) not|refus(e|ed|al)\W*$"
    r"|(refuse|decline)d? to|can(no| no|[’'])?t (say|choose|tell|judge|answer|remember|decide)"
    r"|unable to (say|answer|judge|rate|assess)|(not sure|unsure)\s*(/|or\b)"
    r"|(na|declined|skipped|missing|unknown|inapplicable|iap|hard to say)\W*$)"
)
_OTHER_LANGUAGES = (
    r"(ich )?wei(ß|ss) (ich |es )?nicht|keine (angabe|antwort|meinung|ahnung)|k\. ?a\.|verweigert",
    r"nicht (beantwortet|beurteilbar)|(kann|möchte|will) (ich )?nicht (sagen|beurteil|(be)?antw)",
    r"(je )?ne sai[st] pas|nsp\b|sans (opinion|avis|réponse|objet)|refus\b|ne se prononce pas",
    r"(je )?(préfère|souhaite) ne pas|non concerné|pas de réponse",
    r"no (lo )?s[eé]\W*($|/)|no (sabe|contesta|responde|aplica\W*$)|ns ?/ ?n[cr]|prefiero no",
    r"n[aã]o (sei|sabe|respond|se aplica\W*$)|prefiro n[aã]o|sem opini|sin (opini|respuesta)",
    r"non (lo )?s[oa]\b|non rispond|preferisco non|nessuna (risposta|opinione)",
    r"(ik )?weet (ik |het )?niet|geen (mening|antwoord)|n\.?v\.?t\b|wil (ik )?niet zeggen",
    r"ve[td] (ej|inte|ikke)|en (osaa sanoa|tiedä)|nie wiem|trudno powiedzieć|odmowa|nev[ií]m",
    r"nem tudom|nu [șş]tiu|ne znam|bilmiyorum|fikrim yok|tidak tahu|không biết|δεν (ξέρω|γνωρίζω)",
    r"не знаю|затрудняюсь|отказ|нет ответа|важко сказати|لا [أا]ع(رف|لم)|לא יודע|पता नहीं",
    r"不知道|不清楚|不适用|拒绝回答|拒答",
    r"(わ|分)か(らない|りません)|無回答|答えたくない|(잘 )?모르겠|모름|무응답",
)
_NO_ANSWER = re.compile(rf"[\W\d]*({'|'.join([_ENGLISH, *_OTHER_LANGUAGES])})", re.IGNORECASE)
_UNSURE = re.compile(r"[\W\d]*(i am |i[’']m )?(not sure|unsure|undecided)\W*$", re.IGNORECASE)
# In "very sure … unsure" or "applicable … not applicable", the word is the scale's own.
_SCALE_WORDS = ("sure", "decided", "appl", "aplica", "清楚", "适用")
_USUAL_CODE = re.compile(r"-\d+|[789]|(66|77|88|9\d)|(666|777|888|9+\d)")


def off_scale(labels: Sequence[str]) -> list[bool]:
    """Which labels are no point of the scale. In the middle, "don't know" is a point."""
    texts = [without_html(label).casefold() for label in labels]
    off = [False] * len(texts)
    for order, kinds in (
        (reversed(range(len(texts))), (_NO_ANSWER, _UNSURE)),
        (range(len(texts)), (_NO_ANSWER,)),
    ):
        for at in order:
            others = " ".join(t for t in texts if not any(kind.match(t) for kind in kinds))
            own = any(word in texts[at] and word in others for word in _SCALE_WORDS)
            if own or not any(kind.match(texts[at]) for kind in kinds):
                break
            off[at] = True
    return off


def by_label(options: Mapping[float, str] | Mapping[int, str]) -> list[float]:
    """The codes whose labels say that they are no answer."""
    pairs = sorted(options.items())
    marked = off_scale([label for _, label in pairs])
    return [code for (code, _), off in zip(pairs, marked, strict=True) if off]


def by_code(codes: Sequence[float]) -> list[float]:
    """Usual codes for no answer, such as 9, 99 or -1, that lie apart from a run of the others."""
    ordered = sorted(codes)
    runs = [ordered[:1]]
    for before, code in pairwise(ordered):
        if code - before > 1:
            runs.append([])
        runs[-1].append(code)
    scale = max(runs, key=lambda run: sum(0 <= code < 7 for code in run))
    apart = [code for code in ordered if code not in scale]
    usual = all(_USUAL_CODE.fullmatch(f"{code:g}") for code in apart)
    bipolar = ordered == [-code for code in reversed(ordered)]
    return apart if len(scale) > 1 and usual and not bipolar else []
