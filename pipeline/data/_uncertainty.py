"""How far a test error may be from the error on all rows of that kind."""

import numpy as np

from pipeline.files import Samples

_TAIL = 0.025


def n_independent(samples: Samples, rows: np.ndarray) -> float:
    """How many independent observations these rows are worth at the least.

    A group's rows may all be wrong together, so a group counts once. Groups or rows of unequal weight count as Kish's
    effective number. An estimate of that correlation would give less width, but fails where few groups fail.
    """
    if samples.groups is None and samples.weights is None:
        return len(rows)
    _, groups = np.unique(rows if samples.groups is None else samples.groups[rows], return_inverse=True)
    sizes = np.bincount(groups, None if samples.weights is None else samples.weights[rows])
    return float(sizes.sum() ** 2 / (sizes @ sizes))


def error_interval(error: float, n_observations: float) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval.

    It also serves a mean over models that share their test rows, with those counted once: a row's mean loss lies in
    [0, 1], and so varies no more than a single model's would.
    """
    from scipy.special import betaincinv  # slow to import, and of no use in checking a config

    wrong, right = error * n_observations, (1 - error) * n_observations
    low = betaincinv(wrong, right + 1, _TAIL) if error > 0 else 0
    high = betaincinv(wrong + 1, right, 1 - _TAIL) if error < 1 else 1
    return float(low), float(high)
