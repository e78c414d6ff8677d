"""Sums over the rows in PyTorch. The rows are copied to the device once, and only the totals come back.

A pass queues all its blocks before it reads anything, so the host waits for the device once.
"""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from itertools import accumulate, pairwise

import numpy as np
import torch
from torch import Tensor

from pipeline.learners._grow._backend import TYPICAL_ROWS, Batch, Point, labels_and_weights
from pipeline.learners._grow._torch_evaluation import DeviceColumns, DeviceEvaluation, DeviceModel, upload
from pipeline.splines import Columns

# Fixed, and not set by the free memory: another size of block would round differently, and give another model.
_MOST_NUMBERS = 2**26  # in an array of a block, which holds some four at a time
_CANDIDATES = 128  # about the most columns of a pass
_SLAB = 1024  # the fewest samples in one part of a matrix product
_PARTIAL_SUMS = 2**20  # enough results of one matrix product to occupy a large card


class TorchBackend:
    """Takes as many batches at once as bounded memory allows, so that each operation is worth its launch."""

    def __init__(self, batches: list[Batch], varying: list[int], n_scanned: int, device: str) -> None:
        self._rows = _DeviceRows(batches, varying, n_scanned, torch.device(device))
        self._last: TorchBlock | None = None  # the passes of a round mostly read the same point

    def add_up(
        self, point: Point, n_batches: int, add: Callable[..., None], totals: Sequence[np.ndarray], serial: bool
    ) -> None:
        sums = [torch.zeros_like(torch.from_numpy(total), device=self._rows.device) for total in totals]
        self._for_each_block(point, n_batches, lambda block: add(block, *sums))
        for total, part in zip(totals, sums, strict=True):
            total += part.cpu().numpy()

    def residual(self, point: Point, n_batches: int) -> Tensor:
        parts: list[Tensor] = []
        self._for_each_block(point, n_batches, lambda block: parts.append(block.residual))
        return torch.cat(parts)

    def _for_each_block(self, point: Point, n_batches: int, take: Callable[["TorchBlock"], None]) -> None:
        if self._last and self._last.model.plan is point.plan and self._last.model.parameters is point.parameters:
            model = self._last.model
        else:
            model = DeviceModel(point.plan, point.parameters, self._rows.device)
        columns = cache(partial(DeviceColumns, model))  # uploaded once for all blocks
        width = len(point.parameters) + len(point.plan.factors) + _CANDIDATES
        at_once = max(_MOST_NUMBERS // (width * self._rows.starts[1]), 1)
        for first in range(0, n_batches, at_once):
            batches = slice(first, min(first + at_once, n_batches))
            if not (self._last and self._last.model is model and self._last.batches == batches):
                self._last = None  # or two would be held at once
                self._last = TorchBlock(self._rows, batches, model, columns)
            take(self._last)


class _DeviceRows:
    """All batches side by side. `starts` has each one's first row, and then the end."""

    def __init__(self, batches: list[Batch], varying: list[int], n_scanned: int, device: torch.device) -> None:
        self.device, self._varying, self._n_scanned = device, varying, n_scanned
        self.starts = [0, *accumulate(len(batch.y) for batch in batches)]
        self.inputs = torch.empty(len(batches[0].inputs), self.starts[-1], dtype=torch.float64, device=device)
        for (start, stop), batch in zip(pairwise(self.starts), batches, strict=True):
            self.inputs[:, start:stop].copy_(torch.from_numpy(batch.inputs).to(device))
        y, weights = labels_and_weights(batches)
        self.y = upload(y, np.float64, device)
        self.roots = None if weights is None else upload(np.sqrt(weights), np.float64, device)
        leading = torch.arange(min(TYPICAL_ROWS, len(batches[-1].y)), device=device)
        self.typical_rows = upload(self.starts[:-1], np.int64, device)[:, None] + leading

    @cached_property
    def contrasts(self) -> Tensor:
        """`Contrasts` of the scanned batches."""
        varying = upload(self._varying, np.int64, self.device)
        reference = self.inputs[:, : self.starts[1]].index_select(0, varying).sort().values
        contrasts = reference.new_empty(2, len(varying), self.starts[self._n_scanned], dtype=torch.float32)
        for start, stop in pairwise(self.starts[: self._n_scanned + 1]):
            ranks = torch.searchsorted(reference, self.inputs[:, start:stop].index_select(0, varying))
            trend, bend = contrasts[:, :, start:stop]
            _standardise(ranks.float(), trend)
            _standardise(trend.abs(), bend)
        return contrasts


class TorchBlock:
    def __init__(
        self, rows: _DeviceRows, batches: slice, model: DeviceModel, columns: Callable[..., DeviceColumns]
    ) -> None:
        self._all, self.batches, self.model, self._tables = rows, batches, model, columns
        self._own = slice(rows.starts[batches.start], rows.starts[batches.stop])
        self._at = DeviceEvaluation(model, rows.inputs[:, self._own])
        self.residual = self._weighted(rows.y[self._own] - self._at.output)

    def _weighted(self, rows: Tensor) -> Tensor:
        return rows if self._all.roots is None else rows * self._all.roots[self._own]

    @property
    def jacobian(self) -> Tensor:
        return self._weighted(self._at.jacobian)

    @property
    def contrasts(self) -> Tensor:
        return self._all.contrasts[:, :, self._own]

    def columns(self, columns: Columns) -> tuple[Tensor, Tensor]:
        tables = self._tables(columns)
        rows, weights = self._at.columns(tables, self._at.variables(tables))
        return self._weighted(rows), weights

    def deviance(self, bounds: tuple[float, float]) -> Tensor:
        each = (self._all.y[self._own] - self._at.output.clamp(*bounds)).abs_().neg_().log1p_()
        return -2 * self._weighted(self._weighted(each)).sum()

    def signals(self, rows: Tensor) -> Tensor:
        return torch.mul(rows, self.residual, out=torch.empty_like(rows, dtype=torch.float32))

    def dots(self, left: Tensor, right: Tensor) -> Tensor:
        """A GPU divides a product by its results. Where those are few, it gets several slabs of samples at once."""
        n_slabs = min(left.shape[1] // _SLAB, _PARTIAL_SUMS // (len(left) * len(right)))
        if n_slabs < 2:
            return left @ right.T
        even = left.shape[1] // n_slabs * n_slabs
        lefts, rights = (rows[:, :even].unflatten(1, (n_slabs, -1)).transpose(0, 1) for rows in (left, right))
        return torch.bmm(lefts, rights.mT).sum(0).addmm_(left[:, even:], right[:, even:].T)

    def alignments(self, rows: Tensor) -> Tensor:
        return self.dots(rows, self.residual[None])[:, 0]

    def squares(self, rows: Tensor) -> Tensor:
        return torch.linalg.vector_norm(rows, dim=1).square_()

    def nonzeros(self, rows: Tensor, most: int) -> Tensor:
        return torch.linalg.vector_norm(rows, ord=0, dim=1).clamp_(max=most)

    def typical(self, weights: Tensor) -> Tensor:
        places = self._all.typical_rows[self.batches] - self._own.start
        squares = weights.index_select(1, places.flatten()).square_().unflatten(1, places.shape)
        return (squares.square().sum(2) / (squares.sum(2) + 1e-100)).sqrt_().sum(1)

    def add_moments(self, parents: Columns, variables: list[int], edges: np.ndarray, moments: Tensor) -> None:
        """A histogram, as the product of each bin's indicator with the weights."""
        tables, device = self._tables(parents, tuple(variables)), self._all.device
        read = self._at.variables(tables)
        rows, x = self._weighted(self._at.columns(tables, read)[0]), read.index_select(0, tables.scanned).float()
        weights = x.new_empty(2, *rows.shape)
        torch.mul(rows, self.residual, out=weights[0])
        torch.mul(rows, rows, out=weights[1])
        del read, rows
        bins = torch.searchsorted(upload(edges, np.float32, device), x, out_int32=True)
        powers = torch.stack([torch.ones_like(x), x, x * x], 1)
        n_bins, n_powers = moments.shape[1:3]
        names = torch.arange(n_bins, dtype=torch.int32, device=device)[:, None, None]
        totals = moments.unflatten(3, (2, -1))[..., : weights.shape[1]]
        at_once = max(_MOST_NUMBERS // (n_bins * n_powers * x.shape[1]), 1)
        for total, own_bins, own_powers in zip(*(t.split(at_once) for t in (totals, bins, powers)), strict=True):
            features = (own_bins[:, None, None] == names) * own_powers[:, None]
            total.add_(self.dots(features.flatten(0, 2), weights.flatten(0, 1)).view(total.shape))


def _standardise(rows: Tensor, out: Tensor) -> None:
    spread, mean = torch.std_mean(rows, dim=1, correction=0, keepdim=True)
    torch.div(rows - mean, spread + 1e-6, out=out)
