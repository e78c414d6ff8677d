"""What all tasks with a known posterior share: x is uniform on [-1, 1]^(l x d)."""

from abc import abstractmethod
from functools import cached_property
from typing import Annotated, ClassVar, Self

import numpy as np
from jaxtyping import Float
from pydantic import Field, model_validator

from pipeline.core import MAX_INPUTS, Dataset, Tokens, derive_seed
from pipeline.data._source import Facts
from pipeline.schema import Count, Schema
from pipeline.theory import Constraint, Node

Probabilities = Float[np.ndarray, " sample"]

_N_VALIDATION = 20_000
_N_TEST = 100_000


class SyntheticTask(Schema):
    kind: str
    seq_len: Annotated[Count, Field(le=128)] = Field(4, alias="l")
    d_token: Count = Field(2, alias="d")

    scaled: ClassVar[bool] = False
    """The inputs go to the encoder as they are, as in the theorem."""

    exact: ClassVar[bool] = True
    """Whether the posterior is as rough as `constraint` allows, so that the exponents can be compared."""

    @property
    @abstractmethod
    def constraint(self) -> Constraint: ...

    def hierarchy(self, n_samples: int, replicate: int) -> Node | None:
        """The posterior as a composition, where its parts are known."""
        return None

    @abstractmethod
    def posterior(self, x: Tokens) -> Probabilities: ...

    @abstractmethod
    def describe(self) -> str: ...

    @model_validator(mode="after")
    def _refuse_too_many_inputs(self) -> Self:
        if self.seq_len * self.d_token > MAX_INPUTS:
            raise ValueError(f"l * d is {self.seq_len * self.d_token}; lower l or d to reach {MAX_INPUTS} or less")
        return self

    def open(self, seed: int) -> "_SyntheticSource":
        return _SyntheticSource(self, seed)


class _SyntheticSource:
    def __init__(self, task: SyntheticTask, seed: int) -> None:
        self._task = task
        self._seed = seed

    @cached_property
    def facts(self) -> Facts:
        m = self.test().posterior
        assert m is not None
        task, bayes_risk = self._task, float(np.minimum(m, 1 - m).mean())
        return Facts(task.describe(), task.seq_len, task.d_token, bayes_risk=bayes_risk, n_test=len(m))

    def at(self, n_samples: int, replicate: int) -> "_SyntheticSource":
        return self

    def training(self, n_samples: int, draw: int) -> Dataset:
        return self._sample(n_samples, "training", n_samples, draw)

    def validation(self, draw: int) -> Dataset:
        # Scores use the posterior, not labels, so one set of inputs serves every draw.
        return self._validation

    def test(self) -> Dataset:
        return self._test

    @cached_property
    def _validation(self) -> Dataset:
        return self._sample(_N_VALIDATION, "validation")

    @cached_property
    def _test(self) -> Dataset:
        return self._sample(_N_TEST, "test")

    def _sample(self, size: int, *purpose: str | int) -> Dataset:
        rng = np.random.default_rng(derive_seed(self._seed, *purpose))
        x = rng.uniform(-1, 1, (size, self._task.seq_len, self._task.d_token))
        m = self._task.posterior(x)
        return Dataset(x, (rng.random(size) < m).astype(np.float64), m)

    def __reduce__(self) -> tuple[type, tuple[SyntheticTask, int]]:
        # Workers draw the data again, which is cheaper than sending it.
        return _SyntheticSource, (self._task, self._seed)
