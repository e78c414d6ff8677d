"""Adam on the nonzero weights of an encoder, with a support that can change."""

import math
from collections.abc import Iterator, Mapping
from random import Random

import numpy as np
import torch
from torch import Tensor

from pipeline.core import Dataset
from pipeline.encoder import Architecture, Coordinate, SparseWeights
from pipeline.engine import SparseEncoder
from pipeline.fit._candidates import Entries, random_support, sample_candidates, take
from pipeline.fit._wiring import BIAS, connected

_MOMENTUM = 0.9
_MEMORY = 0.99
_DECAY = 1.0
_GATE = 0.03
_PERIOD = 50
_SHARE = 0.3
_POOL = 2
_PROBES = 8
_PROBE_ROWS = 256
_UNTIL = 0.75
_NORM = 1
_PRICE = 0.5
_MAGN = 0
_L1 = 0.0


def _weights(shape: Architecture, entries: Mapping[Coordinate, float]) -> SparseWeights:
    """In single precision. Unlike `SparseWeights.from_entries`, this keeps zeros, which then get a gradient."""
    rows: dict[str, list[tuple[int, ...]]] = {name: [] for name in shape.shapes}
    for name, index in sorted(entries):
        rows[name].append(index)
    indices = {
        name: np.array(rows[name], np.int64).reshape(len(rows[name]), len(dims)) for name, dims in shape.shapes.items()
    }
    return SparseWeights(
        shape, indices, np.array([entries[name, index] for name in rows for index in rows[name]], np.float32)
    )


class Descent:
    def __init__(self, shape: Architecture, data: Dataset, budget: int, seed: int, device: str) -> None:
        self.shape, self.budget, self.device = shape, budget, device
        self.x, self.y = (torch.tensor(array, dtype=torch.float32, device=device) for array in (data.x, data.y))
        self.rng, self.generator = Random(seed), torch.Generator().manual_seed(seed)
        self.coordinates: list[Coordinate] = []
        self.moments = torch.zeros(3, 0, device=device)
        self._install(random_support(shape, {BIAS: float(data.y.mean())}, budget, self.rng, _GATE))

    def run(self, steps: int, batch_size: int, learning_rate: float) -> Iterator[int]:
        for step, (x, y) in enumerate(self._batches(steps, batch_size)):
            progress = step / steps
            if step and step % _PERIOD == 0 and progress < _UNTIL and _SHARE:
                self.rewire(_SHARE * (1 + math.cos(math.pi * progress / _UNTIL)) / 2)
            self.step(x, y, learning_rate * min(1, 20 * (step + 1) / steps, 2.5 * (1 - progress)))
            yield step + 1

    def entries(self) -> Entries:
        return dict(zip(self.coordinates, self.encoder.values.tolist(), strict=True))

    def _batches(self, steps: int, size: int) -> Iterator[tuple[Tensor, Tensor]]:
        size = min(size, len(self.y))
        while steps > 0:
            count = min(steps, len(self.y) // size)
            rows = (
                torch.randperm(len(self.y), generator=self.generator)[: count * size].view(count, size).to(self.device)
            )
            yield from zip(self.x[rows], self.y[rows], strict=True)
            steps -= count

    def step(self, x: Tensor, y: Tensor, rate: float) -> None:
        f = self.encoder(x)
        (gradient,) = torch.autograd.grad(f, self.encoder.values, (f.detach() - y).clamp(-2, 2) / len(y))
        values = self.encoder.values.detach()
        gradient = gradient.nan_to_num(0, 0, 0).clamp(-10, 10)
        mean, square, mass = self.moments
        square.lerp_(gradient * gradient, 1 - _MEMORY)
        mass.mul_(_MEMORY).add_(1 - _MEMORY)
        mean.lerp_(gradient.addcmul_(values, self.decay), 1 - _MOMENTUM)
        scale = (square / mass).sqrt_().add_(1e-4)
        values.addcdiv_(mean, scale, value=-rate)

    def rewire(self, share: float) -> None:
        entries = self.entries()
        saliency = (self.encoder.values.detach() ** 2 * (1 if _MAGN else self.moments[1] / self.moments[2])).numpy(
            force=True
        )
        order = np.argsort(saliency, kind="stable")[int(share * len(entries)) :]
        kept = {
            c: entries[c] for c in connected(self.shape, dict.fromkeys([BIAS, *(self.coordinates[i] for i in order)]))
        }
        candidates = sample_candidates(self.shape, kept, max(256, int(_POOL * len(entries))), self.rng)
        pool = dict(kept)
        for gate, scaffolds in candidates.items():
            pool |= scaffolds
            pool[gate] = 0.0
        weights = _weights(self.shape, pool)
        probe = SparseEncoder(weights).to(self.device)
        gradients: list[Tensor] = []
        for x, y in self._batches(_PROBES, _PROBE_ROWS):
            residual = ((f := probe(x)).detach() - y).clamp(-2, 2)
            gradients += torch.autograd.grad(f, probe.values, residual - residual.mean())
        g = torch.stack(gradients).nan_to_num(0, 0, 0)
        spread = g.std(dim=0)
        score = g.mean(dim=0).abs() / ((spread + 0.3 * spread.mean() + 1e-12) if _NORM else 1)
        gain = dict(zip(weights.coordinates(), score.tolist(), strict=True))
        best = sorted(candidates, key=lambda gate: -(gain[gate] ** 2) / (1 + len(candidates[gate])) ** _PRICE)
        grown = kept | take(candidates, best, self.budget - len(kept))
        self._install(random_support(self.shape, grown, len(entries), self.rng, 1e-3), kept)

    def _install(self, entries: Entries, kept: Mapping[Coordinate, float] = {}) -> None:
        weights = _weights(self.shape, entries)
        before = {coordinate: place for place, coordinate in enumerate(self.coordinates) if coordinate in kept}
        self.coordinates = list(weights.coordinates())
        places = [before.get(coordinate, -1) for coordinate in self.coordinates]
        self.moments = torch.nn.functional.pad(self.moments, (0, 1))[:, places].contiguous()
        self.encoder = SparseEncoder(weights).to(self.device)
        self.decay = torch.full_like(self.encoder.values, _DECAY / len(self.y))
        self.decay[-1] = 0
