"""Finding the training data's columns in another file or frame, by name or else by position."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from statistics import fmean

from pipeline.core import InputError
from pipeline.files._categories import Key, codes_of, holds_numbers, key
from pipeline.files._dates import is_date
from pipeline.files._delimited import Delimited, checked_quotes
from pipeline.files._header import counts_up, is_index_name
from pipeline.files._numbers import MISSING, is_number, is_word
from pipeline.files._records import RECORDS
from pipeline.files._samples import Label, Layout
from pipeline.files._source import Source
from pipeline.files._table import Column, Table, filled, folded, is_text, numbered
from pipeline.files._texts import POLARITY

_ANY_TEXT = "text"  # a column of this name serves every model of texts
_FEWEST_ROWS = 5  # fewer sentences may have equally many commas by chance


@dataclass(frozen=True)
class ColumnMatcher:
    """Selects the columns that a layout needs from test data, or from data to predict."""

    layout: Layout
    extra: tuple[str, ...] = ()  # a test file's label, group and weights
    classes: Collection[Label] = ()  # by which a column of labels is told from inputs, or from the rest of a sentence

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The columns to find, in the order in which they are returned."""
        layout = self.layout
        inputs = layout.columns or ((_ANY_TEXT,) if layout.text else numbered(layout.seq_len * layout.n_cells))
        return tuple(dict.fromkeys(inputs + tuple(filter(None, (layout.id, layout.position))) + self.extra))

    @cached_property
    def nameless(self) -> bool:
        """Whether the training data had no names of its own."""
        return not self.layout.columns or self.layout.all_columns == numbered(len(self.layout.all_columns))

    @cached_property
    def _known(self) -> set[Key]:
        """The words that are data, and so no names."""
        if not self.layout.text:
            return {key(level) for levels in self.layout.levels.values() for level in levels}
        stars = POLARITY if {*self.classes} <= {*POLARITY.values()} else ()
        return {key(str(label)) for label in (*self.classes, *stars, *MISSING)}

    def chunks(self, source: Source) -> Iterator[Table]:
        """Reads the file in chunks that have just those columns, under the layout's names. None is empty."""
        if (kind := source.format()) in ("npz", "ts"):
            raise source.refuse("has numbers, and the training data had texts; give a file with a text on each line")
        return map(self.match, RECORDS[kind](source)) if kind in RECORDS else self._delimited_chunks(source)

    def match(self, table: Table) -> Table:
        """The same selection from a table that is already read, and has names. Its only strings are its texts."""
        strings = [number for number, array in enumerate(table.arrays) if is_text(array)]
        are_texts = self.layout.text and len(strings) == 1 and not (self.extra or self._find_texts(table.names))
        return self._select(table, strings if are_texts else self._find_named(table))

    def _select(self, table: Table, numbers: list[int]) -> Table:
        """One column may stand for all those of a text."""
        return table.select(numbers, (*self.names[: len(numbers) - len(self.extra)], *self.extra))

    def _delimited_chunks(self, source: Source) -> Iterator[Table]:
        layout, table = self.layout, None
        file = Delimited.find(source, None if layout.text or self.names[1:] else self.names[0])
        file, found = self._among_texts(file) if layout.text else (file, None)
        if first := next(chunks := file.chunks(), None):
            numbers, has_header = found or self._find(first)
            if not (has_header or layout.text):
                self._check_titles(file, numbers)
            is_too_wide = not (has_header or layout.text or self._order(len(first.names)))
            empty = [name for name in first.names if is_too_wide and not filled(first[name].values).any()]
            for table in filter(None, chain([first.take(slice(has_header, None))], chunks)):
                for column in (table[name] for name in empty if filled(table[name].values).any()):
                    raise column.refuse(filled(column.values).argmax(), "that is a column too many, so add a header")
                yield self._select(table if layout.text else checked_quotes(table), numbers)
        if table is None:
            problem = "no texts" if layout.text else "a header and no rows"
            raise source.refuse(f"has {problem}; it needs a row for each sample")

    def _find(self, head: Table) -> tuple[list[int], bool]:
        """The wanted columns in the first rows of delimited text, and whether they have a header."""
        header = head.source.reading.header
        if not (self._has_header(head) if header is None else header):
            return self._find_unnamed(head), False
        hint = f", or if {head.place(0)} is data, {head.source.spelling.header(False)}" if header is None else ""
        return self._find_named(replace(head, names=tuple(head.row(0))), hint), True

    def _has_header(self, table: Table) -> bool:
        first = table.row(0)
        has_data = any(is_number(cell) or is_date(cell) or key(cell) in self._known for cell in filter(None, first))
        if self.layout.text:  # its first row may be a sentence that commas have cut
            is_unique = not any(cell in array[1:].to_pylist() for cell, array in zip(first, table.arrays, strict=True))
            signs = (bool(self._find_texts(first)), _are_words(first), len(table) > 1)
            return counts_up(first) or (sum(signs) > 1 and (signs[0] or (is_unique and not has_data)))
        cells = {folded(cell) for cell in first}
        known = {folded(name) for name in (*self.names, *self.layout.all_columns) if not is_number(name)}
        named = {word for word in cells & known if key(word) not in self._known}
        if cells >= {folded(name) for name in self.names}:
            if named or any(map(is_word, self.names)) or (len(self.names) > 2 and not self.nameless):
                return True
            raise table.source.refuse_header(table.places[0])
        if named - {folded(self.layout.label or "")}:
            return True
        if counts_up(first):
            raise table.source.refuse_header(table.places[0])
        if has_data or not any(map(is_word, first)):
            return False
        if self.nameless and (len(self.layout.levels) == self.layout.n_cells or not all(map(is_word, first[1:]))):
            raise table.source.refuse_header(table.places[0])
        return True

    def _check_titles(self, file: Delimited, numbers: list[int]) -> None:
        """A row with only its first cell filled looks like a title, unless that is a word where numbers belong."""
        numeric = 0 in numbers and numbers.index(0) % self.layout.n_cells not in self.layout.levels
        for line, (first, *others) in enumerate(file.head[: file.start], 1):
            if first and len(others) >= max(*numbers, 1) and not (numeric and is_word(first) and not is_date(first)):
                raise file.source.refuse(f"has a title or a row in line {line}; remove the title, or add a header")

    def _find_named(self, table: Table, hint: str = "") -> list[int]:
        """By name, unless one side has no names of its own."""
        layout = self.layout
        if layout.text and (texts := self._find_texts(table.names)):
            return texts
        kept = [number for number, name in enumerate(table.names) if not is_index_name(name)]
        names = tuple(table.names[number] for number in kept)
        if not layout.columns and len(kept) == len(self.names) + 1:
            kept = [number for number in kept if folded(table.names[number]) not in ("y", "label", "class", "target")]
        counted = table.typed and names == numbered(len(names), start=0) and not set(self.names) <= set(names)
        renamed = (self.nameless or layout.text) and not (layout.columns and set(names) <= set(layout.all_columns))
        if counted or (renamed and not (layout.text and table.typed)):
            return self._find_placed(kept, table)
        exact: dict[str, list[int]] = {}
        loose: dict[str, list[int]] = {}
        trained = set(layout.all_columns)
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

    def _find_unnamed(self, table: Table) -> list[int]:
        """Empty columns are passed over if there are too many."""
        every = list(range(len(table.names)))
        used = [number for number in every if filled(table.arrays[number]).any()]
        if self._order(len(every)) is None:
            return self._find_placed(used, table)
        numbers = self._find_placed(every, table)
        if self._order(len(every) - 1) is not None:
            counter = table.arrays[0][:20].to_pylist()
            indexed = 0 in numbers and not self.nameless and tuple(counter) == numbered(max(len(counter), 3), start=0)
            if indexed or (every[-1] in numbers and every[-1] not in used):
                raise self._refuse(table, "has no header, and a first or last column that may not belong")
        if self.classes and not self.layout.text and self.layout.label in (order := self._order(len(every)) or ()):
            self._check_labels(table[table.names[order.index(self.layout.label)]])
        return numbers

    def _check_labels(self, column: Column) -> None:
        """An id in front, and no label, leaves a file as wide as the training file with every input out of place."""
        known = {key(text) for text in codes_of([str(label) for label in self.classes])}
        cells = [cell for cell in column.values[:100].to_pylist() if cell.casefold() not in MISSING]
        is_placeholder = len({*cells}) == 1 and (len(cells) > 1 or is_word(cells[0]))
        if cells and not is_placeholder and known.isdisjoint(map(key, cells)):
            found = f"has no header, and values such as {cells[0][:40]!r} where the training data had the label"
            column.table.source.warn("label", f"{found}; if its columns are not in the same order, add a header")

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

    def _find_texts(self, names: Sequence[str]) -> list[int] | None:
        places = {folded(name): number for number, name in enumerate(names)}
        for wanted in ([*map(folded, self.names)], [_ANY_TEXT, *map(folded, self.extra)]):
            if places.keys() >= set(wanted) and not all(map(is_number, wanted)):
                return [places[name] for name in wanted]
        return None

    def _among_texts(self, file: Delimited) -> tuple[Delimited, tuple[list[int], bool]]:
        """A file of texts is a table, or else has a text on each line, with commas and all."""
        lone = {_ANY_TEXT, "0", *(folded(name) for name in self.names if not is_number(name))}  # pandas calls one 0
        is_one_column = not self.extra and not file.head[0][1:] and folded(file.head[0][0]) in lone
        table, head = file.regular_from(file.start or 0)
        if not (head and self._has_header(head)):  # so there are no titles either
            table, head = file.regular_from(0)
        head = None if is_one_column else head
        is_sure = head and (
            file.separator == "\t" or len(head) >= _FEWEST_ROWS or (len(head) > 1 and _are_words(head.row(0)))
        )
        with suppress(InputError):
            if head and self._holds_texts(head, *(found := self._find(head)), bool(is_sure)):
                return replace(table, keeps_blank_rows=not self.extra), found
        if is_sure or self.extra:
            fix = f"or a header with {', '.join(map(repr, [_ANY_TEXT, *self.extra]))}"
            fix += "" if self.extra else ", or only a text on each line"
            raise file.source.refuse(f"has other columns than the training data; give it the same in order, {fix}")
        has_header = is_one_column if (header := file.source.reading.header) is None else header
        return file.as_lines(is_csv=has_header), ([0], has_header)

    def _holds_texts(self, head: Table, numbers: list[int], has_header: bool, is_sure: bool) -> bool:
        """Columns found by position have to hold what they should. In what surely is a table, labels may be new."""
        if self.extra or (has_header and self._find_texts(head.row(0))):
            return True
        if all(holds_numbers(head.arrays[number][has_header:]) for number in numbers):
            return False
        others = [array[has_header:].to_pylist() for number, array in enumerate(head.arrays) if number not in numbers]
        share = max((fmean(key(cell) in self._known for cell in cells) for cells in others if cells), default=0)
        is_placeholder = any(len({*cells}) == 1 < len(cells) for cells in others)
        return share == 1 or (
            is_sure and (share > 0.5 or is_placeholder or len(head.names) < len(self.layout.all_columns))
        )


def _are_words(cells: list[str]) -> bool:
    return all(len(cell.split()) <= 1 for cell in cells)
