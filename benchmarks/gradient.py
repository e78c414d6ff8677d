"""The `gradient` learner against dense Adam with magnitude pruning, in error and in time per step, one thread each.

python benchmarks/gradient.py [cross] [additive] [friedman] [nested] [speed]
"""

import math
import sys
import time
from statistics import median

import numpy as np
import torch

from pipeline.core import Sizes
from pipeline.encoder import Architecture, Block
from pipeline.encoder.reference import dense_forward
from pipeline.learners import Gradient
from pipeline.tasks._formulas import FormulaTask

TASKS = ("cross", "additive", "friedman", "nested")
N_SAMPLES = 4000
SEEDS = (0, 1, 2, 3, 4)
ERROR_SIZES = Sizes(n_heads=4, n_copies=1, n_layers=2, max_nonzeros=300, d_ff=16)
SPEED_SIZES = Sizes(n_heads=13, n_copies=8, n_layers=10, max_nonzeros=2900, d_ff=28)

DENSE_RATES = (0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3)
DENSE_STEPS = 1500
DENSE_BATCH = 128
DENSE_DECAY = 0.1  # without it, size says little about a weight's use, and pruning wrecks the fit


class DenseAdam:
    """Every weight of the reference encoder in one vector, under a mask."""

    def __init__(self, data, sizes, seed):
        self.shapes = Architecture.of(sizes, Block(*data.x.shape[1:])).shapes
        self.x, self.y = torch.tensor(data.x).float(), torch.tensor(data.y).float()
        self.generator = torch.Generator().manual_seed(seed)
        self.values = torch.cat([self.initial(name).flatten() for name in self.shapes]).requires_grad_()
        self.mask = torch.ones_like(self.values)
        self.adam = torch.optim.AdamW([self.values], betas=(0.9, 0.99), weight_decay=DENSE_DECAY, fused=True)

    def initial(self, name):
        """Whatever writes to the stream or the output starts small."""
        shape = self.shapes[name]
        if name.startswith("b"):
            return torch.full(shape, float(self.y.mean()) if name == "b" else 0.0)
        return (
            torch.randn(shape, generator=self.generator)
            * (0.1 if name in ("W_V", "W_2", "w") else 1)
            / shape[-1] ** 0.5
        )

    def forward(self, x):
        parts = self.values.split([math.prod(shape) for shape in self.shapes.values()])
        return dense_forward(
            {name: part.view(self.shapes[name]) for name, part in zip(self.shapes, parts, strict=True)}, x
        )

    def step(self, rate, batch_size):
        rows = torch.randint(len(self.y), (batch_size,), generator=self.generator)
        self.adam.zero_grad()
        (self.forward(self.x[rows]) - self.y[rows]).square().mean().backward()
        self.values.grad *= self.mask
        torch.nn.utils.clip_grad_norm_(self.values, 1)
        self.adam.param_groups[0]["lr"] = rate
        self.adam.step()
        self.values.data *= self.mask

    def prune(self, count):
        largest = self.values.data.abs().topk(count).indices
        self.mask = torch.zeros_like(self.mask).index_fill_(0, largest, 1)
        self.values.data *= self.mask

    @torch.no_grad()
    def decision_function(self, x):
        return torch.cat([self.forward(part) for part in torch.tensor(x).float().split(1024)]).numpy()


def fit_dense(data, sizes, seed, rate):
    """Prunes along a cubic from a fifth of the steps to three quarters, then tunes what is left."""
    model = DenseAdam(data, sizes, seed)
    for step in range(1, DENSE_STEPS + 1):
        progress = step / DENSE_STEPS
        model.step(rate * min(1, 20 * progress, 4 * (1 - progress)), DENSE_BATCH)
        if step % 10 == 0 and progress > 0.2:
            surplus = (len(model.values) - sizes.max_nonzeros) * max(0, (0.75 - progress) / 0.55) ** 3
            model.prune(sizes.max_nonzeros + round(surplus))
    assert model.values.count_nonzero() <= sizes.max_nonzeros
    return model


def root_l2(model, data):
    return float(np.sqrt(np.mean((np.nan_to_num(model.decision_function(data.x)).clip(0, 1) - data.posterior) ** 2)))


def tuned_dense(source, seed):
    """The rate that is best on validation data, and its model. The grid widens until that rate is inside it."""
    data, validation, tried = source.training(N_SAMPLES, seed), source.validation(seed), {}
    best = len(DENSE_RATES) // 2
    while untried := [k for k in (best - 1, best, best + 1) if k not in tried and 0 <= k < len(DENSE_RATES)]:
        tried |= {k: fit_dense(data, ERROR_SIZES, seed, DENSE_RATES[k]) for k in untried}
        best = min(tried, key=lambda k: root_l2(tried[k], validation))
    return DENSE_RATES[best], tried[best]


def dense_errors(source):
    """The rate tuned on the first seed, and each seed's test error with it."""
    first, *others = SEEDS
    rate, model = tuned_dense(source, first)
    models = [model, *(fit_dense(source.training(N_SAMPLES, seed), ERROR_SIZES, seed, rate) for seed in others)]
    return rate, [root_l2(model, source.test()) for model in models]


def gradient_errors(source):
    models = (Gradient().fit(source.training(N_SAMPLES, seed), ERROR_SIZES, seed) for seed in SEEDS)
    return [root_l2(model, source.test()) for model in models]


def compare_errors(tasks):
    def cell(errors):
        return f"{median(errors):.3f} ({min(errors):.3f} to {max(errors):.3f})"

    print(f"root L2 error at n={N_SAMPLES} {ERROR_SIZES}: median and range of {len(SEEDS)} seeds")
    print(f"{'':10}{'gradient':24}{'dense Adam, pruned':24}{'its rate':10}ratio")
    for kind in tasks:
        source = FormulaTask(kind=kind).open(seed=0)
        ours, (rate, theirs) = gradient_errors(source), dense_errors(source)
        print(f"{kind:10}{cell(ours):24}{cell(theirs):24}{rate:<10}{median(ours) / median(theirs):.2f}", flush=True)


def cpu_seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def compare_speed():
    """A whole fit, with its rewiring, against dense steps alone, without their pruning."""
    data, learner = FormulaTask(kind="nested").open(seed=0).training(N_SAMPLES, 0), Gradient()
    Gradient(steps=1).fit(data, ERROR_SIZES, 0)  # loads the kernels
    ours = cpu_seconds(learner.fit, data, SPEED_SIZES, 0) / learner.steps
    dense = DenseAdam(data, SPEED_SIZES, 0)
    theirs = min(cpu_seconds(dense.step, 1e-5, learner.batch_size) for _ in range(4))
    print(f"\ntime per step of {learner.batch_size} sequences at {SPEED_SIZES}")
    print(f"gradient {ours * 1e3:.1f} ms, dense Adam {theirs * 1e3:.0f} ms, ratio {theirs / ours:.0f}x")


if __name__ == "__main__":
    torch.set_num_threads(1)
    parts = sys.argv[1:] or [*TASKS, "speed"]
    if tasks := [part for part in parts if part != "speed"]:
        compare_errors(tasks)
    if "speed" in parts:
        compare_speed()
