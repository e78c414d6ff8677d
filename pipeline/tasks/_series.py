"""Functions of smoothness p, and no smoother, at every place and scale that a fit resolves.

They are cosine series with a power-law spectrum. A sine or a single kink would not do: a fit converges
on those at the rate of its own degree, whatever p they are labelled with.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev

from pipeline.core import derive_seed

AMPLITUDE = 0.45  # the largest |m - 1/2|; m is never clipped, since that would add kinks
MAX_ORDER = 3

_LOWEST_FREQUENCY = 3
_HIGHEST_FREQUENCY = {1: 256, 2: 48, 3: 32}
_GRID_POINTS = {1: 8193, 2: 1025, 3: 193}  # along each axis, where the largest value is sought
_BLOCK_ROWS = {1: 16384, 2: 8192, 3: 1024}  # evaluated at once, which bounds the memory
_GOLDEN = (5**0.5 - 1) / 2


def signs(count: int, function: int, component: int = 0) -> np.ndarray:
    """Function 0 starts with a fixed sequence. All other signs are random, whatever the study's seed."""
    if function == component == 0:
        return np.where(np.arange(count) ** 2 * _GOLDEN % 1 < 0.5, 1.0, -1.0)
    rng = np.random.default_rng(derive_seed(function, "signs", component))
    return np.where(rng.random(count) < 0.5, 1.0, -1.0)


@dataclass(frozen=True)
class Series:
    """From [-1, 1]^K to plus or minus `AMPLITUDE`. The last two fields choose the signs."""

    smoothness: float
    order: int
    function: int = 0
    component: int = 0

    def __call__(self, *arguments: np.ndarray) -> np.ndarray:
        points = (np.stack(np.broadcast_arrays(*arguments)) + 1) / 2
        rows = points.reshape(self.order, -1)
        # Whole blocks, and the rest with the last, so that the matrix products round as a single one would.
        size = _BLOCK_ROWS[self.order]
        blocks = np.split(rows, range(size, rows.shape[1] - size + 1, size), axis=1)
        return np.concatenate([_sum(_spectrum(self), *block) for block in blocks]).reshape(points.shape[1:])

    @property
    def variances(self) -> np.ndarray:
        """Of each product of cosines, over uniform inputs."""
        spectrum = _spectrum(self)
        return spectrum**2 * 0.5 ** (np.indices(spectrum.shape) > 0).sum(axis=0)

    def formula(self, *arguments: str) -> str:
        frequencies = ["k"] if self.order == 1 else [f"k{place + 1}" for place in range(self.order)]
        cosines = " ".join(f"cos(π {k} ({x} + 1)/2)" for k, x in zip(frequencies, arguments, strict=True))
        weight = "" if self.order == 1 else "w(k) "
        return (
            f"a Σ ±{weight}|k|^-{self.smoothness + self.order / 2:g} {cosines}, over |k| ≥ {_LOWEST_FREQUENCY} "
            f"with frequencies up to {_HIGHEST_FREQUENCY[self.order]}; a makes its largest size {AMPLITUDE}"
            + ("; w(k) is 1/√2 for each frequency that is 0" if weight else "")
        )


def _cosines(u: np.ndarray, order: int) -> np.ndarray:
    """cos(pi k u) for each frequency k, as the Chebyshev polynomials of cos(pi u)."""
    return chebyshev.chebvander(np.cos(np.pi * u), _HIGHEST_FREQUENCY[order])


def _sum(spectrum: np.ndarray, *u: np.ndarray) -> np.ndarray:
    if len(u) == 1:
        return chebyshev.chebval(np.cos(np.pi * u[0]), spectrum)
    first, *middle, last = (_cosines(axis, len(u)) for axis in u)
    partial = first @ spectrum.reshape(len(spectrum), -1)
    if middle:
        partial = np.einsum("njk,nj->nk", partial.reshape(-1, *spectrum.shape[1:]), middle[0])
    return (partial * last).sum(axis=1)


@lru_cache(maxsize=256)
def _spectrum(series: Series) -> np.ndarray:
    """The coefficient of each product of cosines, indexed by its K frequencies."""
    p, K = series.smoothness, series.order
    k = np.indices((_HIGHEST_FREQUENCY[K] + 1,) * K)
    radius = np.linalg.norm(k, axis=0)
    weights = (0.5**0.5) ** (k == 0).sum(axis=0)  # with these, all products have one norm
    sign = signs(radius.size, series.function, series.component).reshape(radius.shape)
    spectrum = sign * weights * radius.clip(min=1) ** -(p + K / 2)
    spectrum[radius < _LOWEST_FREQUENCY] = 0
    return spectrum * AMPLITUDE / _largest(spectrum)


def _largest(spectrum: np.ndarray) -> float:
    grid = _cosines(np.linspace(0, 1, _GRID_POINTS[spectrum.ndim]), spectrum.ndim)
    if spectrum.ndim == 1:
        return abs(grid @ spectrum).max()
    planes = [spectrum] if spectrum.ndim == 2 else np.tensordot(grid, spectrum, axes=1)
    return max(abs(grid @ plane @ grid.T).max() for plane in planes)
