"""A quick look, on some of the rows, at whether a search for pooled terms is worth its time."""

import random

import numpy as np
import torch
from torch import Tensor

from pipeline.core import Dataset
from pipeline.learners._pooled._bank import first_banks, standardised
from pipeline.learners._pooled._series import Series, on_one_thread, padding_of

_MOST_TOKENS = 2**13  # unless that leaves fewer rows than the next
_FEWEST_ROWS = 1024
_MOST_GATES = 128
_FAR_BETTER = 1.5
_KNOTS = (-1, 0, 1)  # in standard deviations
# Falls in deviance that the best of so many candidates seldom gives by chance.
_ALONE, _IN_A_PAIR = 22.0, 34.0


class Screening:
    @on_one_thread()
    def __init__(self, data: Dataset, seed: int, device: str) -> None:
        n_rows = max(_FEWEST_ROWS, _MOST_TOKENS // data.x.shape[1])
        self.data = data.take(np.random.default_rng(seed).permutation(len(data))[:n_rows])
        series = Series(self.data.x, device, padding_of(data))
        self._y, self._pooled = series.x.new_tensor(self.data.y), None
        self._weights = series.x.new_tensor(self.data.row_weights)
        if series.has_windows:
            singles, bank = first_banks(series, random.Random(seed), is_quick=True)
            inputs = standardised(series.x[series.channels].transpose(0, 1).flatten(1))
            factors = inputs[:, :: -(-inputs.shape[1] // _MOST_GATES)]
            bumps = standardised(torch.cat([inputs, *((inputs - knot).abs().clamp(max=1) for knot in _KNOTS)], dim=1))
            self._pooled, self._gates = bank.values, torch.cat([singles.values, factors], dim=1)
            self._constant = torch.full_like(self._y, float((self._weights * self._y).mean() / self._weights.mean()))
            self._fixed_gain = max(self._gain(bumps, self._constant), self._gain(factors, self._constant, factors))

    @on_one_thread()
    def pooled_terms_lead(self) -> bool:
        """Whether one alone explains the labels far better than any input or product of two."""
        return self._pooled is not None and self._leads(self._gain(self._pooled, self._constant), _ALONE)

    @on_one_thread()
    def gated_terms_lead(self) -> bool:
        """The same for a pooled term in a product."""
        return self._pooled is not None and self._leads(
            self._gain(self._pooled, self._constant, self._gates), _IN_A_PAIR
        )

    @on_one_thread()
    def finds_more_than(self, estimates: np.ndarray) -> bool:
        """Whether a pooled term, alone or in a product, explains what these estimates for `data` leave."""
        if self._pooled is None:
            return False
        p = self._y.new_tensor(estimates)
        return self._gain(self._pooled, p) > _ALONE or self._gain(self._pooled, p, self._gates) > _IN_A_PAIR

    def _leads(self, gain: float, by_chance: float) -> bool:
        return gain > max(by_chance, _FAR_BETTER * self._fixed_gain)

    def _gain(self, columns: Tensor, p: Tensor, gates: Tensor | None = None) -> float:
        residual = (self._weights * (self._y - p.clamp(0, 1)))[:, None]
        gates = torch.ones_like(residual) if gates is None else gates
        spread = residual.square().mean() / 2 + residual.square() / 2  # the first alone would trust a few odd rows
        return float(
            ((columns.T @ (residual * gates)).square() / (columns.square().T @ (spread * gates.square()) + 1e-9)).max()
        )
