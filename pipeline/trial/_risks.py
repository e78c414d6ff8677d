import numpy as np
from jaxtyping import Float

from pipeline.core import Dataset

_N_BLOCKS = 20


def risks(f: Float[np.ndarray, " sample"], data: Dataset) -> dict[str, float]:
    """Mean losses of the estimate f. With a known posterior they are expectations over the labels.

    That takes the labels' noise out, which at large n is far larger than the excess risk itself.
    """
    if not np.isfinite(f).all():
        raise FloatingPointError("the fit diverged: its output is not finite")
    m = data.y if data.posterior is None else data.posterior
    probability, says_one = f.clip(0, 1), f >= 0.5
    losses = {"misclassification_risk": np.where(says_one, 1 - m, m), "brier": (probability - m) ** 2 + m * (1 - m)}
    if data.posterior is None:
        return {name: float(loss.mean()) for name, loss in losses.items()}
    excess = abs(2 * m - 1) * (says_one != (m >= 0.5))
    losses |= {"excess_risk": excess, "squared_l2": (probability - m) ** 2, "bayes_risk": np.minimum(m, 1 - m)}
    means = {name: float(loss.mean()) for name, loss in losses.items()}
    assert means["excess_risk"] <= 2 * means["squared_l2"] ** 0.5 + 1e-12, "the plug-in bound holds on any sample"
    return means | {"excess_risk_se": float(excess.std() / len(excess) ** 0.5)}


def brier_blocks(f: Float[np.ndarray, " sample"], data: Dataset) -> tuple[float, ...]:
    """The Brier score on equal runs of the samples, so that a bootstrap can resample those without the data."""
    blocks = np.array_split((f.clip(0, 1) - data.y) ** 2, min(_N_BLOCKS, len(data)))
    return tuple(round(float(block.mean()), 7) for block in blocks)
