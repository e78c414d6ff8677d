"""What the encoder's inputs are in the user's terms."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pipeline.files import Layout
from pipeline.model import PADDING, Preprocessor

UNCLIPPED_REACH = 4.0  # numbers are rounded for inputs up to this size, where a model has no range for them
_FAR = 1e6  # in spreads: from here on a knot would lose digits to its column's offset
_EXTREME = 1e18  # beyond this spread or its inverse, the coefficient of a long product could overflow


@dataclass(frozen=True)
class Indicator:
    name: str
    column: str
    level: str | None  # None for a missing value
    off: float  # what the encoder sees for 0
    on: float


@dataclass(frozen=True)
class Padding(Indicator):
    """Whether a token lies past the sequence's end. Its column is the token's first."""

    position: int = field(compare=False)


@dataclass(frozen=True)
class Number:
    """The formula's variable is (value - origin) / unit, which in all but extreme columns is the value."""

    name: str
    column: str
    fill: float
    low: float = -math.inf
    high: float = math.inf
    centre: float = 0.0
    spread: float = 1.0
    date_kind: str | None = None  # one of a layout's, if the values are days since 1970
    thousands: str | None = None  # the mark that was not decimal in the training file

    @property
    def clipped(self) -> bool:
        return math.isfinite(self.low)

    @property
    def origin(self) -> float:
        return round(self.centre, -self._magnitude - 1) if abs(self.centre) > _FAR * self.spread else 0.0

    @property
    def unit(self) -> float:
        return 1.0 if 1 / _EXTREME < self.spread < _EXTREME else float(f"1e{self._magnitude}")

    @property
    def _magnitude(self) -> int:
        return math.floor(math.log10(self.spread))

    @property
    def reach(self) -> tuple[float, float]:
        low, high = (self.low, self.high) if self.clipped else (-UNCLIPPED_REACH, UNCLIPPED_REACH)
        return self.shown(low), self.shown(high)

    def shown(self, value: float) -> float:
        return (value - self.origin) / self.unit


@dataclass(frozen=True)
class Channel:
    """One number or indicator of a token, as a list over the positions."""

    name: str
    sources: tuple[Number | Indicator, ...]  # by position; none, if the channel is constant
    key: tuple[str, str] | None = None  # the text before and after the position in its columns' names, if they have one


@dataclass(frozen=True)
class Response:
    """A filter's weighted sum of the window at t."""

    taps: tuple[tuple[int, int, float], ...]  # a channel's variable, an offset from t and a weight
    reach: tuple[float, float]
    spread: float  # if the encoder's inputs were independent, each with a spread of 1


Input = Number | Indicator | Channel | Response


def reach_of(source: Input) -> tuple[float, float]:
    if isinstance(source, Channel):
        return reach_of(source.sources[0])
    return (0.0, 1.0) if isinstance(source, Indicator) else source.reach


def inputs_of(preprocessor: Preprocessor) -> tuple[list[Input], list[list[int | None]]]:
    """Those that vary, and by token the place of each among them. The encoder sees the others as zero."""
    layout, scaling = preprocessor.layout, preprocessor.scaling
    inputs: list[Input] = []
    tokens: list[list[int | None]] = []
    numeric = layout.numeric_cells
    for position, names in enumerate(preprocessor.names()):
        tokens.append([])
        n_numbers = len(names) - len(preprocessor.indicators)
        for slot, name in enumerate(names):
            low, high, centre, spread = -math.inf, math.inf, 0.0, 1.0
            if scaling:
                arrays = scaling.low, scaling.high, scaling.centre, scaling.spread
                low, high, centre, spread = (float(array[position, slot]) for array in arrays)
            tokens[-1].append(len(inputs) if low < high else None)
            if low < high and slot < n_numbers:
                fill = min(max(float(preprocessor.fill[position, slot]), low), high)
                date_kind = layout.date_kinds.get(numeric[slot])
                inputs.append(Number(name, name, fill, low, high, centre, spread, date_kind, layout.other_mark))
            elif low < high:
                cell, level = preprocessor.indicators[slot - n_numbers]
                off, on = -centre / spread, (1 - centre) / spread
                if (cell, level) == PADDING:
                    inputs.append(Padding(name, layout.name(position, 0), None, off, on, position))
                else:
                    inputs.append(Indicator(name, layout.name(position, cell), level, off, on))
    return inputs, tokens


def channels_of(inputs: Sequence[Input], tokens: list[list[int | None]], layout: Layout) -> list[Channel | None]:
    """One for each slot of a token, or None if it is scaled differently at different positions."""
    channels: list[Channel | None] = []
    for names in zip(*tokens, strict=True):
        sources = tuple(
            one for name in names if name is not None and isinstance(one := inputs[name], Number | Indicator)
        )
        unnamed = (replace(one, name="", column="") for one in sources)
        kinds = {replace(one, fill=0.0) if isinstance(one, Number) else one for one in unnamed}
        if sources and (len(kinds) > 1 or len(sources) < len(names)):
            channels.append(None)
        else:
            channels.append(_channel(sources, layout) if sources else Channel("", ()))
    return channels


def position_key(columns: Sequence[str]) -> tuple[str, str] | None:
    """The text before and after the position in a channel's columns, if they differ in nothing else."""
    before, after = _around_the_position(columns)
    return (before, after) if list(columns) == [f"{before}{t}{after}" for t in range(len(columns))] else None


def _around_the_position(columns: Sequence[str]) -> tuple[str, str]:
    before = os.path.commonprefix(columns)  # noqa: RUF071 (these are no paths)
    return before, columns[0][len(before) + 1 :]


def _channel(sources: tuple[Number | Indicator, ...], layout: Layout) -> Channel:
    if isinstance(sources[0], Padding):
        return Channel("padding", sources)
    columns = [source.column for source in sources]
    (before, after), key = _around_the_position(columns), position_key(columns)
    if layout.by_token:
        stem = before.removesuffix("[")
    elif layout.text or not layout.columns:
        stem = "x" if layout.n_cells == 1 else f"x{after.strip(',]')}"
    else:
        stem = before.rstrip("0123456789 _.-[(") + after.lstrip("])") * bool(key) or f"{columns[0]} to {columns[-1]}"
    return Channel(stem + sources[0].name.removeprefix(columns[0]), sources, key)
