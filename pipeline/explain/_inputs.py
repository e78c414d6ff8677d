"""What the encoder's inputs are in the user's terms."""

import math
from dataclasses import dataclass

from pipeline.model import Preprocessor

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
class Number:
    """The formula's variable is (value - origin) / unit, which in all but extreme columns is the value."""

    name: str
    column: str
    fill: float
    low: float = -math.inf
    high: float = math.inf
    centre: float = 0.0
    spread: float = 1.0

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


Input = Number | Indicator


def inputs_of(preprocessor: Preprocessor) -> tuple[list[Input], list[list[int | None]]]:
    """Those that vary, and by token the place of each among them. The encoder sees the others as zero."""
    layout, scaling = preprocessor.layout, preprocessor.scaling
    inputs: list[Input] = []
    tokens: list[list[int | None]] = []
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
                inputs.append(Number(name, name, fill, low, high, centre, spread))
            elif low < high:
                cell, level = preprocessor.indicators[slot - n_numbers]
                inputs.append(
                    Indicator(name, layout.name(position, cell), level, -centre / spread, (1 - centre) / spread)
                )
    return inputs, tokens
