import math
from bisect import bisect_left
from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    PlainSerializer,
    PlainValidator,
    StrictBool,
    Tag,
    model_validator,
)

from pipeline.core import (
    CHOICES,
    NO_LIMIT,
    RATES,
    SYMBOLS,
    Attention,
    Choice,
    Norm,
    Positions,
    Projection,
    Setting,
    Sizes,
)
from pipeline.schema import MAX_COUNT, Count, Number, Schema

_Rate = Annotated[Number, Field(gt=0)]
_Value = TypeVar("_Value", int, float)


class _Interval(Schema):
    low: float
    high: float

    @model_validator(mode="after")
    def _refuse_empty(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"the range from {self.low} to {self.high} is empty; make low no greater than high")
        return self


class Range(_Interval):
    """Every whole number from `low` to `high`, both included."""

    low: Count
    """The smallest value."""
    high: Count
    """The largest value."""
    log: StrictBool = False
    """Whether values are drawn on the log scale."""


class RateRange(_Interval):
    """For learning rates, penalties and multiples: the two ends, and every number of two significant digits between
    them.
    """

    low: _Rate
    """The smallest value."""
    high: _Rate
    """The largest value."""
    log: StrictBool = True
    """Whether values are drawn on the log scale."""


def _ascending(values: tuple[_Value, ...]) -> tuple[_Value, ...]:
    if not values:
        raise ValueError("the list is empty; give at least one value")
    return tuple(sorted(set(values)))


def _form(given: Any) -> str:
    if isinstance(given, dict | _Interval):
        return "<range>"
    return "<list>" if isinstance(given, list | tuple) else "<value>"


# Tagged, so that a mistake is reported once, against the form that the user meant.
_Rates = Annotated[
    Annotated[_Rate, Tag("<value>")]
    | Annotated[tuple[_Rate, ...], AfterValidator(_ascending), Tag("<list>")]
    | Annotated[RateRange, Tag("<range>")],
    Discriminator(_form),
]


class Relative(Schema):
    """Multiples of Theorem 1's size at each n, rounded up."""

    times: _Rates
    """A value, a list or a range of multiples."""

    def at(self, prescribed: int) -> int | tuple[int, ...] | Range:
        def scaled(factor: float) -> int:
            return max(1, math.ceil(round(min(factor * prescribed, MAX_COUNT), 9)))

        if isinstance(self.times, RateRange):
            return Range(low=scaled(self.times.low), high=scaled(self.times.high), log=self.times.log)
        return _ascending(tuple(map(scaled, self.times))) if isinstance(self.times, tuple) else scaled(self.times)


def _form_of_a_size(given: Any) -> str:
    is_relative = isinstance(given, Relative) or (isinstance(given, dict) and "times" in given)
    return "<relative>" if is_relative else _form(given)


_Size = Annotated[
    Annotated[Count, Tag("<value>")]
    | Annotated[tuple[Count, ...], AfterValidator(_ascending), Tag("<list>")]
    | Annotated[Range, Tag("<range>")]
    | Annotated[Relative, Tag("<relative>")],
    Discriminator(_form_of_a_size),
]


def _budgets(given: Any) -> Any:
    return [*map(_budgets, given)] if isinstance(given, list | tuple) else NO_LIMIT if given == "none" else given


_Budget = Annotated[_Size, BeforeValidator(_budgets)]


def _among(choice: type[Choice]) -> PlainValidator:
    """One name, or a list of them."""

    def chosen(given: Any) -> tuple[int, ...]:
        names = [*map(str, given)] if isinstance(given, list | tuple) else [str(given)]
        if not names or not set(names) <= set(choice.__members__):
            raise ValueError(f"got {given!r}; give {' or '.join(choice.__members__)}, or a list of both")
        return tuple(sorted({choice[name] for name in names}))

    return PlainValidator(chosen)


_BY_NAME = PlainSerializer(lambda choices: [*map(str, choices)], list[str])

Dimension = float | tuple[float, ...] | Range | RateRange | Relative


class Space(Schema):
    """Each key is one value, a list of values, or a range. A learner that is no encoder has none of the five sizes."""

    n_heads: _Size | None = Field(Range(low=2, high=64, log=True), alias="h")
    """Attention heads in a layer. In `grow`'s proof layout, the terms of a stage."""
    n_copies: _Size | None = Field((1, 2, 3), alias="I")
    """Copies of the input for each head, which are its room for intermediate values."""
    n_layers: _Size | None = Field((2, 4, 8), alias="N")
    """Layers."""
    max_nonzeros: _Budget | None = Field(Range(low=16, high=2048, log=True), alias="L_n")
    """Nonzero weights. `none` is no limit, and is recorded as 10⁹."""
    d_ff: _Size | None = 128
    """Hidden units in a layer."""
    learning_rate: _Rates | None = None
    """For `gradient`, `dense`, `char_cnn` and `bert`. By default the learner's own."""
    penalty: _Rates | None = None
    """For `tfidf` and a learner of your own. By default the learner's own."""
    attention: Annotated[tuple[Attention, ...], _among(Attention), _BY_NAME] | None = None
    """For `dense`: how heads attend. By default `hard`."""
    positions: Annotated[tuple[Positions, ...], _among(Positions), _BY_NAME] | None = None
    """For `dense`: how positions are encoded. By default `one_hot`."""
    norm: Annotated[tuple[Norm, ...], _among(Norm), _BY_NAME] | None = None
    """For `dense`: the normalisation after each residual sum. By default `none`."""
    projection: Annotated[tuple[Projection, ...], _among(Projection), _BY_NAME] | None = None
    """For `dense`: a matrix on the joined heads. By default `none`."""

    def dimensions(self) -> dict[str, Dimension]:
        names = dict(zip(SYMBOLS, Sizes._fields, strict=True)) | {name: name for name in (*RATES, *CHOICES)}
        return {symbol: given for symbol, name in names.items() if (given := getattr(self, name))}

    @property
    def departs_from_the_paper(self) -> bool:
        """Whether it holds any other variant."""
        return any(max(getattr(self, symbol) or [1]) > 1 for symbol in CHOICES)

    @property
    def relative(self) -> list[str]:
        return [symbol for symbol, dimension in self.dimensions().items() if isinstance(dimension, Relative)]

    def at(self, prescribed: Sizes) -> "Space":
        """With numbers in place of multiples. The methods below need that."""
        given, sizes = self.dimensions(), prescribed.by_symbol()
        resolved = {symbol: size.at(sizes[symbol]) for symbol, size in given.items() if isinstance(size, Relative)}
        return Space.model_validate(dict.fromkeys(SYMBOLS) | given | resolved)

    def axes(self) -> dict[str, Sequence[float]]:
        """The values that each dimension may take, ascending."""
        return {symbol: _values(dimension) for symbol, dimension in self.dimensions().items()}

    @property
    def n_points(self) -> int:
        return math.prod(map(len, self.axes().values()))

    def point(self, number: int) -> Setting:
        """Numbers 0 to `n_points` - 1 run through the full grid."""
        values = {}
        for symbol, axis in self.axes().items():
            number, place = divmod(number, len(axis))
            values[symbol] = axis[place]
        return Setting.from_symbols(values)

    def nearest(self, setting: Setting) -> Setting:
        """The point of the space that is closest in ratio."""
        wanted = setting.by_symbol()
        return Setting.from_symbols({symbol: _nearest(axis, wanted[symbol]) for symbol, axis in self.axes().items()})

    def __contains__(self, setting: Setting) -> bool:
        values = setting.by_symbol()
        return all(_admits(dimension, values[symbol]) for symbol, dimension in self.dimensions().items())


@cache
def _values(dimension: Dimension) -> Sequence[float]:
    assert not isinstance(dimension, Relative)
    if isinstance(dimension, Range):
        return range(dimension.low, dimension.high + 1)
    if isinstance(dimension, RateRange):
        low, high = dimension.low, dimension.high
        powers = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)))
        rounded = (float(f"{digits}e{power}") for power in powers for digits in range(10, 100))
        return _ascending((low, high, *(rate for rate in rounded if low < rate < high)))
    return dimension if isinstance(dimension, tuple) else (dimension,)


def _admits(dimension: Dimension, value: float) -> bool:
    if isinstance(dimension, _Interval):  # a rate of more digits, from before an extension, still counts
        return dimension.low <= value <= dimension.high
    return value in _values(dimension)


def _nearest(axis: Sequence[float], value: float) -> float:
    place = bisect_left(axis, value)
    return min(axis[max(place - 1, 0) : place + 1], key=lambda candidate: abs(math.log(candidate / value)))
