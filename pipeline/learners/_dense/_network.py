"""All weights of a variant in one vector, under a mask."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from pipeline.core import PAPER, Dataset, Sizes, Tokens, Variant
from pipeline.encoder import Architecture, Block, SparseWeights
from pipeline.encoder.variants import variant_forward
from pipeline.learners._classifier import Classifier, EncoderClassifier, with_two_tokens

_START = {"W_Q": 1, "W_K": 1, "W_1": 1, "W_V": 0.1, "W_2": 0.1, "w": 0.1}  # whatever writes starts small
_LOSS_ROWS = 2048
_NUMBERS_AT_ONCE = 2**20  # of the residual stream, when predicting


@dataclass(frozen=True)
class VariantClassifier:
    """It has no model file, since the engine runs the paper's variant alone."""

    variant: Variant
    weights: dict[str, Tensor]
    note: str = ""
    encoders: tuple[SparseWeights, ...] = ()

    @property
    def nnz(self) -> int:
        return sum(int(array.count_nonzero()) for array in self.weights.values())

    @property
    def heads_used(self) -> int:
        return int(self.weights["W_V"].any(dim=(0, 2, 3)).sum())

    @torch.no_grad()
    def decision_function(self, x: Tokens) -> Float[np.ndarray, " sample"]:
        readout = self.weights["w"]
        parts = torch.tensor(with_two_tokens(x)).split(max(1, _NUMBERS_AT_ONCE // readout.numel()))
        f = torch.cat([variant_forward(self.variant, self.weights, part.to(readout)) for part in parts])
        return f.double().numpy(force=True)


class Network:
    def __init__(
        self, variant: Variant, data: Dataset, sizes: Sizes, weight_decay: float, seed: int, device: str
    ) -> None:
        x = with_two_tokens(data.x)
        self._variant, self._data, self._budget, self._device = variant, data, sizes.max_nonzeros, device
        self._architecture = Architecture.of(sizes, Block(*x.shape[1:]))
        self._shapes = self._architecture.shapes_of(variant)
        self._x, self._y = (torch.tensor(array, dtype=torch.float32, device=device) for array in (x, data.y))
        self._generator = torch.Generator().manual_seed(seed)  # on the CPU, so that every device draws alike
        self._values = torch.cat([self._initial(name).flatten() for name in self._shapes]).to(device).requires_grad_()
        self._mask = torch.ones_like(self._values)
        self._adam = torch.optim.AdamW([self._values], betas=(0.9, 0.99), weight_decay=weight_decay, fused=True)

    def step(self, rate: float, batch_size: int) -> None:
        rows = torch.randint(len(self._y), (batch_size,), generator=self._generator).to(self._device)
        f = variant_forward(self._variant, self._named(self._values), self._x[rows])
        (gradient,) = torch.autograd.grad((f - self._y[rows]).square().mean(), self._values)
        gradient *= self._mask
        self._values.grad = gradient / gradient.norm().clamp(min=1)
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        self._values.data *= self._mask

    def prune(self, surplus: float) -> None:
        """Keep the L_n weights that matter most, and this share of the others.

        A weight's size is weighed by that of its gradient. By size alone the readout, which is small, would go first.
        """
        if (count := self._budget + round(surplus * (len(self._mask) - self._budget))) < self._mask.count_nonzero():
            saliency = self._values.data.abs() * self._adam.state[self._values]["exp_avg_sq"].sqrt()
            # Many are 0, and which of equals a GPU's `topk` takes may vary from call to call.
            largest = saliency.masked_fill(self._mask == 0, -1).cpu().topk(count).indices.to(self._device)
            self._mask = torch.zeros_like(self._mask).index_fill_(0, largest, 1)
            self._values.data *= self._mask

    def train_mse(self) -> float:
        f = self.classifier(is_final=False).decision_function(self._data.x[:_LOSS_ROWS])
        return float(np.mean((f - self._data.y[:_LOSS_ROWS]) ** 2))

    def classifier(self, is_final: bool) -> Classifier:
        """In the end the paper's variant becomes sparse weights, which can be stored."""
        dense = VariantClassifier(self._variant, self._named(self._values.detach().clone()))
        if self._variant != PAPER or not is_final:
            return dense
        sparse = SparseWeights.from_dense({name: array.numpy(force=True) for name, array in dense.weights.items()})
        sparse = replace(sparse, architecture=self._architecture, values=sparse.values.astype(np.float64))
        return EncoderClassifier(sparse, dense.heads_used, device=self._device)

    def _initial(self, name: str) -> Tensor:
        shape = self._shapes[name]
        if name in _START:
            return torch.randn(shape, generator=self._generator) * _START[name] / math.sqrt(shape[-1])
        return torch.full(shape, float(self._data.y.mean()) if name == "b" else 0.0)

    def _named(self, values: Tensor) -> dict[str, Tensor]:
        parts = values.split([math.prod(shape) for shape in self._shapes.values()])
        return {name: part.view(shape) for (name, shape), part in zip(self._shapes.items(), parts, strict=True)}
