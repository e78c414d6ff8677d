"""Finding the training data's columns in another file, by name or else by position."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from pipeline.core import InputError
from pipeline.files._categories import key
from pipeline.files._delimited import Delimited
from pipeline.files._header import counts_up, is_index_name
from pipeline.files._numbers import is_number, is_word
from pipeline.files._records import jsonl_chunks, parquet_chunks
from pipeline.files._samples import Layout
from pipeline.files._source import Source
from pipeline.files._table import Table, filled, folded, numbered


@dataclass(frozen=True)
class ColumnMatcher:
    """Selects the columns that a layout needs from a test file, or from a file to predict."""

    layout: Layout
    extra: tuple[str, ...] = ()  # a test file's label and group

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The columns to find, in the order in which they are returned."""
        layout = self.layout
        inputs = layout.columns or numbered(layout.seq_len * layout.n_cells)
        return tuple(dict.fromkeys(inputs + tuple(filter(None, (layout.id, layout.position))) + self.extra))

    @cached_property
    def nameless(self) -> bool:
        """Whether the training data had no names of its own."""
        return not self.layout.columns or self.layout.all_columns == numbered(len(self.layout.all_columns))

    def chunks(self, source: Source, header: bool | None) -> Iterator[Table]:
        """Reads the file in chunks that have just those columns, under the layout's names."""
        kind = source.format()
        if kind == "csv":
            yield from self._delimited_chunks(source, header)
            return
        for table in parquet_chunks(source) if kind == "parquet" else jsonl_chunks(source):
            yield self.match(table)

    def match(self, table: Table) -> Table:
        """The same selection from a table that is already read, and has names."""
        return table.select(self._find_named(table, ""), self.names)

    def _delimited_chunks(self, source: Source, header: bool | None) -> Iterator[Table]:
        file = Delimited.find(source, self.names[0] if len(self.names) == 1 else None)
        floats: set[int] = set()
        chunks = map(file.with_decimal_points, file.chunks(floats))
        first = next(chunks)
        empty: list[int] = []
        if self._has_header(first) if header is None else header:
            hint = f", or if line {first.places[0]} is data, {source.spelling.no_header}" if header is None else ""
            numbers = self._find_named(replace(first, names=tuple(first.row(0))), hint)
            first = first.take(slice(1, None))
            if not first:
                raise source.refuse("has a header and no rows; it needs a row for each sample")
        else:
            numbers, empty = self._find_unnamed(first)
            self._check_titles(file, numbers)
        if not (source.whole or self.layout.by_token or file.separator == ";"):  # its commas are judged by all columns
            floats.update(n for cell, n in enumerate(numbers) if cell % self.layout.n_cells not in self.layout.levels)
        for table in chain([first], chunks):
            for number in empty:
                if (used := filled(table.arrays[number])).any():
                    raise table[table.names[number]].refuse(used.argmax(), "that is a column too many, so add a header")
            yield table.select(numbers, self.names)

    def _check_titles(self, file: Delimited, numbers: list[int]) -> None:
        """A row with only its first cell filled looks like a title, unless that is a word where numbers belong."""
        numeric = 0 in numbers and numbers.index(0) % self.layout.n_cells not in self.layout.levels
        for line, text in enumerate(file.above, 1):
            first, *others = (cell.strip() for cell in text.split(file.separator))
            if first and len(others) >= max(*numbers, 1) and not (numeric and is_word(first)):
                raise file.source.refuse(f"has a title or a row in line {line}; remove the title, or add a header")

    def _has_header(self, table: Table) -> bool:
        first = table.row(0)
        cells = {folded(cell) for cell in first}
        words = set(filter(is_word, cells))
        levels = {key(level) for levels in self.layout.levels.values() for level in levels}
        known = {folded(name) for name in (*self.names, *self.layout.all_columns) if not is_number(name)}
        named = {word for word in cells & known if key(word) not in levels}
        if cells >= {folded(name) for name in self.names}:
            if named or any(map(is_word, self.names)) or (len(self.names) > 2 and not self.nameless):
                return True
            raise table.source.refuse_header(table.places[0])
        if named - {folded(self.layout.label or "")}:
            return True
        if counts_up(first):
            raise table.source.refuse_header(table.places[0])
        if not words or any(is_number(cell) or key(cell) in levels for cell in first):
            return False
        if self.nameless and (len(self.layout.levels) == self.layout.n_cells or not all(map(is_word, first[1:]))):
            raise table.source.refuse_header(table.places[0])
        return True

    def _find_named(self, table: Table, hint: str) -> list[int]:
        """By name, unless one side has no names of its own."""
        kept = [number for number, name in enumerate(table.names) if not is_index_name(name)]
        names = tuple(table.names[number] for number in kept)
        if not self.layout.columns and len(kept) == len(self.names) + 1:
            kept = [number for number in kept if folded(table.names[number]) not in ("y", "label", "class", "target")]
        counted = table.typed and names == numbered(len(names), start=0) and not set(self.names) <= set(names)
        if counted or (self.nameless and not (self.layout.columns and set(names) <= set(self.layout.all_columns))):
            return self._find_placed(kept, table)
        exact: dict[str, list[int]] = {}
        loose: dict[str, list[int]] = {}
        trained = set(self.layout.all_columns)
        for number, name in enumerate(table.names):
            exact.setdefault(name, []).append(number)
            if name not in trained:
                loose.setdefault(folded(name), []).append(number)
        found = [exact.get(name) or loose.get(folded(name), []) for name in self.names]
        if missing := [name for name, numbers in zip(self.names, found, strict=True) if not numbers]:
            listed = ", ".join(map(repr, missing[:5])) + (f" and {len(missing) - 5} more" if missing[5:] else "")
            raise table.source.refuse(f"has no column {listed}; add what the training data had{hint}")
        for name, numbers in zip(self.names, found, strict=True):
            if numbers[1:]:
                raise table.source.refuse(f"has two columns named {name!r}; rename one")
        return [numbers[0] for numbers in found]

    def _find_unnamed(self, table: Table) -> tuple[list[int], list[int]]:
        """Also gives the columns that were passed over as empty."""
        every = list(range(len(table.names)))
        used = [number for number in every if filled(table.arrays[number]).any()]
        if self._order(len(every)) is None:
            return self._find_placed(used, table), sorted(set(every) - set(used))
        numbers = self._find_placed(every, table)
        if self._order(len(every) - 1) is not None:
            counter = table.arrays[0][:20].to_pylist()
            indexed = 0 in numbers and not self.nameless and tuple(counter) == numbered(max(len(counter), 3), start=0)
            if indexed or (every[-1] in numbers and every[-1] not in used):
                raise self._refuse(table, "has no header, and a first or last column that may not belong")
        return numbers, []

    def _find_placed(self, numbers: list[int], table: Table) -> list[int]:
        order = self._order(len(numbers))
        if order is None:
            count = len(self.layout.all_columns or self.names)
            raise self._refuse(table, f"has {len(numbers)} columns where the training data had {count}")
        places = dict(zip(order, numbers, strict=True))
        return [places[name] for name in self.names]

    def _order(self, width: int) -> tuple[str, ...] | None:
        """The training file's columns: all, all but the label, or only the wanted ones."""
        every, wanted = self.layout.all_columns or self.names, set(self.names)
        orders = (
            every,
            tuple(name for name in every if name != self.layout.label),
            tuple(name for name in every if name in wanted),
        )
        return next((order for order in orders if len(order) == width and wanted <= set(order)), None)

    def _refuse(self, table: Table, problem: str) -> InputError:
        fix = "give it the same columns in the same order" + ("" if self.nameless else ", or a header with their names")
        return table.source.refuse(f"{problem}; {fix}")
