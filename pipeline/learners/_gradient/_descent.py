"""Adam on a fixed support, through the engine."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from pipeline.core import Dataset
from pipeline.encoder import Architecture, Coordinate, SparseWeights
from pipeline.engine import SparseEncoder
from pipeline.learners._gradient._schedule import Round
from pipeline.learners._gradient._wiring import BIAS, Entries

_MOMENTUM = 0.8
_AVERAGING = 0.15  # the newest step's part in the weights that a round returns
_EPSILON = 1e-4
_SMALL = 0.1  # the size of weight at which the threshold has halved
_LARGEST_RESIDUAL = 2.0  # labels are 0 or 1, so only a row on which the fit has gone wild is clipped
_MOST_SWAPPED = 0.5  # so that an input that was overlooked can still be found
_LEADING = 0.05  # of what the strongest input explains
_BIASES = ("b", "b_1")
_PROBE_ROWS = 2048
_RELEVANCE_ROWS = 1024
_CHECK_ROWS = 4096


class Descent:
    """Fits `gain` times the encoder's output to the labels. Rows that have weights are drawn in their proportions."""

    def __init__(
        self, shape: Architecture, gain: float, data: Dataset, batch_size: int, seed: int, device: str
    ) -> None:
        self._shape, self._gain, self._batch_size, self._device = shape, gain, batch_size, device
        self._x, self._y = (torch.tensor(array, dtype=torch.float32, device=device) for array in (data.x, data.y))
        self._rng = np.random.default_rng(seed)
        self._shares = None if data.weights is None else data.weights / data.weights.sum()
        self._checked = self._sample(_CHECK_ROWS)
        # Adam's unit is the spread of a batch's gradient. In that unit the whole data's has a standard error of
        # sqrt(batch / n), which is capped here so that on few rows a step can still outdo the penalty.
        self._standard_error = (2.5 + float(data.row_weights.sum()) / batch_size) ** -0.5

    def descend(self, entries: Entries, round_: Round, learning_rate: float) -> tuple[Entries, float]:
        """The weights after the round's steps, and their mean squared error.

        Adam starts afresh, so a round depends on nothing but its weights and can be discarded.
        """
        coordinates, encoder = self._encoder(entries)
        values = encoder.values.detach()
        mean, square, average = torch.zeros_like(values), torch.zeros_like(values), values.clone()
        strength = values.new_tensor([0 if name in _BIASES else self._standard_error for name, _ in coordinates])
        swapped = self._swapped(encoder, round_.relevance)
        batches = self._rng.choice(len(self._y), (round_.stop - round_.start, self._batch_size), p=self._shares)
        for step, rows in enumerate(torch.from_numpy(batches).to(self._device), 1):
            x = self._x.index_select(0, rows)
            gradient = self._gradient(encoder, x if swapped is None else x.roll(1, 0).where(swapped, x), self._y[rows])
            mean.lerp_(gradient, 1 - _MOMENTUM)
            square.lerp_(gradient.square(), 1 / step)
            pull = round_.decay * values + round_.threshold * _SMALL * values.sign() / (_SMALL + values.abs())
            values -= learning_rate * round_.pace * (mean / (square.sqrt() + _EPSILON) + strength * pull)
            average.lerp_(values, max(_AVERAGING, 1 / step))
        values.copy_(average)
        # The final bias comes from all the rows, or its error would not fall with n.
        x, y = (self._x, self._y) if round_.is_last else self._checked
        residual = self._gain * encoder(x).detach() - y
        bias, mse = residual.mean(), residual.var(correction=0)
        if round_.is_last and self._shares is not None:
            shares = residual.new_tensor(self._shares)
            bias, mse = shares @ residual, shares @ (residual - shares @ residual).square()
        values[coordinates.index(BIAS)] -= bias / self._gain
        return dict(zip(coordinates, values.tolist(), strict=True)), float(mse)

    def gradient(self, entries: Entries) -> Entries:
        """On a large sample, for choosing among candidates."""
        coordinates, encoder = self._encoder(entries)
        gradient = self._gradient(encoder, *self._sample(_PROBE_ROWS))
        return dict(zip(coordinates, gradient.nan_to_num(0, 0, 0).tolist(), strict=True))

    def _gradient(self, encoder: SparseEncoder, x: Tensor, y: Tensor) -> Tensor:
        """Of the squared error less its mean's part, which would move everything that resembles the bias."""
        f = encoder(x)
        residual = (self._gain * f.detach() - y).clamp(-_LARGEST_RESIDUAL, _LARGEST_RESIDUAL)
        if len(y) > 1:
            residual -= residual.mean()
        return torch.autograd.grad(f, encoder.values, residual / len(y))[0]

    def _swapped(self, encoder: SparseEncoder, relevance: float) -> Tensor | None:
        """Where in a batch to put another row's input: often for one that explains little, seldom for the others.

        Tokens share their weights, so no penalty on weights could single out one input of one token.
        """
        if not relevance:
            return None
        x, y = self._sample(_RELEVANCE_ROWS)
        f = self._gain * encoder(x.requires_grad_())
        (slope,) = torch.autograd.grad(f.sum(), x)
        explained = slope.square().mean(0) * x.detach().var(0, correction=0)
        by_chance = (f.detach() - y).var(correction=0) / len(self._y)
        # A fit that has only begun explains little with any input, and swapping them all would keep it there.
        enough = torch.minimum(relevance * by_chance, _LEADING * explained.max())
        share = (enough / explained).square().clamp(max=_MOST_SWAPPED)
        draws = self._rng.random((self._batch_size, *share.shape), np.float32)
        return torch.from_numpy(draws).to(self._device) < share

    def _sample(self, size: int) -> tuple[Tensor, Tensor]:
        n_rows, is_weighted = len(self._y), self._shares is not None
        rows = torch.from_numpy(self._rng.choice(n_rows, min(size, n_rows), replace=is_weighted, p=self._shares))
        return self._x[rows], self._y[rows]

    def _encoder(self, entries: Entries) -> tuple[list[Coordinate], SparseEncoder]:
        """Zeros stay in the support, where they get a gradient."""
        places = SparseWeights.from_entries(self._shape, dict.fromkeys(entries, 1.0))
        coordinates = list(places.coordinates())
        values = np.array([entries[coordinate] for coordinate in coordinates], np.float32)
        return coordinates, SparseEncoder(replace(places, values=values)).to(self._device)
