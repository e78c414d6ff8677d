"""A confusion matrix, cut to the width of a terminal."""

from string import ascii_lowercase

from pipeline.analysis import phrases

_LONGEST_NAME = 20
_MISTAKES_LISTED = 10


def within(width: int, table: phrases.Rows) -> phrases.Rows:
    """With its names, or else with letters for its columns, or else as its commonest mistakes."""
    if _fits(width, table):
        return table
    (corner, *names), *body = table
    names = [name[: _LONGEST_NAME - 3] + "..." if name[_LONGEST_NAME:] else name for name in names]
    if len(names) <= len(ascii_lowercase):
        letters = ascii_lowercase[: len(names)]
        rows = ([f"{letter}: {name}", *row[1:]] for letter, name, row in zip(letters, names, body, strict=True))
        if _fits(width, lettered := [[corner, *letters], *rows]):
            return lettered
    mistakes = [
        [names[true], names[predicted], count]
        for true, row in enumerate(body)
        for predicted, count in enumerate(row[1:])
        if predicted != true and count != "0"
    ]
    mistakes.sort(key=lambda mistake: -int(mistake[2].replace(",", "")))
    return [[corner, "most often mistaken for", "rows"], *mistakes[:_MISTAKES_LISTED]]


def _fits(width: int, rows: phrases.Rows) -> bool:
    return sum(max(map(len, column)) + 1 for column in zip(*rows, strict=True)) - 1 <= width
