"""Finding a layout's texts in another file, which may also be nothing but a text on each line."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import chain

from pipeline.files._header import counts_up, is_index_name
from pipeline.files._numbers import MISSING, is_number
from pipeline.files._prose import Prose, are_names, first_line, line_chunks
from pipeline.files._records import jsonl_chunks, parquet_chunks
from pipeline.files._samples import Label, Layout
from pipeline.files._source import Source
from pipeline.files._table import Table, filled, folded, is_text

_ANY_TEXT = "text"  # a column of this name serves every model
_FEWEST_ROWS = 5  # fewer lines may have equally many commas by chance


@dataclass(frozen=True)
class WantedTexts:
    layout: Layout
    classes: Collection[Label] = ()  # by which a column of labels is told from the rest of a sentence
    extra: tuple[str, ...] = ()  # a test file's label and group

    def chunks(self, source: Source, header: bool | None) -> Iterator[Table]:
        """With the columns of texts, followed by `extra`."""
        kind = source.format()
        if kind in ("npz", "ts"):
            raise source.refuse("has numbers, and the training data had texts; give a file with a text on each line")
        if kind != "csv":
            return map(self.among, parquet_chunks(source) if kind == "parquet" else jsonl_chunks(source))
        is_one_column = not self.extra and folded(first_line(source)) in self._lone_names()
        file = None if is_one_column else Prose.find(source)
        if file and (found := self._find_in(file, header)):
            return self._selected(file, *found)
        if self.extra or (file and (file.separator == "\t" or len(file.head) >= _FEWEST_ROWS)):
            raise self._refuse(source)
        return _some(source, line_chunks(source, is_one_column if header is None else header))

    def among(self, table: Table) -> Table:
        if numbers := self._named(table.names):
            return self._select(table, numbers)
        if not self.extra and len(texts := [n for n, array in enumerate(table.arrays) if is_text(array)]) == 1:
            return self._select(table, texts)
        raise self._refuse(table.source)

    def _lone_names(self) -> set[str]:
        return {_ANY_TEXT, *(folded(name) for name in self.layout.columns if not is_number(name))}

    def _named(self, names: Collection[str]) -> list[int] | None:
        places = {folded(name): number for number, name in enumerate(names)}
        for texts in (self.layout.columns, (_ANY_TEXT,)):
            wanted = [folded(name) for name in (*texts, *self.extra)]
            if places.keys() >= set(wanted) and not all(map(is_number, wanted)):
                return [places[name] for name in wanted]
        return None

    def _find_in(self, file: Prose, header: bool | None) -> tuple[list[int], bool] | None:
        """The wanted columns, and whether there is a header. Without their names, they stand as in training."""
        layout, head, first = self.layout, file.head, file.head.row(0)
        if header is not False and (numbers := self._named(first)):
            return numbers, True
        used = [number for number, array in enumerate(head.arrays) if filled(array).any()]
        unindexed = used[1:] if is_index_name(first[0]) and used[:1] == [0] else used
        unlabelled = tuple(name for name in layout.all_columns if name != layout.label)
        for order in (layout.all_columns, unlabelled, layout.columns):
            present = next((some for some in (range(file.width), used, unindexed) if len(some) == len(order)), ())
            places = dict(zip(order, present, strict=False))
            if not places.keys() >= {*layout.columns, *self.extra}:
                continue
            has_header = counts_up(first) or (present is unindexed and present != used)
            if layout.label in places:
                top, *others = map(self._is_label, head.arrays[places[layout.label]].to_pylist())
                if file.separator != "\t" and not self.extra and 2 * (top + sum(others)) < len(head):
                    continue
                has_header |= not top and are_names(first)
            return [places[name] for name in (*layout.columns, *self.extra)], has_header if header is None else header
        return None

    def _is_label(self, cell: str) -> bool:
        return is_number(cell) or folded(cell) in (*MISSING, *(folded(str(label)) for label in self.classes))

    def _selected(self, file: Prose, numbers: list[int], has_header: bool) -> Iterator[Table]:
        chunks = file.chunks()
        first = next(chunks).take(slice(int(has_header), None))
        return _some(file.source, (self._select(table, numbers) for table in chain([first], chunks) if table))

    def _select(self, table: Table, numbers: list[int]) -> Table:
        texts = self.layout.columns[: len(numbers) - len(self.extra)]
        return replace(table.select(numbers), names=(*texts, *self.extra))

    def _refuse(self, source: Source) -> Exception:
        names = [name for name in (*self.layout.columns, *self.extra) if not is_number(name)]
        header = f", or a header with {', '.join(map(repr, names or [_ANY_TEXT]))}" * bool(names or not self.extra)
        lines = ", or only a text on each line" * (not self.extra)
        return source.refuse(
            f"has other columns than the training data; give it the same in the same order{header}{lines}"
        )


def _some(source: Source, chunks: Iterator[Table]) -> Iterator[Table]:
    if (first := next(chunks, None)) is None:
        raise source.refuse("has no texts; it needs a row for each")
    return chain([first], chunks)
