"""How rich the encoders of given sizes are: Lemmas 8 and 9, with their unknown constants set to 1."""

import math

from pipeline.core import Sizes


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
