"""A user's own posterior, as a Python function. Only `open` reads the file, and only a source runs it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from pipeline.core import Tokens
from pipeline.schema import Count
from pipeline.tasks._known import REFERENCE_SIZE, KnownSource, Probabilities
from pipeline.tasks._script import Script
from pipeline.tasks._synthetic import Positions, Smoothness, UniformTask, refuse_outside
from pipeline.tasks._uniform import UniformInputs
from pipeline.theory import Constraint, Input

_MAX_PAIRS = 32
_PROBE_ROWS = 256


def _listed_pairs(given: Any) -> Any:
    is_list = isinstance(given, list | tuple) and 0 < len(given) <= _MAX_PAIRS
    if not is_list or not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in given):
        raise ValueError(f"give a list of 1 to {_MAX_PAIRS} pairs [p, K], such as [[1, 1], [2, 2]]")
    return given


_Pairs = Annotated[tuple[tuple[Smoothness, Annotated[Count, Field(le=10)]], ...], BeforeValidator(_listed_pairs)]


class PythonTask(UniformTask):
    kind: Literal["python"]
    path: Path
    function: str = "posterior"
    pairs: _Pairs | None = None
    inputs: Positions | None = None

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
        script = Script.read(self.path, self.function)
        self._probe(script)
        source = KnownSource(_Posterior(self, script), UniformInputs(self.seq_len, self.d_token, seed))
        source.facts = replace(source.facts, fingerprint=script.fingerprint)
        return source

    def _probe(self, script: Script) -> None:
        """Catch what would spoil every figure and raise no error."""
        x, other = np.random.default_rng(0).uniform(-1, 1, (2, _PROBE_ROWS, self.seq_len, self.d_token))
        m, part = script(x), slice(_PROBE_ROWS // 4, _PROBE_ROWS // 3)
        if not _agree(script(x[part]), m[part]):
            raise script.refusal(
                "gives one sample different values in different calls; "
                "return probabilities that depend on that sample alone, with no random draws"
            )
        if self.inputs:
            tokens, columns = np.transpose(self.inputs)
            other[:, tokens, columns] = x[:, tokens, columns]
            if not _agree(script(other), m):
                raise script.refusal(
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
        return self.script(x)

    def describe(self) -> str:
        stated = f", stated to have (p, K) = {self.task.constraint}" if self.task.pairs else ""
        return f"The Python function {self.task.function} in {self.task.path.name}{stated}"

    def formula(self) -> str:
        return f"m = {self.task.function}(x), as {self.task.path.name} defines it"
