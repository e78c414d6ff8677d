"""Data from a known posterior, on uniform inputs."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from jaxtyping import Float

from pipeline.core import Dataset, Tokens, derive_seed
from pipeline.data._source import HELD_AT, Facts
from pipeline.theory import Input

Probabilities = Float[np.ndarray, " sample"]

REFERENCE_SIZE = 1000
"""The n at which `Facts` describes a posterior that changes with n."""

_N_VALIDATION = 20_000
_N_TEST = 100_000
_KEPT_FUNCTIONS = 32  # the held-out posteriors and labels of one take 2 MB
_SECTION_POINTS = 257
_MARGIN_POINTS = 101


class Family(Protocol):
    """A posterior for each size and replicate."""

    @property
    def seq_len(self) -> int: ...

    @property
    def d_token(self) -> int: ...

    @property
    def n_draws(self) -> int: ...

    @property
    def active_inputs(self) -> list[Input]: ...

    def function_id(self, n_samples: int, replicate: int) -> str: ...

    def posterior(self, x: Tokens, n_samples: int = ..., replicate: int = ...) -> Probabilities: ...

    def describe(self) -> str: ...

    def formula(self) -> str: ...


class _Unlabelled(NamedTuple):
    x: Tokens
    noise: Probabilities  # uniform; the label is 1 where it is below the posterior

    def labelled(self, posterior: Callable[[Tokens], Probabilities]) -> Dataset:
        m = posterior(self.x)
        return Dataset(self.x, (self.noise < m).astype(np.float64), m)


class _Member:
    """The data of one posterior in a family. The held-out inputs are the same arrays for all members."""

    def __init__(self, origin: "UniformSource", n_samples: int, replicate: int) -> None:
        self._origin = origin
        self._posterior = partial(origin.family.posterior, n_samples=n_samples, replicate=replicate)

    @property
    def facts(self) -> Facts:
        return self._origin.facts

    def at(self, n_samples: int, replicate: int) -> "_Member":
        return self._origin.at(n_samples, replicate)

    def training(self, n_samples: int, draw: int) -> Dataset:
        return self._origin.sample(n_samples, "training", n_samples, draw).labelled(self._posterior)

    def validation(self, draw: int) -> Dataset:
        # Scores use the posterior, not labels, so one set of inputs serves every draw.
        return self._validation

    def test(self) -> Dataset:
        return self._test

    @cached_property
    def _validation(self) -> Dataset:
        return self._origin.validation_inputs.labelled(self._posterior)

    @cached_property
    def _test(self) -> Dataset:
        return self._origin.test_inputs.labelled(self._posterior)


class UniformSource(_Member):
    """The first member of a family, which keeps the most recently used of the others."""

    def __init__(self, family: Family, seed: int, facts: Facts | None = None) -> None:
        self.family = family
        self._seed = seed
        self._facts = facts
        self._others: dict[str, _Member] = {}
        super().__init__(self, REFERENCE_SIZE, 0)

    @property
    def facts(self) -> Facts:
        self._facts = self._facts or self._find_facts()
        return self._facts

    def at(self, n_samples: int, replicate: int) -> _Member:
        name = self.family.function_id(n_samples, replicate)
        if name == self.family.function_id(REFERENCE_SIZE, 0):
            return self
        self._others[name] = self._others.pop(name) if name in self._others else _Member(self, n_samples, replicate)
        if len(self._others) > _KEPT_FUNCTIONS:
            del self._others[next(iter(self._others))]
        return self._others[name]

    @cached_property
    def validation_inputs(self) -> _Unlabelled:
        return self.sample(_N_VALIDATION, "validation")

    @cached_property
    def test_inputs(self) -> _Unlabelled:
        return self.sample(_N_TEST, "test")

    def sample(self, size: int, *purpose: str | int) -> _Unlabelled:
        rng = np.random.default_rng(derive_seed(self._seed, *purpose))
        return _Unlabelled(rng.uniform(-1, 1, (size, self.family.seq_len, self.family.d_token)), rng.random(size))

    def _find_facts(self) -> Facts:
        family = self.family
        tests = (self.at(REFERENCE_SIZE, replicate).test() for replicate in range(family.n_draws))
        return Facts(
            family.describe(), family.seq_len, family.d_token, n_test=_N_TEST, **posterior_facts(family, tests)
        )

    def __reduce__(self) -> tuple[type, tuple[Family, int, Facts | None]]:
        # Workers draw the data again, which is cheaper than sending it.
        return UniformSource, (self.family, self._seed, self._facts)


def posterior_facts(family: Family, tests: Iterable[Dataset]) -> dict[str, Any]:
    """The fields of `Facts` that need the posterior, from the test data of each of its draws."""
    risks, margins = [], []
    for test in tests:
        m = test.posterior
        assert m is not None
        risks.append(np.minimum(m, 1 - m).mean())
        margins.append(np.sort(abs(m - 0.5)).searchsorted(np.linspace(0, 0.5, _MARGIN_POINTS), "right") / len(m))
    line = np.full((_SECTION_POINTS, family.seq_len, family.d_token), HELD_AT)
    token, column = family.active_inputs[0]
    line[:, token, column] = np.linspace(-1, 1, _SECTION_POINTS)
    return {
        "bayes_risk": float(np.mean(risks)),
        "formula": family.formula(),
        "active_inputs": [list(position) for position in family.active_inputs],
        "section": family.posterior(line).tolist(),
        "margin": np.mean(margins, axis=0).tolist(),
    }
