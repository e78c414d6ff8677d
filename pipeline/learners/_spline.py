"""`spline`: exact least squares on h quadratic tensor B-splines in the inputs that matter.

It is no Transformer. With no optimiser to fail and a known rate, it shows what the analysis of a study can measure.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from jaxtyping import Float
from pydantic import AfterValidator

from pipeline.core import Dataset, InputError, Mode, Sizes, Tokens
from pipeline.learners._base import (
    Cost,
    Inputs,
    TwoClassLearner,
    Workload,
)
from pipeline.learners._gpu_use import GpuUse, GpuWork
from pipeline.schema import Whole

if TYPE_CHECKING:
    from scipy.interpolate import NdBSpline

MAX_SPLINE_INPUTS = 4
MAX_SPLINE_SIZE = 8192

_DEGREE = 2
_RIDGE = 1e-9  # settles only what the data leave open: over an empty cell the estimate tends to the mean

_Inputs = tuple[tuple[Whole, Whole], ...]


def _few_and_distinct(inputs: _Inputs) -> _Inputs:
    if not 1 <= len(inputs) <= MAX_SPLINE_INPUTS:
        raise ValueError(f"a spline takes 1 to {MAX_SPLINE_INPUTS} inputs, not {len(inputs)}; use another learner")
    if len(set(inputs)) < len(inputs):
        raise ValueError("an input is listed twice; list each [token, column] once")
    return inputs


def spline_obstacle(active_inputs: Inputs) -> str | None:
    """Why a spline cannot be fitted to a task with these active inputs, if it cannot."""
    if not active_inputs:
        return "the task does not say which inputs matter"
    if len(active_inputs) > MAX_SPLINE_INPUTS:
        return f"the task depends on {len(active_inputs)} inputs, and a spline takes at most {MAX_SPLINE_INPUTS}"
    return None


class Spline(TwoClassLearner):
    """Least squares on quadratic splines, as a check on the analysis. It is no encoder, and saves no model."""

    kind: Literal["spline"] = "spline"
    inputs: Annotated[_Inputs, AfterValidator(_few_and_distinct)] | None = None
    """The inputs that it reads, each as `[token, column]`, from 0. By default those on which the task depends."""

    is_random: ClassVar[bool] = False
    reselects: ClassVar[bool] = True  # it is there for its slopes alone, which need the better choice

    @property
    def h_counts(self) -> Literal["head", "term"]:
        return "term"

    def describe(self) -> str:
        return "spline: exact least squares on quadratic tensor B-splines. Its heads are basis functions."

    def deviations(self) -> Iterator[str]:
        yield "The spline learner is no Transformer. It calibrates the analysis, and says nothing of the encoder."

    def for_task(self, seq_len: int, d_token: int, active_inputs: Inputs) -> Self:
        if self.inputs is None and (reason := spline_obstacle(active_inputs)):
            raise InputError(f"learner.kind: the spline cannot run, as {reason}; choose grow, or set learner.inputs")
        told = self.model_validate({"inputs": self.inputs or active_inputs})
        told.inputs_within(seq_len, d_token)  # refuses now what every trial would
        return told

    def warm_up(self, device: str) -> None:
        x = np.linspace(-1, 1, 20).reshape(-1, 1, 1)
        Spline(inputs=((0, 0),)).fit_at_most(Dataset(x, (x[:, 0, 0] > 0).astype(np.float64)), 4)

    def gpu_use(self, workload: Workload, sizes: Sizes, mode: Mode) -> GpuUse:
        return GpuUse(GpuWork.nothing)

    def _cost_of_two_classes(self, workload: Workload, sizes: Sizes, mode: Mode) -> Cost:
        """A row meets three basis functions of each input, and adds all their products to a banded Gram matrix."""
        functions, met = min(sizes.n_heads, sizes.max_nonzeros, MAX_SPLINE_SIZE), 3 ** len(self.inputs or ())
        n_samples = workload.n_samples
        return Cost(0.005 + 3e-5 * functions + n_samples * (1.2e-6 + 1.7e-8 * met**2), 2.4e-8 * n_samples * met)

    def _fit_two_classes(self, data: Dataset, sizes: Sizes, seed: int, device: str, mode: Mode) -> "SplineClassifier":
        """Of the sizes only h and L_n matter: each limits the number of basis functions."""
        return self.fit_at_most(data, min(sizes.n_heads, sizes.max_nonzeros))

    def fit_at_most(self, data: Dataset, size: int) -> "SplineClassifier":
        # Imported late: a config names its learner, and checking a config should not wait for SciPy or Numba.
        from scipy.interpolate import NdBSpline

        from pipeline.splines import tensor_shape

        inputs = self.inputs_within(*data.x.shape[1:])
        points, counts = _points(data.x, inputs), tensor_shape(min(size, MAX_SPLINE_SIZE), len(inputs))
        degrees = tuple(min(_DEGREE, count - 1) for count in counts)
        knots = tuple(map(_knots, points.T, counts, degrees))
        design = NdBSpline.design_matrix(points, knots, degrees)
        design.resize(len(data), math.prod(counts))  # SciPy leaves out the last columns if they are empty
        coefficients = data.y.mean() + _least_squares(design, data.y - data.y.mean())
        note = f"a spline has at most {MAX_SPLINE_SIZE} basis functions" if size > MAX_SPLINE_SIZE else ""
        return SplineClassifier(NdBSpline(knots, coefficients.reshape(counts), degrees), inputs, note)

    def inputs_within(self, seq_len: int, d_token: int) -> _Inputs:
        if self.inputs is None:
            raise InputError("learner.inputs: a spline must be told its inputs; list each as [token, column]")
        for token, column in self.inputs:
            if token >= seq_len or column >= d_token:
                raise InputError(
                    f"learner.inputs: there is no [{token}, {column}] with l = {seq_len} and d = {d_token}; "
                    "count tokens and columns from 0"
                )
        return self.inputs


@dataclass(frozen=True)
class SplineClassifier:
    spline: "NdBSpline"
    inputs: _Inputs
    note: str = ""
    encoders = ()

    @property
    def nnz(self) -> int:
        return int(self.spline.c.size)

    @property
    def terms(self) -> int:
        return self.heads_used

    @property
    def heads_used(self) -> int:
        return self.nnz

    def decision_function(self, x: Tokens) -> Float[np.ndarray, " sample"]:
        low, high = zip(*((knots[0], knots[-1]) for knots in self.spline.t), strict=True)
        return self.spline(_points(x, self.inputs).clip(low, high))


def _points(x: Tokens, inputs: _Inputs) -> Float[np.ndarray, "sample input"]:
    return np.stack([x[:, token, column] for token, column in inputs], axis=1, dtype=np.float64)


def _knots(values: np.ndarray, count: int, degree: int) -> np.ndarray:
    """Equidistant on [-1, 1], or on as much more as the values need."""
    breaks = np.linspace(values.min(initial=-1), values.max(initial=1), count - degree + 1)
    return np.pad(breaks, degree, mode="edge")


def _least_squares(design: Any, y: np.ndarray) -> np.ndarray:
    """By the normal equations, which for B-splines are banded and well conditioned."""
    from scipy.linalg import solveh_banded
    from scipy.sparse import tril

    gram = tril(design.T @ design)
    bands = np.zeros(((gram.row - gram.col).max() + 1, gram.shape[0]))
    bands[gram.row - gram.col, gram.col] = gram.data
    bands[0] += _RIDGE
    return solveh_banded(bands, design.T @ y, lower=True)
