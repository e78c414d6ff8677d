"""Random compositions, and their values by the definition."""

import numpy as np
from scipy.special import expit

from pipeline.splines import FALL, LINE, RISE, STEP, Composition, Evaluation, Factor, Plan, summed


def random_model(seed, steps=False, shape=None, powers=False):
    rng = np.random.default_rng(seed)
    l, d = shape or rng.integers([2, 1], [5, 3]).tolist()
    stages = {}
    for name in (l * d + rng.permutation(rng.integers(1, 4))).tolist():
        # Earlier stages are drawn often, or few models would have any depth; factors are few, so they are shared.
        variables, factors = [*range(l * d), *list(stages) * 4], []
        for kind in rng.choice([LINE, RISE, FALL, STEP][: 3 + steps], 4).tolist():
            numbers = rng.normal(0, 0.7, (kind != LINE) + (kind == STEP)).tolist()
            power = int(rng.integers(1, 4)) if powers and kind in (RISE, FALL) else 1
            factors.append(Factor(int(rng.choice(variables)), kind, *numbers, power=power))
        products = [tuple(factors[i] for i in rng.integers(4, size=rng.integers(1, 4))) for _ in range(rng.integers(8))]
        stages[name] = summed((product, rng.normal(0, 0.5)) for product in [(), *products])
    return Composition(l, d, stages, logistic=steps and seed % 3 == 0), rng.normal(0, 0.7, (40, l, d))


def direct(model, x):
    values = dict(enumerate(x.reshape(len(x), -1).T))

    def factor(variable, shape, knot, slope, power):
        t = values[variable] - knot
        shapes = {LINE: values[variable], RISE: t.clip(min=0), FALL: (-t).clip(min=0), STEP: expit(slope * t)}
        return shapes[shape] ** power

    for name, stage in model.stages.items():
        values[name] = sum(c * np.prod([np.ones(len(x))] + [factor(*f) for f in p], axis=0) for p, c in stage.items())
    return expit(values[model.last]) if model.logistic else values[model.last]


def evaluate(model, x):
    plan = Plan(model)
    return Evaluation(plan, plan.parameters, np.ascontiguousarray(x.reshape(len(x), -1).T))
