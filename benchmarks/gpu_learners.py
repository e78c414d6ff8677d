"""The learners of encoders on a device, each beside the same fit on one core, for gpu.py."""

from typing import NamedTuple

import numpy as np
import torch
from gpu_checks import agreement, at_most, repetition, with_gradient
from posteriors import FAMILIAR, of_a_motif, of_waves

from pipeline.core import OPEN_SIZES, VARIANTS, Mode, Setting, Sizes
from pipeline.encoder import Architecture, Block
from pipeline.encoder.variants import variant_forward
from pipeline.learners import Dense, Gradient, Grow

DRAWS = {name: task.draw for name, task in FAMILIAR.items()} | {"motif": of_a_motif, "waves": of_waves}


class Case(NamedTuple):
    """Rounding sends two fits different ways, as seeds do, so neither their weights nor their errors are compared."""

    task: str
    n_samples: int
    sizes: Sizes
    most_error: float  # root L2, over the constant's; on a card, about twice the worst of a few seeds on a CPU
    mode: Mode = Mode.use_up


def grow(bench):
    """The fit of rows.py."""
    large = Case("nested", 10**6, Sizes(32, 2, 6, 300, 32), 0.05)
    toy = Case("rising ridge", 10_000, Sizes(8, 2, 6, 60, 32), 0.2)
    yield from beside_one_core(bench, Grow(), bench.size(large, toy), target=20)


def pooled(bench):
    """The search for pooled terms, and the ridge on random filters."""
    search = Case("motif", bench.size(16_384, 600), OPEN_SIZES, bench.size(0.1, 0.6), Mode.at_most)
    ridge = Case("waves", bench.size(4096, 48), OPEN_SIZES, bench.size(0.2, 0.6), Mode.at_most)
    for name, case in (("search", search), ("ridge", ridge)):
        for row in beside_one_core(bench, Grow(), case):
            yield row._replace(check=f"{name}: {row.check}")


def gradient(bench):
    large = Gradient(steps=432, batch_size=8192), Case("additive", 200_000, Sizes(8, 1, 3, 1024, 32), 0.15)
    toy = Gradient(steps=162, batch_size=256), Case("rising ridge", 1000, Sizes(2, 1, 1, 100, 16), 0.8)
    yield from beside_one_core(bench, *bench.size(large, toy))


def dense(bench):
    large = Dense(steps=150, batch_size=1024), Case("additive", 200_000, Sizes(4, 1, 2, 1000, 16), 0.7)
    toy = Dense(steps=80, batch_size=64), Case("rising ridge", 1000, Sizes(2, 1, 1, 300, 16), 0.7)
    learner, case = bench.size(large, toy)
    for name in ("paper", "standard"):
        one = learner.with_setting(Setting(case.sizes, variant=VARIANTS[name]))
        passes = [both_passes(VARIANTS[name], case.sizes, device) for device in (bench.device, "cpu")]
        rows = [agreement("f and its gradient, as on the CPU", *passes, 1e-9)]
        for row in (*rows, *beside_one_core(bench, one, case)):
            yield row._replace(check=f"{name}: {row.check}")


def beside_one_core(bench, learner, case, target=None):
    """The faster of two fits on the device is timed, as the first may load kernels that a warm-up did not reach."""
    training, unseen = DRAWS[case.task](case.n_samples, 0), DRAWS[case.task](bench.size(5000, 1000), 1)

    def fit(device):
        run = bench.run(learner.fit, training, case.sizes, 0, device, None, case.mode)
        return run, run.result.decision_function(unseen.x)

    def error(f):
        return np.sqrt(np.mean((f.clip(0, 1) - unseen.posterior) ** 2)) / unseen.posterior.std()

    learner.warm_up(bench.device)
    first, f = fit(bench.device)
    yield at_most("error, over the constant's", error(f), case.most_error)
    second, again = fit(bench.device)
    yield bench.placement(second, "the rows", training.x.size)
    yield repetition("repeats", f, again)
    learner.warm_up("cpu")
    on_cpu, theirs = fit("cpu")
    yield at_most("error on the CPU, over the constant's", error(theirs), case.most_error)
    seconds = min(first.seconds, second.seconds)
    yield bench.speed(f"{case.n_samples:,} rows against one core", seconds, on_cpu.seconds, target=target)


def both_passes(variant, sizes, device):
    """Of random weights, in double precision, where rounding changes no winner."""
    rng, shapes = np.random.default_rng(0), Architecture.of(sizes, Block(4, 2)).shapes_of(variant)
    weights = {name: torch.tensor(rng.normal(0, 0.1, shape), device=device) for name, shape in shapes.items()}
    parameters = [array.requires_grad_() for array in weights.values()]
    x = torch.tensor(rng.uniform(-1, 1, (256, 4, 2)), device=device)
    return with_gradient(variant_forward(variant, weights, x), parameters)
