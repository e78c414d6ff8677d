"""What Theorems 1 and 2 prescribe and promise, and how rich Lemmas 8 and 9 find the encoders of those sizes.

The paper leaves rounding and the base of logarithms open. Here they are natural, and each size is rounded up.
The lemmas' unknown constants are set to 1.
"""

import math
from dataclasses import dataclass, field

from pipeline.core import Sizes


@dataclass(frozen=True)
class Constraint:
    """The set P of (p, K) pairs: the smoothness and the order of a composition's functions."""

    pairs: tuple[tuple[float, int], ...]
    n_functions: int | None = field(default=None, compare=False)
    """In the composition, where that is known. It is the constant I of Remark 1."""

    @property
    def growth_exponent(self) -> float:
        """h, and L_n apart from its logarithms, grow like n to this power."""
        return max(K / (2 * p + K) for p, K in self.pairs)

    @property
    def rate_exponent(self) -> float:
        """The bound on the excess risk, apart from its logarithms, is n to this power."""
        return max(-p / (2 * p + K) for p, K in self.pairs)

    @property
    def meets_theorem_2(self) -> bool:
        """Theorem 1 is stated for any p > 0, but it rests on Theorem 2, which needs p >= 1."""
        return all(p >= 1 for p, _ in self.pairs)

    def rate(self, n: int) -> float:
        """Theorem 1's bound on the excess risk, without its constant and its logarithms."""
        return n**self.rate_exponent

    def bound(self, n: int) -> float:
        """Theorem 1's bound on the excess risk, without its constant."""
        return math.log(n) ** 3 * self.rate(n)

    def prescribe(self, n: int) -> Sizes:
        """Theorem 1's sizes. It asks only for a "sufficiently large" N; this is the N of Theorem 2."""
        p, K = self._largest
        budget = _round_up(math.log(n) ** 2 * p * K * n**self.growth_exponent)
        return self.approximation_sizes(n)._replace(max_nonzeros=budget)

    def approximation_sizes(self, n: int, n_copies: int | None = None) -> Sizes:
        """Theorem 2's N and L_n, at Theorem 1's h and d_ff, and at its I unless another is given, as in Remark 1."""
        p, K = self._largest
        h, I, q = _round_up(n**self.growth_exponent), n_copies or _round_up(math.log(n)), math.floor(p)
        return Sizes(h, I, I * (2 * q * K + 1), 144 * (q + 1) * K * I * h, 2 * h + 2)

    @property
    def _largest(self) -> tuple[float, int]:
        """The largest p and the largest K, which may be of different pairs."""
        return max(p for p, _ in self.pairs), max(K for _, K in self.pairs)

    def __str__(self) -> str:
        return " and ".join(f"({p:g}, {K})" for p, K in self.pairs)


def _round_up(size: float) -> int:
    # 100000 ** (1 / 5) comes out a hair above 10.
    return max(1, math.ceil(round(size, 9)))


def vc_bound(sizes: Sizes, seq_len: int) -> float:
    """Lemma 9: on the VC dimension of the subgraphs, when the places of the nonzeros are fixed."""
    h, _, N, L, d_ff = sizes
    return L * N**2 * math.log(max(N, h, d_ff, seq_len))


def log_covering_bound(sizes: Sizes, seq_len: int, radius: float, d_k: int = 2) -> float:
    """Lemma 8: on the logarithm of the covering number, for outputs cut to [-1, 1]. Theorem 1 takes radius 1/n."""
    if not 0 < radius < 1 / 2:
        raise ValueError(f"the radius is {radius}; Lemma 8 needs one between 0 and 1/2")
    h, _, N, L, d_ff = sizes
    return L * N**2 * math.log(max(N, h, d_ff, d_k, seq_len)) * math.log(1 / radius)
