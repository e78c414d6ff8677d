from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from pipeline.core._variant import Variant

SYMBOLS = ("h", "I", "N", "L_n", "d_ff")

RATES = {"learning_rate": "lr", "penalty": "penalty"}
"""The real numbers that a search may choose, with their short names."""

NO_LIMIT = 10**9
"""A size that is left open, such as the L_n for which a config says `none`. It is the largest that one may give."""

USED_UP = 0.9
"""The share of a cap from which it counts as binding, since a further term needs several nonzeros."""


class Mode(StrEnum):
    """What the five sizes mean to a fit."""

    use_up = "use_up"
    """The model grows until they admit no more. So they alone set its capacity, as a study of the theorem needs."""
    at_most = "at_most"
    """They are upper limits, within which the learner makes the best model that it can."""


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

    @property
    def given(self) -> dict[str, int]:
        """Those that are not left open, by their Python names."""
        return {name: size for name, size in self._asdict().items() if size != NO_LIMIT}

    def within(self, limits: "Sizes") -> bool:
        return all(size <= limit for size, limit in zip(self, limits, strict=True))

    def __str__(self) -> str:
        if not self.given:
            return "open sizes"
        shown = {symbol: "none" if size == NO_LIMIT else size for symbol, size in self.by_symbol().items()}
        return " ".join(f"{symbol}={size}" for symbol, size in shown.items())


NO_SIZES = Sizes(0, 0, 0, 0, 0)
"""Those of a learner that is no encoder."""


OPEN_SIZES = Sizes(*[NO_LIMIT] * 5)
"""With `Mode.at_most`, the learner chooses all five."""


class Setting(NamedTuple):
    """What a search chooses: the sizes, a learning rate, a variant and a penalty, as far as the learner has them."""

    sizes: Sizes
    learning_rate: float | None = None
    variant: Variant | None = None
    penalty: float | None = None

    @classmethod
    def from_symbols(cls, row: Mapping[str, Any]) -> "Setting":
        variant = Variant.from_symbols(row) if "attention" in row else None
        sizes = Sizes.from_symbols(row) if "h" in row else NO_SIZES
        return cls(sizes, row.get("learning_rate"), variant, row.get("penalty"))

    @property
    def rates(self) -> dict[str, float]:
        """Under the names that they have as keys of the learner."""
        return {name: rate for name in RATES if (rate := getattr(self, name)) is not None}

    def by_symbol(self) -> dict[str, float]:
        sizes = {} if self.sizes in (NO_SIZES, OPEN_SIZES) else self.sizes.by_symbol()
        return {**sizes, **self.rates, **(self.variant._asdict() if self.variant else {})}

    def __str__(self) -> str:
        rates = (f"{RATES[name]}={rate:g}" for name, rate in self.rates.items())
        return " ".join(map(str, filter(None, [self.sizes != NO_SIZES and self.sizes, *rates, self.variant])))
