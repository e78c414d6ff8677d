"""The encoder with any of the standard Transformer's parts, in dense matrices."""

from collections.abc import Mapping

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import layer_norm, linear

from pipeline.core import Attention, Norm, Positions, Projection, Variant
from pipeline.encoder._architecture import Block
from pipeline.encoder.reference import encode

Stream = Float[Tensor, "batch seq d_model"]


def variant_forward(
    variant: Variant, weights: Mapping[str, Tensor], x: Float[Tensor, "batch seq d_token"]
) -> Float[Tensor, " batch"]:
    """f(x). `weights` have the shapes of `Architecture.shapes_of`."""
    z = encoded(variant, x, d_model=weights["w"].shape[1])
    return (through_layers(variant, weights, z) * weights["w"]).sum(dim=(1, 2)) + weights["b"]


def encoded(variant: Variant, x: Float[Tensor, "batch seq d_token"], d_model: int) -> Stream:
    """Encoding (6), or that without its one-hots and with the sinusoids (26) added."""
    z, block = encode(x, d_model), Block(*x.shape[1:])
    if variant.positions == Positions.one_hot:
        return z
    column, position = torch.arange(d_model, device=x.device), torch.arange(block.seq_len).to(x)
    slot = column % block.width
    angle = position[:, None] / 10_000 ** ((column - column % 2).to(x) / d_model)
    return z * ((slot <= block.one) | (slot >= block.a)) + torch.where(column % 2 == 0, angle.sin(), angle.cos())


def through_layers(variant: Variant, weights: Mapping[str, Tensor], z: Stream) -> Stream:
    """A gain or a projection is stored as its difference from the identity, so that zero means no effect."""

    def normalised(z: Stream, layer: int, half: int) -> Stream:
        if variant.norm == Norm.none:
            return z
        return layer_norm(z, z.shape[-1:], 1 + weights["gain"][layer, half], weights["shift"][layer, half])

    attend = _hard_attention if variant.attention == Attention.hard else _softmax_attention
    for r in range(len(weights["W_Q"])):
        q, k, v = (_by_head(z, weights[name][r]) for name in ("W_Q", "W_K", "W_V"))
        heads = attend(q, k, v).transpose(1, 2).flatten(2)
        if variant.projection == Projection.linear:
            heads = heads + linear(heads, weights["W_O"][r])
        y = normalised(z + heads, r, 0)
        hidden = torch.relu(linear(y, weights["W_1"][r], weights["b_1"][r]))
        z = normalised(y + linear(hidden, weights["W_2"][r], weights["b_2"][r]), r, 1)
    return z


def _hard_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """The reference's, by a one-hot product. The gradient of its gather is summed by atomics on a GPU, in any order."""
    scores = q @ k.mT
    wins = scores.max(dim=-1, keepdim=True).indices == torch.arange(k.shape[-2], device=k.device)
    return scores.where(wins, 0).sum(dim=-1, keepdim=True) * (wins.to(v) @ v)


def _softmax_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """On a CPU and a few tokens, PyTorch's fused kernel takes twice as long."""
    return torch.softmax(q @ k.mT / q.shape[-1] ** 0.5, dim=-1) @ v


def _by_head(z: Stream, matrices: Float[Tensor, "head width d_model"]) -> Float[Tensor, "batch head seq width"]:
    return linear(z, matrices.flatten(0, 1)).unflatten(2, matrices.shape[:2]).transpose(1, 2)
