"""From cells, which may be missing or categorical, to an encoder's inputs. All of it is learnt from training rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from pipeline.core import Dataset, Scaling, Tokens
from pipeline.files import Cells, Label, Layout, Samples
from pipeline.model._reduction import Reduction
from pipeline.pretrained import Embedder

MOST_LEVELS = 32  # of a categorical column; rarer ones are told apart from these, but not from each other


@dataclass(frozen=True, kw_only=True)
class UserDataset(Dataset):
    """Rows of a user's file or frame. Its x are still cells, which a `Preprocessor` turns into an encoder's inputs."""

    layout: Layout
    classes: tuple[Label, ...]
    embedder: Embedder | None = None  # whose states the cells are, if the samples are texts
    lengths: np.ndarray | None = None  # of sequences that a reader has padded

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


class Indicator(NamedTuple):
    """1 where a token's cell has this level, or with None where it is missing."""

    cell: int
    level: str | None


PADDING = Indicator(-1, None)
"""1 past a sequence's end, and from where all its values are missing. It comes last."""


@dataclass(frozen=True)
class Preprocessor:
    """A token becomes its numbers, with a missing one replaced by `fill`, followed by the indicators."""

    layout: Layout  # with only the levels that have an indicator
    fill: Float[np.ndarray, "seq number"]
    indicators: tuple[Indicator, ...]
    scaling: Scaling | None
    reduction: Reduction | None = None  # of texts, whose cells are a pretrained model's states

    @classmethod
    def of(cls, training: Dataset, is_shared: bool = False) -> "Preprocessor":
        """Only a user's cells need any. A synthetic task's inputs, and texts, are taken as they are."""
        if isinstance(training, UserDataset):
            return cls.fit(training.x, training.layout, training.embedder, is_shared, training.lengths)
        layout = Layout(*training.x.shape[1:]) if training.x.ndim == 3 else Layout(1, 0, text=True)
        return cls(layout, np.zeros((layout.seq_len, layout.n_cells)), (), None)

    @classmethod
    def fit(
        cls,
        cells: Cells,
        layout: Layout,
        embedder: Embedder | None = None,
        is_shared: bool = False,
        lengths: np.ndarray | None = None,
    ) -> "Preprocessor":
        """With `is_shared`, all positions are filled in and scaled alike, and padding is marked."""
        if reduction := Reduction.fit(cells, embedder) if embedder else None:
            cells = reduction(cells)
            layout = replace(layout, seq_len=cells.shape[1], n_cells=cells.shape[2])
        is_padding = _padding(cells, lengths) if is_shared or embedder else np.zeros((1, 1), bool)
        if is_padding.any():
            cells = np.where(is_padding[..., None], np.nan, cells)
        levels = {cell: _commonest(cells[..., cell], names) for cell, names in layout.levels.items()}
        indicators = [Indicator(cell, level) for cell in sorted(levels) for level in levels[cell]]
        has_gaps = (np.isnan(cells) & ~is_padding[..., None]).any(axis=(0, 1))
        indicators += [Indicator(int(cell), None) for cell in np.flatnonzero(has_gaps)]
        indicators += [PADDING] if is_padding.any() else []
        numbers = np.ma.masked_invalid(cells[..., _numeric(layout)])
        samples = numbers.reshape(cells[..., 0].size, 1, numbers.shape[2]) if is_shared else numbers
        fill = np.broadcast_to(np.ma.median(samples, axis=0).filled(0), numbers.shape[1:])
        unscaled = cls(replace(layout, levels=levels), fill.copy(), tuple(indicators), None)
        x = unscaled(cells, layout)
        scaling = Scaling.fit(x, is_shared)
        if is_shared and is_padding.any() and not is_padding.all():
            # Much padding would narrow the range of the real tokens. Only its own mark is scaled on all of them.
            real = Scaling.fit(x[~is_padding][:, None, :-1])
            for name, array in vars(real).items():
                getattr(scaling, name)[:, :-1] = array
        return replace(unscaled, scaling=scaling, reduction=reduction)

    @staticmethod
    def widest(cells: Cells, layout: Layout) -> int:
        """The largest d that a fit to some of these rows can give, without the mark of padding."""
        n_levels = sum(min(len(names), MOST_LEVELS) for names in layout.levels.values())
        return len(_numeric(layout)) + n_levels + int(np.isnan(cells).any(axis=(0, 1)).sum())

    def __call__(self, cells: Cells, layout: Layout, lengths: np.ndarray | None = None) -> Tokens:
        """`layout` is that of the cells, whose categories may be numbered differently from the training rows'."""
        if self.reduction:
            cells = self.reduction(cells)
        if PADDING in self.indicators:
            cells = np.where(_padding(cells, lengths)[..., None], np.nan, cells)
        x = cells[..., _numeric(layout)] if layout.levels else cells
        if (missing := np.isnan(x)).any():
            x = np.where(missing, self.fill, x)
        if self.indicators:
            x = np.dstack([x, *(_indicated(cells, layout, indicator) for indicator in self.indicators)])
        return self.scaling(x) if self.scaling else x

    def transform(self, data: Dataset) -> Dataset:
        if not isinstance(data, UserDataset):
            return data
        x = self(data.x, data.layout, data.lengths)
        padding = x.shape[2] - 1 if PADDING in self.indicators else None
        return Dataset(x, data.y, data.posterior, data.n_classes, padding, data.weights)

    @property
    def d_token(self) -> int:
        """Of the encoder's inputs."""
        return len(_numeric(self.layout)) + len(self.indicators)

    def cells_behind(self, inputs: np.ndarray) -> list[int]:
        """Those of a token's cells from which these of the encoder's inputs come."""
        cells = np.array([*_numeric(self.layout), *(indicator.cell for indicator in self.indicators)])
        return sorted(set(cells[inputs].tolist()) - {PADDING.cell})

    def names(self) -> list[list[str]]:
        """Of the encoder's inputs, by token."""

        def name(position: int, cell: int, level: str | None) -> str:
            if (cell, level) == PADDING:
                return f"token {position} is padding"
            return f"{self.layout.name(position, cell)} is {'missing' if level is None else level}"

        return [
            [self.layout.name(position, cell) for cell in _numeric(self.layout)]
            + [name(position, *indicator) for indicator in self.indicators]
            for position in range(self.layout.seq_len)
        ]


def _numeric(layout: Layout) -> list[int]:
    return [cell for cell in range(layout.n_cells) if cell not in layout.levels]


def _commonest(codes: np.ndarray, names: tuple[str, ...]) -> tuple[str, ...]:
    seen, counts = np.unique(codes[codes >= 0].astype(int), return_counts=True)
    return tuple(names[code] for code in sorted(seen[np.argsort(-counts, kind="stable")[:MOST_LEVELS]]))


def _padding(cells: Cells, lengths: np.ndarray | None = None) -> np.ndarray:
    is_empty = np.isnan(cells).all(axis=2)
    if lengths is not None:
        is_empty |= np.arange(cells.shape[1]) >= lengths[:, None]
    return np.logical_and.accumulate(is_empty[:, ::-1], axis=1)[:, ::-1]


def _indicated(cells: Cells, layout: Layout, indicator: Indicator) -> np.ndarray:
    if indicator == PADDING:
        return _padding(cells)
    values = cells[..., indicator.cell]
    if indicator.level is None:
        return np.isnan(values)
    names = layout.levels[indicator.cell]
    return values == names.index(indicator.level) if indicator.level in names else np.zeros(values.shape, bool)
