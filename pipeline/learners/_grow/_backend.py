"""What the search needs of its rows: sums over them, whose size depends on the parameters alone.

The search writes each sum once, as a function that adds one `Block` of rows to some totals. A `Backend` decides where
the rows lie and how the blocks are run: `_numba_backend` on CPU threads, `_torch_backend` on a device.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

if TYPE_CHECKING:
    from pipeline.splines import Columns, Plan

ROWS_AT_ONCE = 4096
"""The most in a batch."""

Rows = Any
"""A backend's array, [..., sample]. The search uses only what NumPy and PyTorch spell alike, such as `@` and slices."""


class Batch(NamedTuple):
    inputs: np.ndarray  # [input, sample]
    y: np.ndarray
    weights: np.ndarray | None = None


def labels_and_weights(batches: Sequence[Batch]) -> tuple[np.ndarray, np.ndarray | None]:
    """Of all the batches, end to end."""
    weights = [batch.weights for batch in batches if batch.weights is not None]
    return np.concatenate([batch.y for batch in batches]), np.concatenate(weights) if weights else None


class Point:
    """A model's structure with one value of its parameters."""

    def __init__(self, plan: "Plan", parameters: np.ndarray) -> None:
        self.plan, self.parameters = plan, parameters
        self.kept: dict[int, Any] = {}
        """Blocks of the CPU that are not evaluated again, by the place of their batch."""


class Block(Protocol):
    """A model evaluated on one or more whole batches.

    The residual, the Jacobian and the columns are multiplied by the root of each row's weight, if rows have any. So all
    their dot products are those of weighted least squares.
    """

    residual: Rows

    @property
    def jacobian(self) -> Rows:
        """[parameter, sample]"""

    @property
    def contrasts(self) -> Rows:
        """The features for screening, [trend or bend, varying input, sample], in single precision."""

    def columns(self, columns: "Columns") -> tuple[Rows, Rows]:
        """The columns, [term, sample], and the weights that they use, [weight, sample]."""

    def deviance(self, bounds: tuple[float, float]) -> Rows:
        """Of the labels, with the output clipped to these bounds."""

    def signals(self, rows: Rows) -> Rows:
        """Each row times the residual, in single precision."""

    def dots(self, left: Rows, right: Rows) -> Rows:
        """The dot product of each row on the left with each on the right."""

    def alignments(self, rows: Rows) -> Rows:
        """The dot product of each row with the residual."""

    def squares(self, rows: Rows) -> Rows:
        """The dot product of each row with itself."""

    def nonzeros(self, rows: Rows, most: int) -> Rows:
        """Of each row, counted up to `most`."""

    def typical(self, weights: Rows) -> Rows:
        """`typical` of each batch, summed over the batches."""

    def add_moments(self, parents: "Columns", variables: list[int], edges: np.ndarray, moments: Rows) -> None:
        """Adds to the sums of a `Scan`. A value's bin is the number of its variable's edges below it."""


class Backend(Protocol):
    def add_up(
        self, point: Point, n_batches: int, add: Callable[..., None], totals: Sequence[np.ndarray], serial: bool
    ) -> None:
        """Calls `add(block, *totals)` for the blocks of the first so many batches.

        `add` may run on any thread and be given zeros that join the totals later, unless `serial` asks for one sum.
        """

    def residual(self, point: Point, n_batches: int) -> Rows:
        """On all rows of the first so many batches."""


TYPICAL_ROWS = 1024


def typical(weights: np.ndarray) -> np.ndarray:
    """The size of each row where it is large, which does not fall as a logistic saturates elsewhere."""
    squares = np.square(weights[:, :TYPICAL_ROWS])
    return np.sqrt(np.einsum("ij,ij->i", squares, squares) / (squares.sum(axis=1) + 1e-100))


def deviance(f: np.ndarray, y: np.ndarray, bounds: tuple[float, float], weights: np.ndarray | None) -> float:
    each = np.log1p(-abs(y - f.clip(*bounds)))
    return -2 * float(each.sum() if weights is None else each @ weights)
