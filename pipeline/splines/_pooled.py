"""Pooled terms: one function of a window of tokens, which is the same at every position, reduced over the positions."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

MASK = 1e3
"""What a window that does not count is lowered by. A term's function has to stay well within it."""


class Tap(NamedTuple):
    """The input x[t + offset, channel] of the window at t."""

    offset: int
    channel: int


class Filter(NamedTuple):
    """A linear function of a window."""

    weights: tuple[tuple[Tap, float], ...] = ()
    bias: float = 0.0

    def scaled(self, scale: float, shift: float = 0.0) -> "Filter":
        return Filter(tuple((tap, scale * weight) for tap, weight in self.weights), scale * self.bias + shift)


class Pool(StrEnum):
    sum = "sum"
    max = "max"
    """A minimum is the negative of a maximum."""
    select = "select"
    """The term's `value` at the first position at which its function is largest."""


class Pooled(NamedTuple):
    """The function is the sum of `linear`, of each hinge times its coefficient, and of the products."""

    pool: Pool
    linear: Filter = Filter()
    hinges: tuple[tuple[float, Filter], ...] = ()
    products: tuple[tuple[Filter, Filter], ...] = ()
    value: Filter = Filter()
    wraps: bool = False
    """Whether a window goes on at the other end of the sequence. If not, those that reach past an end do not count."""
    padding: Filter | None = None
    """1 at a token that is padding, which lies at the end, and else 0. Of windows with any, only the first counts."""

    def filters(self) -> Iterator[Filter]:
        yield self.linear
        yield from (hinge for _, hinge in self.hinges)
        yield from (factor for product in self.products for factor in product)
        yield self.value

    @property
    def reach(self) -> tuple[int, int]:
        """Its least and its greatest offset, with 0 between them."""
        offsets = [0] + [tap.offset for one in self.filters() for tap, _ in one.weights]
        return min(offsets), max(offsets)
