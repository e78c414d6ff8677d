"""What each column of a training table is for, and a table's inputs under a layout."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from pipeline.core import InputError
from pipeline.files._categories import check_categories, find_levels, holds_numbers, read_codes
from pipeline.files._numbers import read_numbers, without_negative_zero
from pipeline.files._reading import Reading
from pipeline.files._samples import Cells, Layout
from pipeline.files._sequences import Padding, Sequences
from pipeline.files._symbols import find_symbols, warn_of_letter_case, with_lists_of_symbols
from pipeline.files._table import Column, Table, is_list, is_text


@dataclass(frozen=True)
class Roles:
    layout: Layout  # still without levels, and without the length of sequences
    group: str | None
    categorical: frozenset[str]

    @classmethod
    def find(cls, table: Table, reading: Reading) -> "Roles":
        source, spell = table.source, table.source.spelling
        if (reading.id is None) != (reading.position is None):
            raise InputError(
                f"{spell('id')} and {spell('position')} go together; give both if a row holds one token of a "
                f"sequence, or leave a column of ids out with {spell('ignore')}"
            )
        given = {option: getattr(reading, option) for option in ("label", "id", "position", "group")}
        named = {option: table.find(name, option) for option, name in given.items() if name is not None}
        ignored = {table.find(name, "ignore") for name in reading.ignore or ()}
        free = [name for name in table.names if name not in ignored and name not in named.values()]
        symbols = find_symbols(table, reading.symbols or (), free)
        if "label" not in named and (others := [name for name in free if name not in symbols]):
            free.remove(named.setdefault("label", others[-1]))
        if symbols and "label" not in named:
            raise source.refuse("has no column left for the label; it needs one beside the symbols")
        if not free:
            raise source.refuse("has no column of inputs left; it needs one or more, and a label")
        for one, other in (("label", "id"), ("label", "position"), ("label", "group"), ("id", "position")):
            if named.get(one, "") == named.get(other):
                raise InputError(f"{spell(one)} and {spell(other)} are both {named[one]!r}; name two columns")
        if named["label"] in ignored:
            raise InputError(f"{spell('label')} and {spell('ignore')} both name {named['label']!r}; drop one")
        lists = "id" not in named and any(name in symbols or is_list(table[name].values) for name in free)
        if reading.shape and (lists or "id" in named):
            raise InputError(f"{spell('shape')}: the sequences of {source.path.name} have their own; leave it out")
        seq_len, n_cells = reading.shape or (1, len(free))
        if seq_len * n_cells != len(free):
            raise source.refuse(
                f"has {len(free)} columns of inputs, not {seq_len} x {n_cells} = {seq_len * n_cells}; "
                f"correct the shape, or leave columns out with {spell('ignore')}",
                "shape",
            )
        source.check_sample(seq_len, n_cells)
        label, id_name, position = named["label"], named.get("id"), named.get("position")
        layout = Layout(seq_len, n_cells, tuple(free), {}, label, id_name, position, table.names, lists)
        categorical = frozenset(table.find(name, "categorical") for name in reading.categorical or ())
        for name in free if symbols else ():  # once it is repeated for every token, an id looks like a category
            values = table[name].values
            if name not in {*categorical, *symbols} and not is_list(values) and not holds_numbers(values):
                check_categories(table[name])
        return cls(replace(layout, symbols=symbols), named.get("group"), categorical.union(symbols))


def find_sequences(table: Table, layout: Layout) -> Sequences | None:
    if layout.id is not None and layout.position is not None:
        return Sequences.from_long(table, layout.id, layout.position)
    if layout.symbols:
        table = with_lists_of_symbols(table, layout.symbols)
    return Sequences.from_lists(table, layout.columns) if layout.lists else None


def with_levels(layout: Layout, table: Table, categorical: Collection[str]) -> Layout:
    """A token's cell is categorical in every token or in none."""
    for name in layout.symbols:
        warn_of_letter_case(table[name])
    levels = {}
    for cell in range(layout.n_cells):
        columns = [table[name] for name in layout.columns[cell :: layout.n_cells]]
        if not any(column.name in categorical for column in columns):
            words = [column for column in columns if not holds_numbers(column.values)]
            for column in words:
                check_categories(column)
            if not words:
                continue
            _check_alike(columns, words)
        levels[cell] = find_levels(columns)
    return replace(layout, levels=levels)


def _check_alike(columns: list[Column], words: list[Column]) -> None:
    named = {column.name for column in words}
    for column in columns:
        if column.name not in named and find_levels([column]):
            raise column.table.source.refuse(
                f"has numbers in column {column.name!r} and words in {words[0].name!r}, which is the same cell of "
                f"another token; correct the shape, or name them in {column.spell('categorical')}",
                "shape",
            )


def read_cells(table: Table, sequences: Sequences | None, layout: Layout, padding: Padding, fix: str) -> Cells:
    """`fix` is for a cell that should be a number. Without names in the layout, the table has just the inputs."""
    table = sequences.tokens if sequences else table
    arrays = dict(zip(table.names, table.arrays, strict=True))
    names = layout.columns or table.names
    values = np.empty((len(names), len(table)))
    for number, name in enumerate(names):
        column, levels = Column(name, arrays[name], table), layout.levels.get(number % layout.n_cells)
        values[number] = read_numbers(column, fix) if levels is None else read_codes(column, levels)
        if levels is None and is_text(column.values) and not table.typed:
            values[number] = without_negative_zero(values[number], column.values)
    rows = np.ascontiguousarray(values.T)
    return padding(rows, sequences.lengths) if sequences else rows.reshape(len(rows), layout.seq_len, layout.n_cells)
