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
_PROLIFIC = r"(?i)(^|[^0-9a-z])[5-7][0-9a-f]{23}($|[^0-9a-z])"
_NAMED_ID = r"(?i)(prolific_?p?id|worker_?id|survey_?code)\s*[=:]\s*\w"
_ANYWHERE = (_EMAIL, _INTERNATIONAL, _IPV4, _IPV6, _PROLIFIC, _NAMED_ID)
# With a digit, this is Mechanical Turk's id and no word in capitals.
_WORKER = r"\bA[0-9A-Z]{12,13}\b"
# Among words, digits are a phone number where they start or are grouped as only those are.
_FIGURE = r"[0-9A-Za-z_-]*\(?\d+([ ().,/-]{1,3}\d+)*(:\d|[A-Za-z_-])?"
_DIALLED = r"^(\(?0|\(\d+\)|(1[ .-])?\d{3}[ .-]\d{3}[ .-]\d{4}$|[6-9]\d\d( \d{2,3}){2,3}$)"
_MOBILE = r"(^|[\s:：\p{Han}])1[3-9]\d{9}($|[^\d.,])"  # China's
# These look like other numbers and codes, so they count only where they fill a column.
_NATIONAL = r"^(\(?\d{1,5}\)?([ ./-]{1,3}\(?\d{2,8}\)?){1,5}|0{1,2}[1-9]\d{7,12})$"
_OTHER_NUMBER = (
    r"^(\d{4}[./-] ?\d\d?[./-] ?\d\d?|\d\d?[./-] ?\d\d?[./-] ?\d{4})\b"  # a date
    r"|^\d+\.\d+$|^[1-9]\d{0,2}([ .]000)+$|^[1-9][\d .]*(00|01) ?- ?[\d .]*(00|99)$"  # amounts
)

_HEADER = re.compile(
    r"^(source |what is |please enter )?((your|full|first|last|family|given|user|participant"
    r"|recipient|ihr|dein|su|tu|votre) ?)*((sur|vor|nach|familien)?name|nombre( completo)?"
    r"|apellidos?|(pré|pre)?nom|(cog|sobre)?nome|(voor|achter)?naam|imię|nazwisko|namn|navn"
    r"|имя|фамилия|фио|姓名|氏名|名前|이름|الاسم)$|"
    r"^ip$|ip ?addr|e ?mail( ?(address|id))?$|phone( ?number)?$|latitude|longitude|"
    r"^(tel|mobile( number)?|handy(nummer)?|celular|m[oó]vil|телефон|电话|手机号?|電話(番号)?)$|"
    r"^t[eé]l[eé]fo+n(o|e|nummer)?$|"
    r"external ?(data ?)?reference|(prolific|worker|turk|student) ?p?id|"
    r"^(token|access code|refurl|(http )?referr?er( url)?|serial|custom data \d+)$|"
    r"survey identifier$"
)


def mentions_identifier(texts: pl.Series) -> pl.Series:
    """For each text, whether an address, a phone number or a panel's id stands anywhere in it."""
    text = pl.col("text").str.normalize("NFKC").str.replace_all("%40", "@", literal=True)
    text = text.str.replace_all("%(25)?[23][0-9A-Fa-f]", "=")  # The separators of a quoted link.
    frame = texts.alias("text").to_frame().select(text)
    text, part = pl.col("text"), pl.element()
    phone = _is_phone(part, fewest=9) & part.str.contains(_DIALLED)
    among_words = text.str.contains(r"\p{L}") & (
        text.str.extract_all(_FIGURE).list.eval(phone).list.any() | text.str.contains(_MOBILE)
    )
    worker = text.str.extract_all(_WORKER).list.eval(part.str.contains(r"\d")).list.any()
    found = pl.any_horizontal(*map(text.str.contains, _ANYWHERE), among_words, worker)
    return frame.select(found.fill_null(False)).to_series()


def _is_phone(text: pl.Expr, fewest: int) -> pl.Expr:
    digits = text.str.count_matches(r"\d").is_between(fewest, 15)
    return text.str.contains(_NATIONAL) & digits & ~text.str.contains(_OTHER_NUMBER)


def holds_identifiers(column: pl.Series) -> bool:
    """Whether the values include e-mail or IP addresses, phone numbers or a panel's ids."""
    if column.dtype.is_nested():
        column = column.to_frame().select(pl.struct(pl.all()).struct.json_encode()).to_series()
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    values = column.cast(pl.String).drop_nulls().unique().str.strip_chars()
    if mentions_identifier(values).any():
        return True
    numbered = values.filter(values.str.contains(r"\d")).to_frame("text")
    phones: int = numbered.select(_is_phone(pl.col("text"), fewest=8).sum()).item()
    return 2 * phones >= len(numbered) > 0


def names_identifier(header: str) -> bool:
    """Whether a header or a question asks for what values cannot show, such as a name."""
    last_part = re.split(r" - |\[", header)[-1]
    return any(_HEADER.search(words(text)) for text in (header, last_part))


def is_identifying(column: pl.Series) -> bool:
    """Whether the column's header or its values say that it can identify people."""
    return names_identifier(column.name) or holds_identifiers(column)
