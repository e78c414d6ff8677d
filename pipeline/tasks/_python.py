"""A user's own posterior, as a Python function. Only `open` reads the file, and only a source runs it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from pipeline.core import InputError, Tokens
from pipeline.schema import Count
from pipeline.script import Script
from pipeline.tasks._known import REFERENCE_SIZE, KnownSource, Probabilities
from pipeline.tasks._synthetic import Positions, Smoothness, UniformTask, refuse_outside
from pipeline.tasks._uniform import UniformInputs
from pipeline.theory import Constraint, Input

_MAX_PAIRS = 32
_PROBE_ROWS = 256
_BLOCK_ROWS = 16384


def _listed_pairs(given: Any) -> Any:
    is_list = isinstance(given, list | tuple) and 0 < len(given) <= _MAX_PAIRS
    if not is_list or not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in given):
        raise ValueError(f"give a list of 1 to {_MAX_PAIRS} pairs [p, K], such as [[1, 1], [2, 2]]")
    return given


_Pairs = Annotated[tuple[tuple[Smoothness, Annotated[Count, Field(le=10)]], ...], BeforeValidator(_listed_pairs)]


class PythonTask(UniformTask):
    """A function of your own, which gives the true probability of class 1."""

    kind: Literal["python"]
    path: Path
    """A Python file of at most 1 MB. Running or planning the study executes it."""
    function: str = "posterior"
    """Its function from x of shape [sample, l, d] to one probability for each sample."""
    pairs: _Pairs | None = None
    """The function's (p, K) pairs, as in `[[1, 1], [2, 2]]`, which are taken on trust. Without them there is no
    verdict, and the theorem's sizes assume (2, 2).
    """
    inputs: Positions | None = None
    """All the inputs on which it depends, each as `[token, column]`, from 0. The spline baseline and the plot of the
    function need them.
    """

    @model_validator(mode="after")
    def _refuse_inputs_that_do_not_fit(self) -> Self:
        refuse_outside(self.inputs or (), self.seq_len, self.d_token)
        return self

    @property
    def exact(self) -> bool:
        return self.pairs is not None

    @property
    def constraint(self) -> Constraint:
        """The user's word, or else the assumption made for tables."""
        return Constraint(tuple(sorted(set(self.pairs or [(2, 2)]))))

    def open(self, seed: int) -> KnownSource:
        posterior = _Posterior(self, Script.read(self.path, "task"))
        self._probe(posterior)
        source = KnownSource(posterior, UniformInputs(self.seq_len, self.d_token, seed))
        source.facts = replace(source.facts, fingerprint=posterior.script.fingerprint)
        return source

    def _probe(self, function: "_Posterior") -> None:
        """Catch what would spoil every figure and raise no error."""
        x, other = np.random.default_rng(0).uniform(-1, 1, (2, _PROBE_ROWS, self.seq_len, self.d_token))
        m, part = function.posterior(x), slice(_PROBE_ROWS // 4, _PROBE_ROWS // 3)
        if not _agree(function.posterior(x[part]), m[part]):
            raise function.error(
                "gives one sample different values in different calls; "
                "return probabilities that depend on that sample alone, with no random draws"
            )
        if self.inputs:
            tokens, columns = np.transpose(self.inputs)
            other[:, tokens, columns] = x[:, tokens, columns]
            if not _agree(function.posterior(other), m):
                raise function.error(
                    "depends on inputs that are not listed; list them all, or leave the key out", "inputs"
                )


def _agree(first: Probabilities, second: Probabilities) -> bool:
    """To single precision, in which a function may compute."""
    return np.allclose(first, second, rtol=0, atol=1e-5)


@dataclass(frozen=True)
class _Posterior:
    task: PythonTask
    script: Script
    n_draws: int = 1

    @property
    def active_inputs(self) -> list[Input]:
        return [Input(*position) for position in self.task.inputs or ()]

    def function_id(self, n_samples: int, replicate: int) -> str:
        return self.task.function_id(n_samples, replicate)

    def posterior(self, x: Tokens, n_samples: int = REFERENCE_SIZE, replicate: int = 0) -> Probabilities:
        return np.concatenate([self._checked(block) for block in np.split(x, range(_BLOCK_ROWS, len(x), _BLOCK_ROWS))])

    def error(self, problem: str, key: str = "function") -> InputError:
        return InputError(f"task.{key}: {self.task.function} in {self.script.file_name} {problem}")

    def describe(self) -> str:
        stated = f", stated to have (p, K) = {self.task.constraint}" if self.task.pairs else ""
        return f"The Python function {self.task.function} in {self.task.path.name}{stated}"

    def formula(self) -> str:
        return f"m = {self.task.function}(x), as {self.task.path.name} defines it"

    def _checked(self, x: Tokens) -> Probabilities:
        function = self.script.find("function", self.task.function, "as a function of x")
        with self.script.running(f"task.function: {self.task.function}(x), with x of shape {x.shape}, failed"):
            returned = function(x.copy())  # a copy, as the function may write into it
            m = np.asarray(returned)
        if m.dtype.kind not in "biuf":
            what = f"values of type {m.dtype}" if m.ndim else "nothing" if returned is None else "no numbers"
            raise self.error(f"returned {what}; return an array of real numbers, one for each sample")
        if m.shape != (len(x),):
            raise self.error(
                f"returned shape {m.shape} for x of shape {x.shape}; return one probability a sample, shape {(len(x),)}"
            )
        if (outside := ~((m >= 0) & (m <= 1))).any():
            raise self.error(f"returned {m[outside][0]}; return a probability from 0 to 1 for every x in [-1, 1]")
        return m.astype(np.float64)
