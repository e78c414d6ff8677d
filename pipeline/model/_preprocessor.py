"""From cells, which may be missing or categorical, to an encoder's inputs. All of it is learnt from training rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from pipeline.core import Dataset, Scaling, Tokens
from pipeline.files import Cells, Label, Layout, Samples
from pipeline.model._levels import kept_levels, on_merged_levels
from pipeline.model._reduction import Reduction
from pipeline.pretrained import Embedder

_NUMBERS_AT_ONCE = 2**22  # of a batch's inputs


@dataclass(frozen=True, kw_only=True)
class UserDataset(Dataset):
    """Rows of a user's file or frame. Its x are still cells, which a `Preprocessor` turns into an encoder's inputs."""

    layout: Layout
    classes: tuple[Label, ...]
    embedder: Embedder | None = None  # whose states the cells are, if the samples are texts
    lengths: np.ndarray | None = None  # of sequences that a reader has padded
    n_rows: int = 0  # of a study's largest fit, whose limit on levels then holds at every sample size

    @classmethod
    def of(cls, samples: Samples, rows: np.ndarray, embedder: Embedder | None = None) -> "UserDataset":
        assert samples.labels is not None
        # Sums round by the order in memory, which is the reader's affair and must not change a result.
        cells, labels = np.ascontiguousarray(samples.cells[rows]), samples.labels[rows].astype(np.float64)
        classes, lengths = samples.classes, None if samples.lengths is None else samples.lengths[rows]
        return cls(
            cells,
            labels,
            None,
            len(classes),
            layout=samples.layout,
            classes=classes,
            embedder=embedder,
            lengths=lengths,
            weights=None if samples.weights is None else samples.weights[rows],
        )

    def take(self, rows: np.ndarray) -> Dataset:
        lengths = None if self.lengths is None else self.lengths[rows]
        return Dataset.take(replace(self, lengths=lengths), rows)


def classes_of(data: Dataset) -> tuple[Label, ...]:
    return data.classes if isinstance(data, UserDataset) else tuple(range(data.n_classes))


class Indicator(NamedTuple):
    """1 where a token's cell has this level, or with None where it is missing."""

    cell: int
    level: str | None


PADDING = Indicator(-1, None)
"""1 past a sequence's end, and from where all its values are missing. It comes last."""

Marks = Bool[np.ndarray, "sample seq indicator"]


@dataclass(frozen=True)
class Preprocessor:
    """A token becomes its numbers, with a missing one replaced by `fill`, followed by the indicators."""

    layout: Layout  # with only the levels that have an indicator
    fill: Float[np.ndarray, "seq number"]
    indicators: tuple[Indicator, ...]
    scaling: Scaling | None
    reduction: Reduction | None = None  # of texts, whose cells are a pretrained model's states
    note: str = ""  # on the levels that were merged; a file does not keep it

    @classmethod
    def of(cls, training: Dataset, is_shared: bool = False) -> "Preprocessor":
        """Only a user's cells need any. A synthetic task's inputs, and texts, are taken as they are."""
        if isinstance(training, UserDataset):
            return cls.fit(training.x, training.layout, training.embedder, is_shared, training.lengths, training.n_rows)
        layout = Layout(*training.x.shape[1:]) if training.x.ndim == 3 else Layout(1, 0, text=True)
        return cls(layout, np.zeros((layout.seq_len, layout.n_cells)), (), None)

    @classmethod
    def passing(cls, training: Dataset) -> "Preprocessor":
        """For a classifier that prepares cells itself. It only reduces texts, and marks padding and leaves it empty.

        A category stays its place among the levels, so all rows need the layout of these.
        """
        if not isinstance(training, UserDataset):
            return cls.of(training)
        reduction = Reduction.fit(training.x, training.embedder) if training.embedder else None
        cells = reduction(training.x) if reduction else training.x
        is_padded = cells.shape[1] > 1 and _padding(cells, training.lengths).any()
        return cls(
            Layout(*cells.shape[1:]), np.full(cells.shape[1:], np.nan), (PADDING,) * bool(is_padded), None, reduction
        )

    @classmethod
    def fit(
        cls,
        cells: Cells,
        layout: Layout,
        embedder: Embedder | None = None,
        is_shared: bool = False,
        lengths: np.ndarray | None = None,
        n_rows: int = 0,
    ) -> "Preprocessor":
        """With `is_shared`, all positions are filled in and scaled alike, and padding is marked."""
        if reduction := Reduction.fit(cells, embedder) if embedder else None:
            cells = reduction(cells)
            layout = replace(layout, seq_len=cells.shape[1], n_cells=cells.shape[2])
        is_padding = _padding(cells, lengths) if is_shared or embedder else np.zeros((1, 1), bool)
        if is_padding.any():
            cells = np.where(is_padding[..., None], np.nan, cells)
        levels = kept_levels(cells, layout, n_rows := n_rows or len(cells))
        indicators = [Indicator(cell, level) for cell in sorted(levels) for level in levels[cell]]
        has_gaps = (np.isnan(cells) & ~is_padding[..., None]).any(axis=(0, 1))
        indicators += [Indicator(int(cell), None) for cell in np.flatnonzero(has_gaps)]
        indicators += [PADDING] if is_padding.any() else []
        numbers = np.ma.masked_invalid(cells[..., layout.numeric_cells])
        samples = numbers.reshape(cells[..., 0].size, 1, numbers.shape[2]) if is_shared else numbers
        fill = np.broadcast_to(np.ma.median(samples, axis=0).filled(0), numbers.shape[1:])
        unscaled = cls(replace(layout, levels=levels), fill.copy(), tuple(indicators), None)
        x, marks = unscaled._numbers(cells), unscaled._marker(layout)(cells)
        if is_shared and is_padding.any() and not is_padding.all():
            # Much padding would narrow the range of the real tokens. Only its own mark is scaled on all of them.
            of_real = Scaling.fit(x[~is_padding][:, None]), Scaling.of_flags(marks[~is_padding][:, None, :-1])
            parts = [*of_real, Scaling.of_flags(marks[..., -1:], is_shared)]
        else:
            parts = [Scaling.fit(x, is_shared), Scaling.of_flags(marks, is_shared)]
        note = on_merged_levels(cells, layout, levels, n_rows)
        return replace(unscaled, scaling=Scaling.joined(parts, layout.seq_len), reduction=reduction, note=note)

    @staticmethod
    def preview(samples: Samples, rows: np.ndarray) -> tuple[int, str]:
        """Of a study's fits to these rows: the largest d without the mark of padding, and the note of a fit to all."""
        layout, n_gaps = samples.layout, int(np.isnan(samples.cells).any(axis=(0, 1)).sum())
        if not layout.levels:
            return layout.n_cells + n_gaps, ""
        levels = kept_levels(cells := samples.cells[rows], layout, len(rows))
        d_token = len(layout.numeric_cells) + sum(map(len, levels.values())) + n_gaps
        return d_token, on_merged_levels(cells, layout, levels, len(rows))

    def __call__(self, cells: Cells, layout: Layout, lengths: np.ndarray | None = None) -> Tokens:
        """`layout` is that of the cells, whose categories may be numbered differently from the training rows'."""
        return self._inputs(self._tokens(cells, lengths), self._marker(layout))

    def in_batches(self, cells: Cells, layout: Layout, lengths: np.ndarray | None = None) -> Iterator[Tokens]:
        """The same, some rows at a time: with many levels, the inputs take far more memory than the cells."""
        cells, marker = self._tokens(cells, lengths), self._marker(layout)
        step = max(_NUMBERS_AT_ONCE // max(cells.shape[1] * self.d_token, 1), 1)
        for start in range(0, max(len(cells), 1), step):
            yield self._inputs(cells[start : start + step], marker)

    def _tokens(self, cells: Cells, lengths: np.ndarray | None) -> Cells:
        if self.reduction:
            cells = self.reduction(cells)
        return np.where(_padding(cells, lengths)[..., None], np.nan, cells) if PADDING in self.indicators else cells

    def _inputs(self, cells: Cells, marker: Callable[[Cells], Marks]) -> Tokens:
        numbers = self._numbers(cells)
        if not self.indicators:
            return self.scaling(numbers) if self.scaling else numbers
        n_numbers, ends = numbers.shape[2], np.zeros((2, cells.shape[1], self.d_token))
        ends[1] = 1
        off, on = (self.scaling(ends) if self.scaling else ends)[..., n_numbers:]
        x = np.empty((*cells.shape[:2], self.d_token))
        x[..., :n_numbers] = self.scaling.first(n_numbers)(numbers) if self.scaling else numbers
        x[..., n_numbers:] = off
        np.copyto(x[..., n_numbers:], on, where=marker(cells))
        return x

    def _numbers(self, cells: Cells) -> Float[np.ndarray, "sample seq number"]:
        x = cells[..., self.layout.numeric_cells] if self.layout.levels else cells
        return np.where(missing, self.fill, x) if (missing := np.isnan(x)).any() else x

    def _marker(self, layout: Layout) -> Callable[[Cells], Marks]:
        """What finds the indicators in cells of this layout."""
        place_of, nowhere = {one: place for place, one in enumerate(self.indicators)}, len(self.indicators)
        # By code. The last is for -1, which is a category that the layout does not know.
        places = {
            cell: np.array([*(place_of.get(Indicator(cell, name), nowhere) for name in names), nowhere])
            for cell, names in layout.levels.items()
        }
        of_gaps = {cell: place for (cell, level), place in place_of.items() if level is None}

        def marks_of(cells: Cells) -> Marks:
            marks = np.zeros((*cells.shape[:2], nowhere + 1), bool)
            for cell, by_code in places.items():
                codes = np.nan_to_num(cells[..., cell, None], nan=-1).astype(np.intp)
                np.put_along_axis(marks, by_code[codes], True, axis=2)
            for cell, place in of_gaps.items():
                marks[..., place] = _padding(cells) if cell == PADDING.cell else np.isnan(cells[..., cell])
            return marks[..., :-1]

        return marks_of

    def transform(self, data: Dataset) -> Dataset:
        if not isinstance(data, UserDataset):
            return data
        x = self(data.x, data.layout, data.lengths)
        padding = x.shape[2] - 1 if PADDING in self.indicators else None
        return Dataset(x, data.y, data.posterior, data.n_classes, padding, data.weights)

    @property
    def d_token(self) -> int:
        """Of the encoder's inputs."""
        return len(self.layout.numeric_cells) + len(self.indicators)

    def cells_behind(self, inputs: np.ndarray) -> list[int]:
        """Those of a token's cells from which these of the encoder's inputs come."""
        cells = np.array([*self.layout.numeric_cells, *(indicator.cell for indicator in self.indicators)])
        return sorted(set(cells[inputs].tolist()) - {PADDING.cell})

    def names(self) -> list[list[str]]:
        """Of the encoder's inputs, by token."""

        def name(position: int, cell: int, level: str | None) -> str:
            if (cell, level) == PADDING:
                return f"token {position} is padding"
            return f"{self.layout.name(position, cell)} is {'missing' if level is None else level}"

        return [
            [self.layout.name(position, cell) for cell in self.layout.numeric_cells]
            + [name(position, *indicator) for indicator in self.indicators]
            for position in range(self.layout.seq_len)
        ]


def _padding(cells: Cells, lengths: np.ndarray | None = None) -> np.ndarray:
    is_empty = np.isnan(cells).all(axis=2)
    if lengths is not None:
        is_empty |= np.arange(cells.shape[1]) >= lengths[:, None]
    return np.logical_and.accumulate(is_empty[:, ::-1], axis=1)[:, ::-1]
