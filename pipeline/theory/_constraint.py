"""What Theorem 1 prescribes and promises."""

import math
from dataclasses import dataclass, field

from pipeline.core import Sizes


@dataclass(frozen=True)
class Constraint:
    """The set P of (p, K) pairs: the smoothness and the order of a composition's functions."""

    pairs: tuple[tuple[float, int], ...]
    n_functions: int | None = field(default=None, compare=False)
    """In the composition, where that is known."""

    @property
    def growth_exponent(self) -> float:
        """h, and L_n apart from its logarithms, grow like n to this power."""
        return max(K / (2 * p + K) for p, K in self.pairs)

    @property
    def rate_exponent(self) -> float:
        """The bound on the excess risk, apart from its logarithms, is n to this power."""
        return max(-p / (2 * p + K) for p, K in self.pairs)

    def prescribe(self, n: int) -> Sizes:
        """Theorem 1's sizes, with natural logarithms and each size rounded up.

        Theorem 1 asks only for a "sufficiently large" N; this is the N of Theorem 2, on which it rests.
        """
        p = max(p for p, _ in self.pairs)
        K = max(K for _, K in self.pairs)
        power = n**self.growth_exponent
        h, I = _round_up(power), _round_up(math.log(n))
        N = I * (2 * math.floor(p) * K + 1)
        return Sizes(h, I, N, _round_up(math.log(n) ** 2 * p * K * power), 2 * h + 2)

    def __str__(self) -> str:
        return " and ".join(f"({p:g}, {K})" for p, K in self.pairs)


def _round_up(size: float) -> int:
    # 100000 ** (1 / 5) comes out a hair above 10.
    return max(1, math.ceil(round(size, 9)))
