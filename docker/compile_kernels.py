"""Fill the cache of kernels, by doing what a worker does when it starts, and when it first meets a long sequence."""

import numpy as np

from pipeline.core import Dataset, Sizes
from pipeline.learners import TRAINERS, Grow, Spline

for learner in (*TRAINERS.values(), Spline()):
    learner.warm_up("cpu")

x = np.random.default_rng(0).uniform(-1, 1, (50, 80, 1))
Grow().fit(Dataset(x, 1.0 * (x[:, 0, 0] > 0)), Sizes(2, 1, 1, 20, 2), 0).decision_function(x)
