"""Users' text as Python names, strings and labels. None of it can end a line or a string."""

import json
import keyword
import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from pipeline.files import Label

_LONGEST = 48
_ITEMS_WIDTH = 88
_FUNCTIONS = "max", "number", "missing", "has", "by_level", "curve", "surface", "logistic", "exponential", "attend"
_TAKEN = ("row", "dated", "respelt", "ungrouped", *_FUNCTIONS, *keyword.kwlist)


class Names:
    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self.taken = {*_TAKEN, *reserved}

    def new(self, text: str) -> str:
        # Python compares names in this normal form.
        letters = (
            c if c.isprintable() and f"a{c}".isidentifier() else "_" for c in unicodedata.normalize("NFKC", text)
        )
        stem = re.sub("_+", "_", "".join(letters))[:_LONGEST].strip("_")
        name = stem = stem if stem.isidentifier() else f"x_{stem}".rstrip("_")
        count = 1
        while name in self.taken:
            count += 1
            name = f"{stem}_{count}"
        self.taken.add(name)
        return name


def literal(value: Label | list[str] | list[list[str]]) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) and value.isprintable() else repr(value)


def numeral(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0")


def dates(days: Sequence[float], kind: str) -> list[str]:
    """Days since 1970 in the form of ISO 8601, with no finer unit than tells them apart."""
    moments = np.rint(np.array(days) * 86_400).astype("datetime64[s]")
    for length in (10, 16, 19)[kind == "time" :]:
        texts = [str(moment)[11 * (kind == "time") : length].replace("T", " ") for moment in moments]
        if len(set(texts)) == len(set(days)):
            break
    return texts


def in_lines(items: Iterable[str]) -> list[str]:
    """The items of a literal, indented, with as many on a line as fit."""
    lines = [""]
    for item in items:
        if lines[-1] and len(lines[-1]) + len(item) > _ITEMS_WIDTH:
            lines.append("")
        lines[-1] += f" {item},"
    return [f"   {line}" for line in lines]


def label(text: str, longest: int = 36) -> str:
    """Shortened in the middle, as the names of a table's columns often differ only at one end."""
    text = text if text.isprintable() else repr(text)[1:-1]
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"


def width(text: str) -> int:
    """In a terminal's cells."""
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
