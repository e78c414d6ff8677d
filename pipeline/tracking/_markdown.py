"""Descriptions, which the UI renders as Markdown, HTML included, and which users may edit."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from zlib import crc32

DESCRIPTION = "mlflow.note.content"

_MARKUP = re.compile(r"""[^\w ,.:;=()'"%/+-]|^\W|:(?! )|(?<![^\W_])_|_(?![^\W_])""")
_LONGEST_LOG, _MOST_LINES = 4000, 100  # a tag holds 8,000 characters
_SEALED = re.compile(r"(.*?)\n\n<!-- hardmax (\w+): [^>]*-->(.*)", re.DOTALL)
_OF_OLD_RELEASES = re.compile(r"\[Report\]\(#/.*\n\nThe report and the curves appear when the study ends\.\n\n.*")


def verbatim(text: str) -> str:
    return _MARKUP.sub(lambda sign: f"&#{ord(sign[0])};", " ".join(text.split()))


def as_code(text: str) -> str:
    """Its end. In Markdown, nothing within an indented block is markup."""
    return textwrap.indent("\n".join(text[-_LONGEST_LOG:].splitlines()[-_MOST_LINES:]), "    ")


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def menu(links: Mapping[str, str]) -> str:
    return " | ".join(f"[{label}]({link})" for label, link in links.items())


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """As code, since the UI leaves no space between the cells of a Markdown table."""
    first, *widths = (max(map(len, column)) for column in zip(header, *rows, strict=True))
    lines = ("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in [header, *rows])
    return as_code("\n".join(lines))


def revised(present: str, text: str) -> str:
    """The description with `text` in place of what was written before. No word of a user is lost.

    A checksum ends our part. What follows it is kept, and so is the whole description if our part was edited.
    """
    if (sealed := _SEALED.fullmatch(present)) and sealed[2] == _checksum(sealed[1]):
        notes = sealed[3]
    elif old := _OF_OLD_RELEASES.match(present):
        notes = present[old.end() :]
    elif present:
        return present
    else:
        notes = ""
    return f"{text}\n\n<!-- hardmax {_checksum(text)}: the text above is kept up to date; add notes below -->{notes}"


def _checksum(text: str) -> str:
    return f"{crc32(text.encode()):08x}"
