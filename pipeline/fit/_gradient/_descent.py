"""Adam on a fixed support, through the engine."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from pipeline.core import Dataset
from pipeline.encoder import Architecture, Coordinate, SparseWeights
from pipeline.engine import SparseEncoder
from pipeline.fit._gradient._schedule import Round
from pipeline.fit._gradient._wiring import BIAS, Entries

_MOMENTUM = 0.8
_AVERAGING = 0.15  # the newest step's part in the weights that a round returns
_EPSILON = 1e-4
_SMALL = 0.1  # the size of weight at which the threshold has halved
_LARGEST_RESIDUAL = 2.0  # labels are 0 or 1, so only a row on which the fit has gone wild is clipped
_PROBE_ROWS = 2048
_CHECK_ROWS = 4096


class Descent:
    """Fits `gain` times the encoder's output to the labels."""

    def __init__(
        self, shape: Architecture, gain: float, data: Dataset, batch_size: int, seed: int, device: str
    ) -> None:
        self._shape, self._gain, self._batch_size, self._device = shape, gain, batch_size, device
        self._x, self._y = (torch.tensor(array, dtype=torch.float32, device=device) for array in (data.x, data.y))
        self._rng = np.random.default_rng(seed)
        self._checked = self._sample(_CHECK_ROWS)
        # Adam's unit is the spread of a batch's gradient. In that unit the whole data's has a standard error of
        # sqrt(batch / n), which is capped here so that on few rows a step can still outdo the penalty.
        self._standard_error = (2.5 + len(data) / batch_size) ** -0.5

    def descend(self, entries: Entries, round_: Round, learning_rate: float) -> tuple[Entries, float]:
        """The weights after the round's steps, and their mean squared error.

        Adam starts afresh, so a round depends on nothing but its weights and can be discarded.
        """
        coordinates, encoder = self._encoder(entries)
        values = encoder.values.detach()
        mean, square, average = torch.zeros_like(values), torch.zeros_like(values), values.clone()
        strength = torch.full_like(values, self._standard_error)
        strength[coordinates.index(BIAS)] = 0
        batches = self._rng.integers(len(self._y), size=(round_.stop - round_.start, self._batch_size))
        for step, rows in enumerate(torch.from_numpy(batches).to(self._device), 1):
            f = encoder(self._x.index_select(0, rows))
            (gradient,) = torch.autograd.grad(f, encoder.values, self._residual(f, self._y[rows]))
            mean.lerp_(gradient, 1 - _MOMENTUM)
            square.lerp_(gradient.square(), 1 / step)
            pull = round_.decay * values + round_.threshold * _SMALL * values.sign() / (_SMALL + values.abs())
            values -= learning_rate * round_.pace * (mean / (square.sqrt() + _EPSILON) + strength * pull)
            average.lerp_(values, max(_AVERAGING, 1 / step))
        values.copy_(average)
        x, y = self._checked
        mse = (self._gain * encoder(x).detach() - y).square().mean()
        return dict(zip(coordinates, values.tolist(), strict=True)), float(mse)

    def gradient(self, entries: Entries) -> Entries:
        """Of the squared error less its mean's part, which would favour anything that resembles the bias."""
        coordinates, encoder = self._encoder(entries)
        x, y = self._sample(_PROBE_ROWS)
        residual = self._residual(f := encoder(x), y)
        (gradient,) = torch.autograd.grad(f, encoder.values, residual - residual.mean())
        return dict(zip(coordinates, gradient.nan_to_num(0, 0, 0).tolist(), strict=True))

    def _residual(self, f: Tensor, y: Tensor) -> Tensor:
        return (self._gain * f.detach() - y).clamp(-_LARGEST_RESIDUAL, _LARGEST_RESIDUAL) / len(y)

    def _sample(self, size: int) -> tuple[Tensor, Tensor]:
        rows = torch.from_numpy(self._rng.choice(len(self._y), min(size, len(self._y)), replace=False))
        return self._x[rows], self._y[rows]

    def _encoder(self, entries: Entries) -> tuple[list[Coordinate], SparseEncoder]:
        """Zeros stay in the support, where they get a gradient."""
        places = SparseWeights.from_entries(self._shape, dict.fromkeys(entries, 1.0))
        coordinates = list(places.coordinates())
        values = np.array([entries[coordinate] for coordinate in coordinates], np.float32)
        return coordinates, SparseEncoder(replace(places, values=values)).to(self._device)
