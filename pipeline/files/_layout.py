"""What each column of a training table is for and holds, and a table's inputs under a layout."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from pipeline.core import InputError
from pipeline.files._categories import (
    check_categories,
    find_levels,
    holds_numbers,
    is_dated,
    is_graded,
    read_codes,
    warn_of_merged,
)
from pipeline.files._dates import only_times, read_days
from pipeline.files._numbers import note_decimals, read_numbers, with_marks
from pipeline.files._samples import Layout, Samples
from pipeline.files._sequences import Sequences, find_sequences, padded, warn_of_letter_case
from pipeline.files._source import Source
from pipeline.files._table import Column, Table, is_list
from pipeline.files._texts import find_texts, joined_texts


@dataclass(frozen=True)
class Roles:
    layout: Layout  # still without what its columns hold, and without the length of sequences
    group: str | None
    weights: str | None
    categorical: frozenset[str]

    @classmethod
    def find(cls, table: Table, weights: str | None) -> "Roles":
        source, spell, reading = table.source, table.source.spelling, table.source.reading
        _check_options(source)
        given = {
            option: getattr(reading, option, weights) for option in ("label", "id", "position", "group", "weights")
        }
        named = {option: table.find(name, option) for option, name in given.items() if name is not None}
        ignored = {table.find(name, "ignore") for name in reading.ignore or ()}
        categorical = frozenset(table.find(name, "categorical") for name in reading.categorical or ())
        free = [name for name in table.names if name not in ignored and name not in named.values()]
        symbols = table.find_among(reading.symbols or (), "symbols", free)
        texts = table.find_among(reading.text or (), "text", free)
        if not (texts or symbols or reading.shape or reading.id):
            texts = find_texts(table, free, categorical | table.declared, "label" in named)
        if reading.polarity and not texts:
            fix = f"name them in {spell('text')}, or leave this out"
            raise source.refuse(f"was not found to hold texts; {fix}", "polarity")
        if "label" not in named and (others := [name for name in free if name not in (*symbols, *texts)]):
            free.remove(named.setdefault("label", others[-1]))
        if (symbols or texts) and "label" not in named:
            raise source.refuse("has no column left for the label; it needs one beside the inputs")
        if not free:
            raise source.refuse("has no column of inputs left; it needs one or more, and a label")
        for one, other in (("label", "id"), ("label", "position"), ("label", "group"), ("id", "position")):
            if named.get(one, "") == named.get(other):
                raise InputError(f"{spell(one)} and {spell(other)} are both {named[one]!r}; name two columns")
        if (label := named["label"]) == named.get("weights"):
            raise source.refuse(f"has its labels in column {label!r}; name another column", "weights")
        if label in ignored:
            raise InputError(f"{spell('label')} and {spell('ignore')} both name {label!r}; drop one")
        layout = Layout(1, 0, texts or tuple(free), {}, label, named.get("id"), named.get("position"), table.names)
        layout = replace(layout, text=True) if texts else _with_tokens(replace(layout, symbols=symbols), table)
        return cls(layout, named.get("group"), named.get("weights"), categorical)


def _check_options(source: Source) -> None:
    spell, given = source.spelling, [option for option, value in source.reading if value]
    for option in (option for option in ("shape", "id", "position", "text", "polarity") if option in given):
        if "symbols" in given:
            raise InputError(f"{spell(option)}: {spell('symbols')} makes a sequence of each row; give one of the two")
        if "text" in given and option not in ("text", "polarity"):
            raise InputError(f"{spell(option)}: a text is a sequence already; give this or {spell('text')}")
    if ("id" in given) != ("position" in given):
        raise InputError(
            f"{spell('id')} and {spell('position')} go together; give both if a row holds one token of a "
            f"sequence, or leave a column of ids out with {spell('ignore')}"
        )


def _with_tokens(layout: Layout, table: Table) -> Layout:
    source, shape, count = table.source, table.source.reading.shape, len(layout.columns)
    lists = not layout.id and any(name in layout.symbols or is_list(table[name].values) for name in layout.columns)
    if shape and (lists or layout.id):
        raise source.refuse("has sequences with a shape of their own; leave it out", "shape")
    seq_len, n_cells = shape or (1, count)
    if seq_len * n_cells != count:
        raise source.refuse(
            f"has {count} columns of inputs, not {seq_len} x {n_cells} = {seq_len * n_cells}; "
            f"correct the shape, or leave columns out with {source.spelling('ignore')}",
            "shape",
        )
    source.check_sample(seq_len, n_cells)
    return replace(layout, seq_len=seq_len, n_cells=n_cells, lists=lists)


def with_kinds(layout: Layout, table: Table, sequences: Sequences | None, categorical: Collection[str] = ()) -> Layout:
    """With the length of sequences, and with which cells are categories or dates, in every token alike."""
    if sequences:
        layout = replace(layout, seq_len=int(sequences.lengths.max()))
        table.source.check_sample(layout.seq_len, layout.n_cells)
    tokens, levels, dates = sequences.tokens if sequences else table, {}, {}
    declared = table.declared.union(categorical, layout.symbols)
    for cell in range(layout.n_cells):
        names = layout.columns[cell :: layout.n_cells]
        # Once it is repeated for every token, an id would look like a category.
        is_whole = layout.lists and names[0] not in layout.symbols and not is_list(table[names[0]].values)
        columns = [(table if is_whole else tokens)[name] for name in names]
        if names[0] in layout.symbols:
            warn_of_letter_case(columns[0])
        if declared.intersection(names):
            levels[cell] = find_levels(columns)
            continue
        words = {column.name: column for column in columns if not holds_numbers(column.values)}
        if any(map(is_dated, words.values())):
            dates[cell] = only_times(columns)
        elif any(is_graded(column) for column in columns if column.name not in words):
            levels[cell] = find_levels(columns)
        elif words:
            _check_words(columns, words)
            levels[cell] = find_levels(columns)
    return replace(layout, levels=levels, dates=tuple(dates), is_time=tuple(dates.values()))


def _check_words(columns: list[Column], words: dict[str, Column]) -> None:
    for column in columns:
        if column.name in words:
            check_categories(column)
        elif find_levels([column]):
            raise column.table.source.refuse(
                f"has numbers in column {column.name!r} and words in {next(iter(words))!r}, which is the same cell of "
                f"another token; correct the shape, or name them in {column.spell('categorical')}",
                "shape",
            )


def read_inputs(table: Table, layout: Layout, sequences: Sequences | None = None, is_new: bool = True) -> Samples:
    """The one way from a table to samples. Without names in the layout, the table has just the inputs.

    Unless the table `is_new`, it is the training data, and the layout learns how its numbers are written.
    """
    if layout.text:
        names = [name for name in layout.columns or table.names if name in table.names]
        return Samples(layout, np.empty((len(table), 1, 0)), texts=joined_texts(table, names))
    table.source.trained = layout if is_new else None
    sequences = sequences or find_sequences(table, layout)
    table = sequences.tokens if sequences else table
    columns = [(table[name], number % layout.n_cells) for number, name in enumerate(layout.columns or table.names)]
    note_decimals(column for column, cell in columns if cell not in layout.levels and cell not in layout.dates)
    rows = np.empty((len(table), len(columns)), order="F")
    for number, (column, cell) in enumerate(columns):
        fix = "correct it or leave the cell empty" + ("" if is_new else f", or {column.other_uses}")
        if cell in layout.levels:
            if not is_new and column.name not in layout.symbols:
                warn_of_merged(column)
            rows[:, number] = read_codes(column, layout.levels[cell])
        elif cell in layout.dates:
            rows[:, number] = read_days(column, fix, layout.date_kinds[cell])
        else:
            rows[:, number] = read_numbers(column, fix)
    layout = layout if is_new else with_marks(layout, table)
    if not sequences:
        return Samples(layout, np.ascontiguousarray(rows).reshape(len(rows), layout.seq_len, layout.n_cells))
    cells = padded(np.ascontiguousarray(rows), sequences.lengths, layout.seq_len, table.source)
    return Samples(layout, cells, ids=sequences.ids, lengths=sequences.lengths)
