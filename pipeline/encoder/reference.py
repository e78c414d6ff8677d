"""Section 2, transcribed with dense matrices. The engine is tested and timed against it."""

from collections.abc import Mapping

import torch
from jaxtyping import Float
from torch import Tensor


def encode(x: Float[Tensor, "batch seq d_token"], d_model: int) -> Float[Tensor, "batch seq d_model"]:
    """Encoding (6): token, one, position and the work slots 0, 1, 0, repeated to fill d_model."""
    batch, l, d = x.shape
    one, zero = x.new_ones(batch, l, 1), x.new_zeros(batch, l, 1)
    position = torch.eye(l).to(x).expand(batch, l, l)
    return torch.cat([x, one, position, zero, one, zero], dim=-1).repeat(1, 1, d_model // (d + l + 4))


def hard_attention(
    q: Float[Tensor, "batch head seq d_k"],
    k: Float[Tensor, "batch head seq d_k"],
    v: Float[Tensor, "batch head seq d_v"],
) -> Float[Tensor, "batch head seq d_v"]:
    """The value at each position's highest score, times that score: eqs. (12)-(14)."""
    # Eq. (13) does not settle ties, which are the rule among sparse weights. The lowest position wins.
    score, j_hat = (q @ k.mT).max(dim=-1, keepdim=True)
    return score * v.take_along_dim(j_hat, dim=-2)


def dense_forward(weights: Mapping[str, Tensor], x: Float[Tensor, "batch seq d_token"]) -> Float[Tensor, " batch"]:
    """f(x) = z_N . w + b."""
    z = encode(x, d_model=weights["w"].shape[1])
    for r in range(len(weights["W_Q"])):
        q, k, v = (torch.einsum("bim,scm->bsic", z, weights[name][r]) for name in ("W_Q", "W_K", "W_V"))
        y = z + hard_attention(q, k, v).transpose(1, 2).flatten(2)  # (15)
        hidden = torch.relu(y @ weights["W_1"][r].T + weights["b_1"][r])
        z = y + hidden @ weights["W_2"][r].T + weights["b_2"][r]  # (17)
    return (z * weights["w"]).sum(dim=(1, 2)) + weights["b"]
