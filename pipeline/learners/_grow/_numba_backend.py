"""Sums over the rows on the CPU, a batch at a time, by Numba kernels and BLAS. Both release the GIL."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy import ndarray as Array

from pipeline.core import cached_kernel
from pipeline.learners._grow._backend import Batch, Point, deviance, typical
from pipeline.learners._grow._contrasts import Contrasts
from pipeline.learners._grow._threads import Threads
from pipeline.splines import Columns, Evaluation

_kernel = cached_kernel(nogil=True, error_model="numpy", fastmath={"contract", "nsz", "reassoc"})
_KEPT = 2**22  # rows times parameters up to which evaluations are stored, not made again
_WORTH_A_THREAD = 32  # batches times parameters: a few times what it costs to wake one
_TILE = 128


class NumbaBackend:
    """Each batch has sums of its own, which are added in order. So no bit depends on the number of threads."""

    def __init__(self, batches: list[Batch], contrasts: Contrasts, threads: Threads) -> None:
        self._batches, self._contrasts, self._threads = batches, contrasts, threads

    def add_up(
        self, point: Point, n_batches: int, add: Callable[..., None], totals: Sequence[Array], serial: bool
    ) -> None:
        if serial or n_batches == 1:
            for place in range(n_batches):
                add(self.block(point, place), *totals)
            return

        def of_batch(place: int) -> list[Array]:
            sums = [np.zeros(total.shape, total.dtype) for total in totals]
            add(self.block(point, place), *sums)
            return sums

        def take(sums: list[Array]) -> None:
            for total, part in zip(totals, sums, strict=True):
                total += part

        self._threads.fold(of_batch, take, n_batches, most=n_batches * len(point.parameters) // _WORTH_A_THREAD)

    def residual(self, point: Point, n_batches: int) -> Array:
        return np.concatenate(self._threads.map(lambda place: self.block(point, place).residual, n_batches))

    def block(self, point: Point, place: int) -> "NumbaBlock":
        if (block := point.kept.get(place)) is None:
            block = NumbaBlock(point, self._batches[place], lambda: self._contrasts.of(place))
            if place * len(block.residual) * len(point.parameters) <= _KEPT:
                point.kept[place] = block
        return block


class NumbaBlock:
    def __init__(self, point: Point, batch: Batch, contrasts: Callable[[], Array]) -> None:
        self.at, self._batch, self._contrasts = Evaluation(point.plan, point.parameters, batch.inputs), batch, contrasts
        self._roots = None if batch.weights is None else np.sqrt(batch.weights)
        self.residual = self._weighted(batch.y - self.at.output)

    def _weighted(self, rows: Array) -> Array:
        return rows if self._roots is None else rows * self._roots

    @property
    def jacobian(self) -> Array:
        return self._weighted(self.at.jacobian)

    @property
    def contrasts(self) -> Array:
        return self._contrasts()

    def columns(self, columns: Columns) -> tuple[Array, Array]:
        rows, weights = self.at.columns(columns)
        return self._weighted(rows), weights

    def deviance(self, bounds: tuple[float, float]) -> float:
        return deviance(self.at.output, self._batch.y, bounds, self._batch.weights)

    def signals(self, rows: Array) -> Array:
        return np.multiply(rows, self.residual, out=np.empty(rows.shape, np.float32))

    def dots(self, left: Array, right: Array) -> Array:
        return np.dot(left, right.T)  # `@` would hold the GIL where the result is small, however long it takes

    def alignments(self, rows: Array) -> Array:
        return np.dot(rows, self.residual)

    def squares(self, rows: Array) -> Array:
        return np.einsum("ij,ij->i", rows, rows)

    def nonzeros(self, rows: Array, most: int) -> Array:
        return _nonzeros(rows, most)

    def typical(self, weights: Array) -> Array:
        return typical(weights)

    def add_moments(self, parents: Columns, variables: list[int], edges: Array, moments: Array) -> None:
        _add_moments(self.columns(parents)[0], self.residual, self.at.values(variables, parents), edges, moments)


@_kernel
def _nonzeros(rows: Array, most: int) -> Array:
    counts = np.zeros(len(rows))
    for place in range(len(rows)):
        for value in rows[place]:
            if counts[place] == most:
                break
            counts[place] += value != 0
    return counts


@_kernel
def _add_moments(parents: Array, residual: Array, x: Array, edges: Array, moments: Array) -> None:
    width = moments.shape[3]
    weights, bins = np.zeros((_TILE, width), np.float32), np.empty(_TILE, np.int32)
    for first in range(0, len(residual), _TILE):
        count = min(_TILE, len(residual) - first)
        for parent in range(len(parents)):
            for i in range(count):
                value = parents[parent, first + i]
                weights[i, parent], weights[i, width // 2 + parent] = value * residual[first + i], value * value
        for variable in range(len(x)):
            own = x[variable, first : first + count]
            bins.fill(0)
            for edge in edges[variable]:
                for i in range(count):
                    bins[i] += own[i] > edge
            for i in range(count):
                value, cell = own[i], bins[i]
                for column in range(width):
                    weight = weights[i, column]
                    moments[variable, cell, 0, column] += weight
                    moments[variable, cell, 1, column] += weight * value
                    moments[variable, cell, 2, column] += weight * value * value
