"""Inputs that are uniform on [-1, 1]^(l x d)."""

from functools import cached_property
from typing import Any

import numpy as np

from pipeline.core import derive_seed
from pipeline.data import Facts
from pipeline.tasks._known import Unlabelled

_N_VALIDATION = 20_000
_N_TEST = 100_000


class UniformInputs:
    def __init__(self, seq_len: int, d_token: int, seed: int) -> None:
        self._shape = (seq_len, d_token)
        self._seed = seed
        self.facts = Facts("Uniform inputs", seq_len, d_token, n_test=_N_TEST)

    def training(self, n_samples: int, draw: int) -> Unlabelled:
        return self._sample(n_samples, "training", n_samples, draw)

    def validation(self, draw: int) -> Unlabelled:
        # Scores use the posterior, not labels, so one set of inputs serves every draw.
        return self._validation

    def test(self) -> Unlabelled:
        return self._test

    @cached_property
    def _validation(self) -> Unlabelled:
        return self._sample(_N_VALIDATION, "validation")

    @cached_property
    def _test(self) -> Unlabelled:
        return self._sample(_N_TEST, "test")

    def _sample(self, size: int, *purpose: str | int) -> Unlabelled:
        rng = np.random.default_rng(derive_seed(self._seed, *purpose))
        return Unlabelled(rng.uniform(-1, 1, (size, *self._shape)), rng.random(size))

    def __reduce__(self) -> tuple[Any, ...]:
        # Workers draw the inputs again, which is cheaper than sending them.
        return UniformInputs, (*self._shape, self._seed)
