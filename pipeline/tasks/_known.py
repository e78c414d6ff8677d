"""Data whose labels are drawn from a known posterior."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from jaxtyping import Float

from pipeline.core import Dataset, Tokens
from pipeline.data import HELD_AT, Facts
from pipeline.theory import Input

Probabilities = Float[np.ndarray, " sample"]

REFERENCE_SIZE = 1000
"""The n at which `Facts` describes a posterior that changes with n."""

_KEPT_FUNCTIONS = 32  # on uniform inputs, the held-out posteriors and labels of one take 2 MB
_SECTION_POINTS = 257
_MARGINS = np.linspace(0, 0.5, 101)


class Family(Protocol):
    """A posterior for each size and replicate."""

    @property
    def n_draws(self) -> int: ...

    @property
    def active_inputs(self) -> list[Input]:
        """Empty where they are unknown."""
        ...

    def function_id(self, n_samples: int, replicate: int) -> str: ...

    def posterior(self, x: Tokens, n_samples: int = ..., replicate: int = ...) -> Probabilities: ...

    def describe(self) -> str: ...

    def formula(self) -> str: ...


class Unlabelled(NamedTuple):
    x: Tokens
    noise: Probabilities  # uniform; the label is 1 where it is below the posterior

    def labelled(self, posterior: Callable[[Tokens], Probabilities]) -> Dataset:
        m = posterior(self.x)
        return Dataset(self.x, (self.noise < m).astype(np.float64), m)


class Inputs(Protocol):
    """A `Source` without labels."""

    @property
    def facts(self) -> Facts: ...

    def training(self, n_samples: int, draw: int) -> Unlabelled: ...

    def validation(self, draw: int) -> Unlabelled: ...

    def test(self) -> Unlabelled: ...


class _Member:
    """The data of one posterior in a family. The held-out inputs are the same arrays for all members."""

    def __init__(self, origin: "KnownSource", family: Family, n_samples: int, replicate: int) -> None:
        self._origin = origin
        self._posterior = partial(family.posterior, n_samples=n_samples, replicate=replicate)
        self._validation: Dataset | None = None

    @property
    def facts(self) -> Facts:
        return self._origin.facts

    def at(self, n_samples: int, replicate: int) -> "_Member":
        return self._origin.at(n_samples, replicate)

    def training(self, n_samples: int, draw: int) -> Dataset:
        return self._origin.inputs.training(n_samples, draw).labelled(self._posterior)

    def validation(self, draw: int) -> Dataset:
        inputs = self._origin.inputs.validation(draw)
        if self._validation is None or self._validation.x is not inputs.x:
            self._validation = inputs.labelled(self._posterior)
        return self._validation

    def test(self) -> Dataset:
        return self._test

    @cached_property
    def _test(self) -> Dataset:
        return self._origin.inputs.test().labelled(self._posterior)


class KnownSource(_Member):
    """The first member of a family, which keeps the most recently used of the others."""

    def __init__(self, family: Family, inputs: Inputs) -> None:
        self.family = family
        self.inputs = inputs
        self._others: dict[str, _Member] = {}
        super().__init__(self, family, REFERENCE_SIZE, 0)

    def at(self, n_samples: int, replicate: int) -> _Member:
        return self.member_of(self.family, n_samples, replicate)

    def member_of(self, family: Family, n_samples: int, replicate: int) -> _Member:
        """On the same inputs. The family's function ids must be comparable with this one's."""
        name = family.function_id(n_samples, replicate)
        if name == self.family.function_id(REFERENCE_SIZE, 0):
            return self
        kept = self._others.pop(name, None)
        self._others[name] = kept or _Member(self, family, n_samples, replicate)
        if len(self._others) > _KEPT_FUNCTIONS:
            del self._others[next(iter(self._others))]
        return self._others[name]

    @cached_property
    def facts(self) -> Facts:
        risks, margins = [], []
        for replicate in range(self.family.n_draws):
            m = self.at(REFERENCE_SIZE, replicate).test().posterior
            assert m is not None
            risks.append(np.minimum(m, 1 - m).mean())
            margins.append(np.sort(abs(m - 0.5)).searchsorted(_MARGINS, "right") / len(m))
        return replace(
            self.inputs.facts,
            description=self.family.describe(),
            bayes_risk=float(np.mean(risks)),
            formula=self.family.formula(),
            active_inputs=[list(position) for position in self.family.active_inputs],
            section=self._section() if self.family.active_inputs else [],
            margin=np.mean(margins, axis=0).tolist(),
        )

    def _section(self) -> list[float]:
        line = np.full((_SECTION_POINTS, self.inputs.facts.seq_len, self.inputs.facts.d_token), HELD_AT)
        token, column = self.family.active_inputs[0]
        line[:, token, column] = np.linspace(-1, 1, _SECTION_POINTS)
        return self._posterior(line).tolist()

    def __reduce__(self) -> tuple[Any, ...]:
        # Workers label the data again, which is cheaper than sending it.
        return KnownSource, (self.family, self.inputs), {"facts": self.facts}
