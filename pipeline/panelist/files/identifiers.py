"""Whether a column can identify people: by its values, in any language, or else by its header."""

import re

import polars as pl

from panelist.files.text import words

# These count wherever they stand, in a comment too.
_EMAIL = r"[\w.%+-]+[@＠][\w-]+(\.[\w-]+)*\.\p{L}{2,}"
_INTERNATIONAL = r"(^|[^\w+])\+[1-9]([ ()./-]{0,3}\d){7,14}($|[^\d.,]|[.,]($|\D))"
_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IPV4 = rf"(^|[^\w.]){_OCTET}(\.{_OCTET}){{3}}($|[^\w.]|\.($|\s))"
_GROUP = "[0-9a-f]{1,4}"
_IPV6 = (
    rf"(?i)(^|[^\w:])(({_GROUP}:){{7}}{_GROUP}|[0-9a-f]{{4}}(:{_GROUP})*::({_GROUP}:?)*)($|[^\w:])"
)
# These look like other numbers and codes, so they count only where they fill a column.
_NATIONAL = r"^(\(?\d{1,5}\)?([ ./-]{1,3}\(?\d{2,8}\)?){1,5}|0{1,2}[1-9]\d{7,12})$"
_OTHER_NUMBER = (
    r"^(\d{4}[./-] ?\d\d?[./-] ?\d\d?|\d\d?[./-] ?\d\d?[./-] ?\d{4})\b"  # a date
    r"|^\d+\.\d+$|^[1-9]\d{0,2}([ .]000)+$|^[1-9][\d .]*(00|01) ?- ?[\d .]*(00|99)$"  # amounts
)
_PANEL_ID = r"^([5-7][0-9a-f]{23}|A[0-9A-Z]{12,13})$"  # Prolific's and Mechanical Turk's

_HEADER = re.compile(
    r"^(source |what is |please enter )?((your|full|first|last|family|given|user|participant"
    r"|recipient|ihr|dein|su|tu|votre) ?)*((sur|vor|nach|familien)?name|nombre( completo)?"
    r"|apellidos?|(pré|pre)?nom|(cog|sobre)?nome|(voor|achter)?naam|imię|nazwisko|namn|navn"
    r"|имя|фамилия|фио|姓名|氏名|名前|이름|الاسم)$|"
    r"^ip$|ip ?addr|e ?mail( ?(address|id))?$|phone( ?number)?$|latitude|longitude|"
    r"^(tel|mobile( number)?|handy(nummer)?|celular|m[oó]vil|телефон|电话|手机号?|電話(番号)?)$|"
    r"^t[eé]l[eé]fo+n(o|e|nummer)?$|"
    r"external ?(data ?)?reference|(prolific|worker|turk|student) ?p?id|"
    r"^(token|access code|refurl|referrer url|serial|custom data \d+)$|survey identifier$"
)


def holds_identifiers(column: pl.Series) -> bool:
    """Whether the values include e-mail or IP addresses, phone numbers or a panel's ids."""
    if column.dtype == pl.List(pl.String):
        column = column.explode()
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    values = column.cast(pl.String).drop_nulls().unique().str.strip_chars()
    if any(values.str.contains(kind).any() for kind in (_EMAIL, _INTERNATIONAL, _IPV4, _IPV6)):
        return True
    numbered = values.filter(values.str.contains(r"\d"))
    phones = (
        numbered.str.contains(_NATIONAL)
        & numbered.str.count_matches(r"\d").is_between(8, 15)
        & ~numbered.str.contains(_OTHER_NUMBER)
    )
    return 2 * (phones | numbered.str.contains(_PANEL_ID)).sum() >= len(numbered) > 0


def names_identifier(header: str) -> bool:
    """Whether a header or a question asks for what values cannot show, such as a name."""
    last_part = re.split(r" - |\[", header)[-1]
    return any(_HEADER.search(words(text)) for text in (header, last_part))


def is_identifying(column: pl.Series) -> bool:
    """Whether the column's header or its values say that it can identify people."""
    return names_identifier(column.name) or holds_identifiers(column)
