import math
from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Discriminator, Field, StrictBool, Tag, model_validator

from pipeline.core import SYMBOLS, Count, Schema, Sizes


class Range(Schema):
    """Every whole number from `low` to `high`, both included."""

    low: Count
    high: Count
    log: StrictBool = False

    @model_validator(mode="after")
    def _refuse_empty(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"the range from {self.low} to {self.high} is empty; make low no greater than high")
        return self


def _ascending(values: tuple[int, ...]) -> tuple[int, ...]:
    if not values:
        raise ValueError("the list is empty; give at least one value")
    return tuple(sorted(set(values)))


def _form(given: Any) -> str:
    if isinstance(given, dict | Range):
        return "<range>"
    return "<list>" if isinstance(given, list | tuple) else "<value>"


# Tagged, so that a mistake is reported once, against the form that the user meant.
Dimension = Annotated[
    Annotated[Count, Tag("<value>")]
    | Annotated[tuple[Count, ...], AfterValidator(_ascending), Tag("<list>")]
    | Annotated[Range, Tag("<range>")],
    Discriminator(_form),
]


class Space(Schema):
    n_heads: Dimension = Field(Range(low=2, high=64, log=True), alias="h")
    n_copies: Dimension = Field((1, 2, 3), alias="I")
    n_layers: Dimension = Field((2, 4, 8), alias="N")
    max_nonzeros: Dimension = Field(Range(low=16, high=2048, log=True), alias="L_n")
    d_ff: Dimension = 128

    def dimensions(self) -> dict[str, int | tuple[int, ...] | Range]:
        return {symbol: getattr(self, name) for symbol, name in zip(SYMBOLS, Sizes._fields, strict=True)}

    def axes(self) -> dict[str, Sequence[int]]:
        """The values that each size may take, ascending."""
        return {symbol: _values(dimension) for symbol, dimension in self.dimensions().items()}

    @property
    def n_points(self) -> int:
        return math.prod(map(len, self.axes().values()))

    def point(self, number: int) -> Sizes:
        """Numbers 0 to `n_points` - 1 run through the full grid."""
        sizes = []
        for axis in self.axes().values():
            number, place = divmod(number, len(axis))
            sizes.append(axis[place])
        return Sizes(*sizes)

    def __contains__(self, sizes: Sizes) -> bool:
        return all(size in axis for size, axis in zip(sizes, self.axes().values(), strict=True))


def _values(dimension: int | tuple[int, ...] | Range) -> Sequence[int]:
    if isinstance(dimension, Range):
        return range(dimension.low, dimension.high + 1)
    return (dimension,) if isinstance(dimension, int) else dimension
