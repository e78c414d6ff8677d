from collections.abc import Mapping
from typing import Any, NamedTuple

from pipeline.core._variant import Variant

SYMBOLS = ("h", "I", "N", "L_n", "d_ff")

NO_BUDGET = 10**9
"""The L_n for which a config says `none`. It is the largest that one may give."""

USED_UP = 0.9
"""The share of a cap from which it counts as binding, since a further term needs several nonzeros."""


class Sizes(NamedTuple):
    """The five sizes that set an encoder's capacity, in the order of `SYMBOLS`."""

    n_heads: int
    n_copies: int
    n_layers: int
    max_nonzeros: int
    d_ff: int

    @classmethod
    def from_symbols(cls, row: Mapping[str, Any]) -> "Sizes":
        return cls(*(int(row[symbol]) for symbol in SYMBOLS))

    def by_symbol(self) -> dict[str, int]:
        return dict(zip(SYMBOLS, self, strict=True))

    def within(self, limits: "Sizes") -> bool:
        return all(size <= limit for size, limit in zip(self, limits, strict=True))

    def __str__(self) -> str:
        shown = {symbol: "none" if size == NO_BUDGET else size for symbol, size in self.by_symbol().items()}
        return " ".join(f"{symbol}={size}" for symbol, size in shown.items())


class Setting(NamedTuple):
    """What a search chooses: the sizes, and a learning rate and a variant if the learner has them."""

    sizes: Sizes
    learning_rate: float | None = None
    variant: Variant | None = None

    @classmethod
    def from_symbols(cls, row: Mapping[str, Any]) -> "Setting":
        variant = Variant.from_symbols(row) if "attention" in row else None
        return cls(Sizes.from_symbols(row), row.get("learning_rate"), variant)

    def by_symbol(self) -> dict[str, float]:
        rate = {} if self.learning_rate is None else {"learning_rate": self.learning_rate}
        return {**self.sizes.by_symbol(), **rate, **(self.variant._asdict() if self.variant else {})}

    def __str__(self) -> str:
        rate = "" if self.learning_rate is None else f" lr={self.learning_rate:g}"
        return f"{self.sizes}{rate}" + (f" {self.variant}" if self.variant else "")
