"""The four choices in which the standard Transformer encoder differs from the paper's."""

from collections.abc import Mapping
from enum import IntEnum
from itertools import product
from typing import Any, NamedTuple


class Choice(IntEnum):
    """People read its name. A sampler reads its number, in which 1 is the paper's choice."""

    def __str__(self) -> str:
        return self.name


class Attention(Choice):
    hard = 1
    softmax = 2


class Positions(Choice):
    one_hot = 1
    sinusoidal = 2


class Norm(Choice):
    none = 1
    layer = 2


class Projection(Choice):
    none = 1
    linear = 2


CHOICES: dict[str, type[Choice]] = {
    "attention": Attention,
    "positions": Positions,
    "norm": Norm,
    "projection": Projection,
}
_DEPARTURES = ("softmax", "sinusoidal", "layernorm", "projection")


class Variant(NamedTuple):
    attention: Attention = Attention.hard
    positions: Positions = Positions.one_hot
    norm: Norm = Norm.none
    projection: Projection = Projection.none

    @classmethod
    def from_symbols(cls, row: Mapping[str, Any]) -> "Variant":
        return cls._make(choice(round(row[symbol])) for symbol, choice in CHOICES.items())

    def __str__(self) -> str:
        departures = [name for name, choice in zip(_DEPARTURES, self, strict=True) if choice > 1]
        return "standard" if len(departures) == len(self) else "-".join(departures) or "paper"


PAPER = Variant()
VARIANTS = {str(variant): variant for variant in map(Variant._make, product(*CHOICES.values()))}
