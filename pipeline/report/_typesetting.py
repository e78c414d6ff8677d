"""Plain text as HTML and as LaTeX. All of it is escaped, and only our own words are read as notation."""

import re

from markupsafe import Markup, escape

from pipeline.wording import phrases

_MINUS = r"(?<![\w-])-(?=\d)"
_SUBSCRIPT = r"(?<![\w.])(L|d)_(n|ff)\b"  # but not in a key such as space.L_n
_POWER = r"n\^(-?[\d.]*\d|β)"
_NUMERIC = re.compile(r"([-+±≤=\d,.e()% ]| to |none)*")
_LONG = 44  # characters, beyond which a column is folded

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "[": "{[}",  # or it would be an argument of the row's end before it
    "*": "{*}",
    "±": r"$\pm$",
    "·": r"$\cdot$",
    "β": r"$\beta$",
    "≤": r"$\le$",
}


def html(text: str) -> Markup:
    if isinstance(text, phrases.Verbatim):
        return escape(text)
    marked = re.sub(_POWER, r"n<sup>\1</sup>", str(escape(text)))
    marked = re.sub(_SUBSCRIPT, r"\1<sub>\2</sub>", marked)
    return Markup(re.sub(_MINUS, "\N{MINUS SIGN}", marked))


def latex(text: str) -> str:
    if isinstance(text, phrases.Verbatim):
        return text.translate(str.maketrans(_LATEX | {"-": "-{}"}))
    marked = re.sub(r"\b(L|d)\\_(n|ff)\b", r"$\1_{\\mathrm{\2}}$", text.translate(str.maketrans(_LATEX)))
    return re.sub(_MINUS, "$-$", marked.replace(r"n\textasciicircum{}$\beta$", r"$n^\beta$"))


def kinds(rows: phrases.Rows) -> list[str]:
    """Of each column: `number`, `word` or `prose`."""
    columns = zip(*rows[1:], strict=True)
    return [
        "number" if all(map(_NUMERIC.fullmatch, cells)) else "prose" if max(map(len, cells)) > _LONG else "word"
        for cells in columns
    ]
