"""Minimising the cross-entropy (25) of a network on texts, with a milestone after each epoch."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

import numpy as np
import torch

from pipeline.core import Dataset, Texts
from pipeline.learners._base import (
    Monitor,
    follow,
)
from pipeline.learners._classifier import Classifier
from pipeline.learners._text._base import TextClassifier

_TEXTS_AT_ONCE = 256


@contextmanager
def seeded(seed: int, device: str) -> Iterator[None]:
    """Dropout draws from PyTorch's own generators, which the caller gets back as they were."""
    cards = [device] if device.startswith("cuda") else []
    with torch.random.fork_rng(cards), _repeatable_convolutions():
        torch.default_generator.manual_seed(seed)
        for card in cards:
            with torch.cuda.device(card):
                torch.cuda.manual_seed(seed)
        yield


def _repeatable_convolutions() -> AbstractContextManager[None]:
    """Left to itself, cuDNN may choose an algorithm by timing it, or one that sums in any order."""
    return torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True)


@dataclass(frozen=True)
class Training:
    network: torch.nn.Module
    optimizer: torch.optim.Optimizer
    epochs: int
    batch_size: int
    decays: bool = False  # whether the learning rate falls to 0, along a line

    def run(self, data: Dataset, monitor: Monitor | None) -> Classifier:
        n_steps = self.epochs * math.ceil(len(data) / self.batch_size)
        return follow(self._curve(data, n_steps), n_steps, monitor)

    def _curve(self, data: Dataset, n_steps: int) -> Iterator[tuple[int, float, TextClassifier]]:
        """Its training error is the mean over the epoch's batches, dropout included."""
        schedule = torch.optim.lr_scheduler.LambdaLR(self.optimizer, lambda step: 1 - self.decays * step / n_steps)
        for _ in range(self.epochs):
            self.network.train()
            errors = []
            for rows in torch.randperm(len(data)).split(self.batch_size):
                errors.append(self._step(data.take(rows.numpy())))
                schedule.step()
            nnz = sum(int(weight.count_nonzero()) for weight in self.network.parameters())
            yield schedule.last_epoch, float(torch.cat(errors).mean()), TextClassifier(self._probabilities, nnz)

    def _step(self, batch: Dataset) -> torch.Tensor:
        """Gives each sample's squared error."""
        logits = self.network(batch.x)
        targets = torch.eye(batch.n_classes)[batch.y.astype(int)].to(logits)
        self.optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, targets).backward()
        self.optimizer.step()
        return (logits.detach().softmax(dim=1) - targets).square().mean(dim=1)

    @torch.no_grad()
    def _probabilities(self, texts: Texts) -> np.ndarray:
        self.network.eval()
        with _repeatable_convolutions():
            logits = [self.network(texts[at : at + _TEXTS_AT_ONCE]) for at in range(0, len(texts), _TEXTS_AT_ONCE)]
        return torch.cat(logits).softmax(dim=1).numpy(force=True)
