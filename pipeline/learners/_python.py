"""`python`: a learner in one file of the user's own. docs/learners.md says what its class has to provide."""

import inspect
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from jaxtyping import Float
from pydantic import Field, JsonValue, PrivateAttr

from pipeline.core import Dataset, InputError, Mode, Setting, Sizes, Tokens, Verbatim
from pipeline.encoder import Architecture, Block, SparseWeights
from pipeline.learners._base import Cost, TwoClassLearner, Workload
from pipeline.learners._classifier import Classifier, EncoderClassifier, with_two_tokens
from pipeline.schema import Number
from pipeline.script import Script


class PythonLearner(TwoClassLearner):
    """A class of your own."""

    kind: Literal["python"]
    path: Path
    """A Python file of at most 1 MB, which can import installed packages only."""
    class_name: str = Field("Learner", alias="class")
    """The class in that file."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Its keyword arguments."""
    penalty: Annotated[Number, Field(gt=0)] | None = None
    """Its argument of that name, which `space.penalty` may search. By default the class's own."""
    checksum: str | None = None
    """Not for you to set: a study notes the file's here, so that it never pools the trials of two versions."""

    _script: Script | None = PrivateAttr(None)  # None in a study that is only read, which runs no code of the user

    saves_model: ClassVar[bool] = True

    @property
    def rates(self) -> dict[str, float]:
        return {"penalty": self.penalty} if self.penalty else {}

    @property
    def file(self) -> Path:
        return self.path

    def with_setting(self, setting: Setting) -> Self:
        return self.model_copy(update=setting.rates)

    def loaded(self, copy: Path | None = None) -> Self:
        """The class's default penalty becomes the config's, where a search can start from it."""
        script = Script.read(copy or self.path, "learner")
        if "penalty" in self.options:
            raise InputError("learner.options.penalty: write it as learner.penalty, which a search may choose")
        own = inspect.signature(self._class(script)).parameters.get("penalty")
        penalty = self.penalty or (own.default if own and _is_amount(own.default) and own.default else None)
        learner = self.model_copy(update={"checksum": script.fingerprint, "penalty": penalty and float(penalty)})
        learner._script = script
        if not callable(getattr(learner._instance(), "fit", None)):
            raise self._error("has no method fit; define fit(self, x, y, sizes, seed)")
        return learner

    def warm_up(self, device: str) -> None:
        """It may well make encoders, so the engine is loaded too."""
        self._instance()
        constant = SparseWeights.from_entries(Architecture.of(Sizes(1, 1, 1, 1, 1), Block(2, 1)), {("b", ()): 0.5})
        EncoderClassifier(constant, 0, device=device).decision_function(np.zeros((1, 2, 1)))

    def describe(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self.options.items())
        return Verbatim(f"python: {self.class_name}({options}), as {self.path.name} defines it.")

    def cost(self, workload: Workload, sizes: Sizes, mode: Mode) -> Cost | None:
        return super().cost(workload, sizes, mode) if self._script else None

    def _cost_of_two_classes(self, workload: Workload, sizes: Sizes, mode: Mode) -> Cost:
        if not (estimate := getattr(self._instance(), "cost", None)):
            return Cost(0.0, 0.0)
        with self._running("cost"):
            given = estimate(workload.n_samples, workload.n_inputs, sizes.by_symbol())
        if not (isinstance(given, tuple | list) and len(given) == 2 and all(map(_is_amount, given))):
            raise self._error(f"gave the cost {given!r:.60}; return two numbers: seconds and gigabytes")
        return Cost(*map(float, given))

    def _fit_two_classes(self, data: Dataset, sizes: Sizes, seed: int, device: str, mode: Mode) -> Classifier:
        from pipeline.engine import SparseEncoder  # late, as checking a config should not wait for PyTorch

        x, instance = with_two_tokens(data.x), self._instance()
        with self._running("fit"):
            fitted = instance.fit(x.copy(), data.y.copy(), sizes.by_symbol(), seed)
        if not callable(fitted) or not _is_amount(getattr(fitted, "nnz", None)):
            raise self._error("returned no model from fit; return a SparseEncoder, or a function of x that has an nnz")
        if fitted.nnz > sizes.max_nonzeros:
            raise self._error(f"made a model of {fitted.nnz:,} nonzeros; keep to L_n, which is {sizes.max_nonzeros:,}")
        if not isinstance(fitted, SparseEncoder):
            return _Function(fitted, self)
        weights = fitted._current()
        architecture = replace(weights.architecture, d_token=weights.architecture.block_for(x.shape).d_token)
        return EncoderClassifier(replace(weights, architecture=architecture), architecture.n_heads, device=device)

    def _class(self, script: Script) -> Any:
        return script.find("class", self.class_name, "with a method fit(self, x, y, sizes, seed)")

    def _instance(self) -> Any:
        assert self._script
        cls = self._class(self._script)
        with self._running("__init__"):
            return cls(**self.options, **self.rates)

    def _running(self, method: str) -> Any:
        assert self._script
        return self._script.running(f"learner.class: {self.class_name}.{method} failed")

    def _error(self, problem: str) -> InputError:
        return InputError(f"learner.class: {self.class_name} in {self.path.name} {problem}")


@dataclass(frozen=True)
class _Function:
    """A user's model that is no encoder, and so has no file."""

    function: Any
    learner: PythonLearner
    note = ""
    heads_used = 1
    encoders = ()

    @property
    def nnz(self) -> int:
        return int(self.function.nnz)

    def decision_function(self, x: Tokens) -> Float[np.ndarray, " sample"]:
        with self.learner._running("fit's model"):
            f = np.asarray(self.function(with_two_tokens(x).copy()), dtype=np.float64)
        if f.shape != (len(x),):
            raise self.learner._error(f"gave estimates of shape {f.shape} for {len(x):,} samples; give one for each")
        return f


def _is_amount(value: Any) -> bool:
    return isinstance(value, int | float | np.integer | np.floating) and 0 <= float(value) < math.inf
