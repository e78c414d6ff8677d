"""Posteriors that pool a function of a token, or of a window of tokens, over all positions of a sequence."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import AfterValidator, Field

from pipeline.core import Tokens, did_you_mean
from pipeline.schema import Count
from pipeline.tasks._known import REFERENCE_SIZE, Probabilities
from pipeline.tasks._synthetic import SyntheticTask
from pipeline.theory import Constraint, Input

_STATED_LENGTH = 32  # the l for which the gains and centres below are written
_CALIBRATION_ROWS = 20_000


@dataclass(frozen=True)
class _Term:
    """gain * (pooled value - centre). A window lies wholly inside the sequence."""

    text: str
    taps: tuple[tuple[int, int], ...]  # the offset and the column of each input of a window
    pool: Callable[..., np.ndarray]  # from [sample, window] for each tap, to [sample]
    gain: float
    centre: float | None = None  # None if the pooled value is uniform on [-1, 1] at every l

    def _n_windows(self, seq_len: int) -> int:
        return seq_len - max(offset for offset, _ in self.taps)

    def pooled(self, x: Tokens) -> np.ndarray:
        n_windows = self._n_windows(x.shape[1])
        return self.pool(*(x[:, offset : offset + n_windows, column] for offset, column in self.taps))

    def inputs(self, seq_len: int) -> set[Input]:
        return {Input(j + offset, column) for offset, column in self.taps for j in range(self._n_windows(seq_len))}

    def __call__(self, x: Tokens) -> np.ndarray:
        return self.gain * (self.pooled(x) - (self.centre or 0))

    def __str__(self) -> str:
        if self.centre is None:
            return f"{self.gain:g} {self.text}"
        return f"{self.gain:g} ({self.text} - {self.centre:g})"


@cache
def _calibrated(term: _Term, seq_len: int) -> _Term:
    """With the mean and variance that it has at the stated length. Rounded, so that the printed formula is exact."""
    if term.centre is None or seq_len == _STATED_LENGTH:
        return term
    stated, here = (
        term.pooled(np.random.default_rng(0).uniform(-1, 1, (_CALIBRATION_ROWS, length, 2)))
        for length in (_STATED_LENGTH, seq_len)
    )
    spread = here.std() / stated.std()
    centre = here.mean() + spread * (term.centre - stated.mean())
    return replace(term, gain=float(f"{term.gain / spread:.3g}"), centre=float(f"{centre:.4g}"))


def _at_largest(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values[np.arange(len(keys)), keys.argmax(1)]


_TOKEN = ((0, 0), (0, 1))

_SELECTION = _Term("x[argmax_j x[j,0], 1]", _TOKEN, _at_largest, 4)
_SUM = _Term("Σ_j max(x[j,0] + x[j,1] - 0.5, 0)", _TOKEN, lambda a, b: (a + b - 0.5).clip(0).sum(1), 1.5, 4.5)
_MOTIF = _Term(
    "max_j (x[j,0] - x[j+1,0] + x[j+2,0])", ((0, 0), (1, 0), (2, 0)), lambda a, b, c: (a - b + c).max(1), 8, 1.95
)
_PRODUCT = _Term("max_j x[j,0] x[j,1]", _TOKEN, lambda a, b: (a * b).max(1), 14, 0.72)
_DISTANCE = _Term(
    "min_j (|x[j,0] - 0.3| + |x[j,1] + 0.4|)", _TOKEN, lambda a, b: (abs(a - 0.3) + abs(b + 0.4)).min(1), 20, 0.21
)
_DILATED = _Term(
    "max_j (0.7 x[j,0] - 1.2 x[j+3,1] + 0.9 x[j+6,0])",
    ((0, 0), (3, 1), (6, 0)),
    lambda a, b, c: (0.7 * a - 1.2 * b + 0.9 * c).max(1),
    7,
    1.8,
)
_PEAK = _Term("max_j (x[j,0] + 0.6 x[j,1])", _TOKEN, lambda a, b: (a + 0.6 * b).max(1), 12, 1.25)
_ENERGY = _Term("Σ_j x[j,1]^2", ((0, 1),), lambda a: (a**2).sum(1), 0.9, 10.7)
_RISE = _Term("max_j (x[j+1,0] - x[j,0])", ((0, 0), (1, 0)), lambda a, b: (b - a).max(1), 22, 1.57)
_PLATEAU = _Term("max_j (x[j,0] + 0.8 x[j+1,0])", ((0, 0), (1, 0)), lambda a, b: (a + 0.8 * b).max(1), 12, 1.27)
_FALL = _Term("max_j (x[j,1] - 0.7 x[j+2,1])", ((0, 1), (2, 1)), lambda a, b: (a - 0.7 * b).max(1), 14, 1.2)
_VARIATION = _Term("Σ_j |x[j+1,0] - x[j,0]|", ((0, 0), (1, 0)), lambda a, b: abs(b - a).sum(1), 0.8, 20.7)
_COUNT = _Term("Σ_j [x[j,0] > 0.4]", ((0, 0),), lambda a: (a > 0.4).sum(1), 0.9, 9.5)
_LOOKUP = _Term(
    "x[argmin_{j>0} |x[j,0] - x[0,0]|, 1]", _TOKEN, lambda a, b: _at_largest(-abs(a[:, 1:] - a[:, :1]), b[:, 1:]), 4
)


class _Function(NamedTuple):
    summary: str
    terms: tuple[_Term, ...]
    text: str = "{}"
    logit: Callable[..., np.ndarray] = lambda term: term  # of the terms, and then of the fixed inputs
    fixed: tuple[Input, ...] = ()
    unread: tuple[Input, ...] = ()  # of the terms' windows
    continuous: bool = True


FUNCTIONS = {
    "selection": _Function("the value at the largest key", (_SELECTION,), continuous=False),
    "sum": _Function("a sum of one hinge of every token", (_SUM,)),
    "motif": _Function("the best match of a motif of three tokens", (_MOTIF,)),
    "max_product": _Function("the largest product within a token", (_PRODUCT,)),
    "minimum": _Function("the distance from a point to the nearest token", (_DISTANCE,)),
    "dilated_motif": _Function("the best match of a motif with gaps, across two columns", (_DILATED,)),
    "interaction": _Function("a maximum times a sum", (_PEAK, _ENERGY), "{} · {}", np.multiply),
    "gated": _Function(
        "the steepest rise times an input of the first token", (_RISE,), "x[0,1] · {}", np.multiply, (Input(0, 1),)
    ),
    "both_motifs": _Function("two motifs that must both occur", (_PLATEAU, _FALL), "min({}, {})", np.minimum),
    "variation": _Function("the total variation of a series", (_VARIATION,)),
    "count": _Function("the number of tokens above a threshold", (_COUNT,), continuous=False),
    "lookup": _Function(
        "the value whose key is nearest to the first token's", (_LOOKUP,), unread=(Input(0, 1),), continuous=False
    ),
}


def _known(name: str) -> str:
    if name not in FUNCTIONS:
        raise ValueError(f"there is no pooled function {name!r}; {did_you_mean(name, FUNCTIONS)}")
    return name


class PooledTask(SyntheticTask):
    """A sum, a maximum or a selection over all tokens."""

    kind: Literal["pooled"]
    function: Annotated[str, AfterValidator(_known)]
    """Its name, such as `sum`, `motif` or `selection`."""
    seq_len: Annotated[Count, Field(ge=8, le=128)] = Field(_STATED_LENGTH, alias="l")
    d_token: Annotated[Count, Field(ge=2)] = Field(2, alias="d")

    @property
    def exact(self) -> bool:
        return False

    @property
    def within_constraint(self) -> bool:
        return self._function.continuous

    @property
    def constraint(self) -> Constraint:
        """max(a, b) is b + max(a - b, 0), so kinks of one argument and smooth functions of two build a maximum."""
        return Constraint(((1, 1), (2, 2)))

    @property
    def _function(self) -> _Function:
        return FUNCTIONS[self.function]

    @property
    def _terms(self) -> list[_Term]:
        return [_calibrated(term, self.seq_len) for term in self._function.terms]

    @property
    def active_inputs(self) -> list[Input]:
        function = self._function
        read = set(function.fixed).union(*(term.inputs(self.seq_len) for term in function.terms))
        return sorted(read - set(function.unread))

    def posterior(self, x: Tokens, n_samples: int = REFERENCE_SIZE, replicate: int = 0) -> Probabilities:
        function = self._function
        logit = function.logit(*(term(x) for term in self._terms), *(one(x) for one in function.fixed))
        return (1 + np.tanh(logit / 2)) / 2  # the logistic function, without overflow

    def describe(self) -> str:
        outside = "" if self.within_constraint else ", which is discontinuous and so outside Theorem 1"
        return f"The pooled task {self.function}: {self._function.summary}{outside}"

    def formula(self) -> str:
        return f"m = logistic({self._function.text.format(*self._terms)})"
