"""Finding a layout's texts in another file, which may also be nothing but a text on each line."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from pipeline.core import InputError
from pipeline.files._categories import Key, holds_numbers, key
from pipeline.files._header import counts_up, is_index_name
from pipeline.files._numbers import MISSING, is_number
from pipeline.files._prose import Prose, first_line, line_chunks
from pipeline.files._records import jsonl_chunks, parquet_chunks
from pipeline.files._samples import Label, Layout
from pipeline.files._source import Source
from pipeline.files._table import Table, filled, folded, is_text
from pipeline.files._texts import POLARITY

_ANY_TEXT = "text"  # a column of this name serves every model
_FEWEST_ROWS = 5  # fewer sentences may have equally many commas by chance

_Found = tuple[list[int], bool]
"""The wanted columns, and whether they have a header."""


@dataclass(frozen=True)
class TextColumnMatcher:
    """Selects the columns of texts that a layout needs from a test file, or from a file to predict."""

    layout: Layout
    classes: Collection[Label] = ()  # by which a column of labels is told from the rest of a sentence
    extra: tuple[str, ...] = ()  # a test file's label and group

    def chunks(self, source: Source, header: bool | None) -> Iterator[Table]:
        """Reads the file in chunks that have the columns of texts, followed by `extra`."""
        kind = source.format()
        if kind in ("npz", "ts"):
            raise source.refuse("has numbers, and the training data had texts; give a file with a text on each line")
        if kind != "csv":
            return map(self.match, parquet_chunks(source) if kind == "parquet" else jsonl_chunks(source))
        is_one_column = not self.extra and folded(first_line(source)) in self._names_of_one_column()
        file = None if is_one_column else Prose.find(source)
        if file and header is not False and _may_have_names(file) and (numbers := self._named(file.head.row(0))):
            return self._selected(file, numbers, has_header=True)
        if file and (found := self._placed(file)):
            return self._selected(file, found[0], found[1] if header is None else header)
        if self.extra or (file and _is_surely_a_table(file)):
            raise self._refuse(source)
        return _some(source, line_chunks(source, is_one_column if header is None else header))

    def match(self, table: Table) -> Table:
        """The same selection from a table that is already read, and has names."""
        if numbers := self._named(table.names):
            return self._select(table, numbers)
        if not self.extra and len(texts := [n for n, array in enumerate(table.arrays) if is_text(array)]) == 1:
            return self._select(table, texts)
        raise self._refuse(table.source)

    def _names_of_one_column(self) -> set[str]:
        """pandas calls a Series 0."""
        return {_ANY_TEXT, "0", *(folded(name) for name in self.layout.columns if not is_number(name))}

    def _named(self, names: Sequence[str]) -> list[int] | None:
        places = {folded(name): number for number, name in enumerate(names)}
        for texts in (self.layout.columns, (_ANY_TEXT,)):
            wanted = [folded(name) for name in (*texts, *self.extra)]
            if places.keys() >= set(wanted) and not all(map(is_number, wanted)):
                return [places[name] for name in wanted]
        return None

    def _placed(self, file: Prose) -> _Found | None:
        """The columns stand as in training: all, all but the label, or only the texts."""
        layout, head, first = self.layout, file.head, file.head.row(0)
        wanted, label = (*layout.columns, *self.extra), layout.label or ""
        is_indexed = is_index_name(first[0]) and holds_numbers(head.arrays[0][1:]) and _are_single_words(first)
        every = list(range(int(is_indexed), file.width))
        used = [number for number in every if filled(head.arrays[number]).any()]
        for order in (layout.all_columns, [name for name in layout.all_columns if name != label], layout.columns):
            places = dict(zip(order, every if len(every) == len(order) else used, strict=False))
            if len(order) not in (len(every), len(used)) or not places.keys() >= set(wanted):
                continue
            if all(holds_numbers(head.arrays[places[name]]) for name in layout.columns):
                continue
            labels = head.arrays[places[label]].to_pylist() if label in places else None
            is_named = labels is not None and _are_single_words(first) and self._names_its_column(labels)
            has_header = is_indexed or counts_up(first) or is_named
            if self.extra or (self._are_labels(labels[has_header:], file) if labels else _is_surely_a_table(file)):
                return [places[name] for name in wanted], has_header
        return None

    def _names_its_column(self, cells: list[str]) -> bool:
        return key(cells[0]) not in self._labels and cells[0] not in cells[1:]

    def _are_labels(self, cells: list[str], file: Prose) -> bool:
        """In what is surely a table, some may be new, or all one placeholder."""
        n_known = sum(key(cell) in self._labels for cell in cells)
        if n_known == len(cells):
            return True
        return _is_surely_a_table(file) and (2 * n_known > len(cells) or len({*cells}) == 1 < len(cells))

    @cached_property
    def _labels(self) -> set[Key]:
        stars = POLARITY if {*self.classes} <= {*POLARITY.values()} else ()
        return {key(str(label)) for label in (*self.classes, *stars, *MISSING)}

    def _selected(self, file: Prose, numbers: list[int], has_header: bool) -> Iterator[Table]:
        chunks = file.chunks(keeps_empty_rows=not self.extra)
        first = next(chunks).take(slice(int(has_header), None))
        return _some(file.source, (self._select(table, numbers) for table in chain([first], chunks) if table))

    def _select(self, table: Table, numbers: list[int]) -> Table:
        return table.select(numbers, (*self.layout.columns[: len(numbers) - len(self.extra)], *self.extra))

    def _refuse(self, source: Source) -> InputError:
        names = [name for name in (*self.layout.columns, *self.extra) if not is_number(name)]
        header = f", or a header with {', '.join(map(repr, names or [_ANY_TEXT]))}" * bool(names or not self.extra)
        lines = ", or only a text on each line" * (not self.extra)
        return source.refuse(
            f"has other columns than the training data; give it the same in the same order{header}{lines}"
        )


def _is_surely_a_table(file: Prose) -> bool:
    """And not a few sentences that happen to have equally many commas."""
    has_names = len(file.head) > 1 and _are_single_words(file.head.row(0))
    return file.separator == "\t" or len(file.head) >= _FEWEST_ROWS or has_names


def _may_have_names(file: Prose) -> bool:
    return len(file.head) > 1 or _are_single_words(file.head.row(0))


def _are_single_words(cells: list[str]) -> bool:
    return all(len(cell.split()) <= 1 for cell in cells)


def _some(source: Source, chunks: Iterator[Table]) -> Iterator[Table]:
    if (first := next(chunks, None)) is None:
        raise source.refuse("has no texts; it needs a row for each")
    return chain([first], chunks)
