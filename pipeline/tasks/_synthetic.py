"""What the synthetic tasks share: a known posterior, and x that is uniform on [-1, 1]^(l x d)."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from pipeline.core import MAX_INPUTS, Tokens
from pipeline.data import Source
from pipeline.schema import Count, Number, Schema, Whole
from pipeline.tasks._known import REFERENCE_SIZE, KnownSource, Probabilities
from pipeline.tasks._uniform import UniformInputs
from pipeline.theory import Constraint, Input, Node


def _pair(given: Any) -> Any:
    if not isinstance(given, list | tuple) or len(given) != 2:
        raise ValueError("write each input as [token, column], in a list such as [[0, 0], [3, 1]]")
    return given


def _distinct(positions: tuple[tuple[int, int], ...]) -> tuple[tuple[int, int], ...]:
    if not positions:
        raise ValueError("the list is empty; give at least one [token, column]")
    if len(set(positions)) < len(positions):
        raise ValueError("an input is listed twice; give different ones")
    return positions


def _listed(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else _pair(given)


Position = Annotated[tuple[Whole, Whole], BeforeValidator(_pair)]
Positions = Annotated[tuple[Position, ...], BeforeValidator(_listed), AfterValidator(_distinct)]


def refuse_outside(positions: Iterable[Sequence[int]], seq_len: int, d_token: int) -> None:
    for token, column in positions:
        if token >= seq_len or column >= d_token:
            raise ValueError(
                f"the input [{token}, {column}] is outside l = {seq_len} and d = {d_token}; "
                "count tokens and columns from 0, or raise l or d"
            )


def spell(position: tuple[int, int]) -> str:
    return f"x[{position[0]},{position[1]}]"


Smoothness = Annotated[Number, Field(gt=0, le=10)]
Draws = Annotated[Count, Field(le=100)]


class UniformTask(Schema):
    kind: str
    seq_len: Annotated[Count, Field(le=128)] = Field(4, alias="l")
    """Tokens in a sample, at most 128."""
    d_token: Count = Field(2, alias="d")
    """Numbers in a token. l·d is at most 1,024."""

    scaled: ClassVar[bool] = False
    """The inputs go to the encoder as they are, as in the theorem."""

    control: ClassVar[bool] = False
    """Whether `constraint` is wrong on purpose, so that the exponents should not match."""

    sets_its_rate: ClassVar[bool] = False
    """Whether the posterior shrinks with n, so that the bound's power shows whatever is learnt."""

    @property
    def exact(self) -> bool:
        """Whether the posterior is as rough as `constraint` allows, so that the exponents can be compared."""
        return True

    @property
    def within_constraint(self) -> bool:
        """False for a posterior that no (p, K) holds. Its `constraint` then only sets the theorem's sizes."""
        return True

    @property
    @abstractmethod
    def constraint(self) -> Constraint: ...

    @property
    def n_draws(self) -> int:
        """How many functions the replicates take in turn."""
        return getattr(self, "draws", None) or 1

    def function_id(self, n_samples: int, replicate: int) -> str:
        """Within a study, equal where the posterior is the same."""
        return f"{self.kind}-{replicate % self.n_draws}"

    def hierarchy(self, n_samples: int, replicate: int) -> Node | None:
        """The posterior as a composition, where its parts are known."""
        return None

    @abstractmethod
    def open(self, seed: int) -> Source: ...

    @model_validator(mode="after")
    def _refuse_too_many_inputs(self) -> Self:
        if self.seq_len * self.d_token > MAX_INPUTS:
            raise ValueError(f"l * d is {self.seq_len * self.d_token}; lower l or d to reach {MAX_INPUTS} or less")
        return self


class SyntheticTask(UniformTask):
    """The config alone decides its posterior, so it is its own `Family`."""

    @property
    @abstractmethod
    def active_inputs(self) -> list[Input]: ...

    @abstractmethod
    def posterior(self, x: Tokens, n_samples: int = REFERENCE_SIZE, replicate: int = 0) -> Probabilities: ...

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def formula(self) -> str: ...

    def open(self, seed: int) -> Source:
        return KnownSource(self, UniformInputs(self.seq_len, self.d_token, seed))


class HierarchicalTask(SyntheticTask):
    """All that is said of its posterior is read from `hierarchy`."""

    @abstractmethod
    def hierarchy(self, n_samples: int, replicate: int) -> Node: ...

    @property
    def constraint(self) -> Constraint:
        return self.hierarchy(REFERENCE_SIZE, 0).constraint

    @property
    def active_inputs(self) -> list[Input]:
        return self.hierarchy(REFERENCE_SIZE, 0).inputs

    def posterior(self, x: Tokens, n_samples: int = REFERENCE_SIZE, replicate: int = 0) -> Probabilities:
        return self.hierarchy(n_samples, replicate)(x)


class MovableTask(HierarchicalTask):
    """A function of one, two or three inputs, which the config may move."""

    inputs: Positions | None = None
    """The inputs on which the function depends, each as `[token, column]`, from 0. By default they are spread evenly
    from the first to the last.
    """

    @property
    def n_active(self) -> int:
        return 1

    @property
    def arguments(self) -> tuple[Input, ...]:
        """By default the first input; the first and the last; or the first, the middle and the last."""
        if self.inputs:
            return tuple(Input(*position) for position in self.inputs)
        size = self.seq_len * self.d_token
        places = {1: [0], 2: [0, size - 1], 3: [0, size // 2, size - 1]}[self.n_active]
        return tuple(Input(*divmod(place, self.d_token)) for place in places)

    @model_validator(mode="after")
    def _refuse_inputs_that_do_not_fit(self) -> Self:
        if self.seq_len * self.d_token < self.n_active:
            raise ValueError(f"K = {self.n_active} needs {count_inputs(self.n_active)}; raise l or d")
        if len(self.arguments) != self.n_active:
            raise ValueError(
                f"inputs lists {len(self.arguments)}, but this function has {count_inputs(self.n_active)}; "
                "give one [token, column] for each"
            )
        refuse_outside(self.arguments, self.seq_len, self.d_token)
        return self


def count_inputs(count: int) -> str:
    return {1: "one input", 2: "two inputs", 3: "three inputs"}.get(count, f"{count} inputs")


def mention_draws(n_draws: int) -> str:
    return f", in {n_draws} draws of its signs" if n_draws > 1 else ""
