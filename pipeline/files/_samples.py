"""A user's data, as any kind of file gives it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from pipeline.core import Texts

Label = str | int | float | bool
"""As it was given. From a text file it is the cell's text."""

Cells = Float[np.ndarray, "sample seq cell"]
"""NaN where a value is missing. A category is its place among its column's levels."""


@dataclass(frozen=True)
class Layout:
    """How a file's columns become `Cells`. A model keeps it, to read other files in the same way."""

    seq_len: int
    n_cells: int  # in a token
    columns: tuple[str, ...] = ()  # of a row's cells, token by token; an array's have no names
    levels: dict[int, tuple[str, ...]] = field(default_factory=dict)  # of each categorical cell of a token, sorted
    label: str | None = None
    id: str | None = None  # with `position`, if a row holds one token
    position: str | None = None
    all_columns: tuple[str, ...] = ()  # the file's, in its order, by which one without a header is read
    lists: bool = False  # whether a row's columns hold lists, with a value for each token
    text: bool = False  # whether they are joined to one text, which has no cells until it is embedded
    symbols: tuple[str, ...] = ()  # the columns whose lists are written as strings, with a character for each token
    dates: tuple[int, ...] = ()  # the cells of a token that are dates or times, whose numbers are days since 1970
    is_time: tuple[bool | None, ...] = ()  # for each of those, whether it held times of day or dates; None for both
    decimal: str | None = None  # the mark in training, or "" if that had none or both; None if it was not noted
    thousands: str | None = None  # the mark that stood between them in training, or that the option left for them
    separator: str = ""  # of a delimited training file

    @property
    def numeric_cells(self) -> list[int]:
        """Those of a token that are no categories. Dates are among them."""
        return [cell for cell in range(self.n_cells) if cell not in self.levels]

    @property
    def other_mark(self) -> str | None:
        """The one that is not decimal, unless numbers were written as Python writes them."""
        return "." if self.decimal == "," else self.thousands

    @property
    def date_kinds(self) -> dict[int, str]:
        """What each cell of `dates` held in training: "date", "time", or "date or time"."""
        kinds = {False: "date", True: "time", None: "date or time"}
        return {cell: kinds[is_time] for cell, is_time in zip_longest(self.dates, self.is_time)}

    @property
    def by_token(self) -> bool:
        """Whether `columns` are those of one token."""
        return self.id is not None or self.lists

    @property
    def is_table(self) -> bool:
        """Whether a sample is one token of numbers and categories."""
        return self.seq_len == 1 and not self.text

    def cell_name(self, cell: int) -> str:
        """At all positions."""
        if self.columns and self.by_token:
            return self.columns[cell]
        return " to ".join(dict.fromkeys(self.name(position, cell) for position in (0, self.seq_len - 1)))

    def name(self, position: int, cell: int) -> str:
        if self.text or not self.columns:
            return f"x[{position},{cell}]"
        if self.by_token:
            return f"{self.columns[cell]}[{position}]"
        return self.columns[position * self.n_cells + cell]


@dataclass(frozen=True)
class Samples:
    layout: Layout
    cells: Cells
    labels: Int[np.ndarray, " sample"] | None = None  # places in `classes`
    classes: tuple[Label, ...] = ()  # numbers by size, and words in the order of the alphabet
    groups: Int[np.ndarray, " sample"] | None = None
    ids: np.ndarray | None = None  # of sequences that came a token to a row
    texts: Texts | None = None
    lengths: Int[np.ndarray, " sample"] | None = None  # of sequences, before they were padded or cut
    weights: Float[np.ndarray, " sample"] | None = None

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> "Samples":
        """End to end."""
        names = [name for name, one in vars(parts[0]).items() if isinstance(one, np.ndarray) and parts[1:]]
        arrays: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return replace(parts[0], **arrays)

    def __len__(self) -> int:
        return len(self.cells)

    def take(self, rows: np.ndarray) -> "Samples":
        arrays: dict[str, Any] = {name: one[rows] for name, one in vars(self).items() if isinstance(one, np.ndarray)}
        return replace(self, **arrays)
