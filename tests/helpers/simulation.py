"""Made-up trials from a learner whose bias and variance are known, so that the right answers are too."""

import numpy as np
from support import play, result_of, tiny

from pipeline.core import derive_seed

SIZES = [250, 1000, 4000, 16_000, 64_000]
SPACE = {"h": {"low": 1, "high": 512, "log": True}, "I": 1, "N": 1, "L_n": {"low": 4, "high": 4096}, "d_ff": 8}
NONZEROS_PER_TERM = 4


def rate_study(**changes):
    usual = {"task": {"kind": "rough"}, "sizes": SIZES, "space": SPACE, "seeds": 5, "profile": True, "theorem": False}
    return tiny(**usual | {"search": {"sampler": "grid", "trials": 2}} | changes)[0]


def terms(sizes):
    return max(1, min(sizes.n_heads, sizes.max_nonzeros // NONZEROS_PER_TERM))


def squared_error(n, h, p=1, luck=1.0):
    """Least at h = (2 p n)^(1 / (2p + 1))."""
    return (h ** (-2 * p) + luck * h / n) / 10


def train(spec, p=1, world=None):
    """In a numbered world the variance is a chi-square's, and a seed has the same noise at every h."""
    h, luck = terms(spec.sizes), 1 + 1e-6 * (spec.seed or 0)  # seeds that agree exactly give no interval
    if world is not None:
        luck = (
            np.random.default_rng(derive_seed(world, spec.phase, spec.n_samples, str(spec.seed))).normal(size=h).var()
        )
        luck = luck * h / (h - 1) if h > 1 else 1.0
    return result_of(spec, squared_error(spec.n_samples, h, p, luck) ** 0.5, h_used=h, nnz=NONZEROS_PER_TERM * h)


def simulate(study, learner=train, **options):
    return play(study, [], learner, **options)
