import numpy as np
from jaxtyping import Float

from pipeline.core import Dataset


def risks(f: Float[np.ndarray, " sample"], data: Dataset) -> dict[str, float]:
    """Mean losses of the estimate f. With a known posterior they are expectations over the labels.

    That takes the labels' noise out, which at large n is far larger than the excess risk itself.
    """
    if not np.isfinite(f).all():
        raise FloatingPointError("the fit diverged: its output is not finite")
    m = data.y if data.posterior is None else data.posterior
    probability, says_one = f.clip(0, 1), f >= 0.5
    losses = {"misclassification_risk": np.where(says_one, 1 - m, m), "brier": (probability - m) ** 2 + m * (1 - m)}
    if data.posterior is not None:
        losses["excess_risk"] = abs(2 * m - 1) * (says_one != (m >= 0.5))
        losses["squared_l2"] = (probability - m) ** 2
    return {name: float(loss.mean()) for name, loss in losses.items()}
