"""Plain text as LaTeX, and a document around it that pdfLaTeX, XeLaTeX and LuaLaTeX all compile."""

import re
import unicodedata

from tabulate import LATEX_ESCAPE_RULES

_MATH = {
    "−": "-", "≤": r"\leq", "≥": r"\geq", "≠": r"\neq", "≈": r"\approx", "√": r"\surd",
    "∞": r"\infty", "→": r"\rightarrow", "←": r"\leftarrow", "′": "'",
}  # fmt: skip
_RULES = str.maketrans(
    LATEX_ESCAPE_RULES
    | {sign: rf"\ensuremath{{{name}}}" for sign, name in _MATH.items()}
    # BibTeX counts braces even behind a backslash.
    | {"{": r"\textbraceleft{}", "}": r"\textbraceright{}", "|": r"\textbar{}"}
    | {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
)
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
_GREEK = "\u0370-\u03ff"
# One or two Greek letters are a symbol, as in Δχ². These are the ones unlike Latin letters.
_SYMBOL = re.compile(f"(?<![{_GREEK}])[α-ξπρσ-ωΓΔΘΛΞΠΣΦΨΩ]{{1,2}}(?![{_GREEK}])")
_PREAMBLE = r"""\documentclass{article}
% To use a table in your own paper, copy it and load these four packages.
\usepackage{array,booktabs,longtable}
\usepackage[labelfont=bf,textfont=it,labelsep=newline,singlelinecheck=false]{caption}
\usepackage[margin=1in]{geometry}
\usepackage{iftex}
\ifPDFTeX
  \usepackage[T1]{fontenc}
  \IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
  % A character that pdfLaTeX lacks is printed as its number, such as [U+65E5].
  \newcommand{\orcode}[2]{\ifcsname u8:\detokenize{#1}\endcsname\else
    \DeclareUnicodeCharacter{#2}{[U+#2]\allowbreak}\fi}
CHARACTERS\else
  \usepackage{fontspec}
  % For a script other than Latin, name a font that has it, as in \setmainfont{Noto Serif}.
  \tracinglostchars=3
\fi
\begin{document}
"""


def escaped(text: str) -> str:
    """LaTeX that prints the text. Accents are commands, since BibTeX cuts UTF-8 letters in two."""
    text = unicodedata.normalize("NFC", text).translate(_RULES)
    text = _SYMBOL.sub(lambda letters: "".join(map(_symbol, letters[0])), text)
    return re.sub("[\u00c0-\u017f]", lambda letter: _accented(letter[0]), text)


def _symbol(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    return rf"\ensuremath{{\{name.title() if letter.isupper() else name.lower()}}}"


def _accented(letter: str) -> str:
    base, *marks = list(unicodedata.normalize("NFD", letter))
    return rf"{{\{_ACCENTS[marks[0]]}{{{base}}}}}" if marks and marks[0] in _ACCENTS else letter


def document(body: str) -> str:
    others = sorted({character for character in body if not character.isascii()})
    declared = "".join(f"  \\orcode{{{one}}}{{{ord(one):04X}}}\n" for one in others)
    return f"{_PREAMBLE.replace('CHARACTERS', declared)}\n{body}\n\n\\end{{document}}\n"
