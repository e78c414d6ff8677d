import numpy as np
from jaxtyping import Float

from pipeline.core import Dataset
from pipeline.learners import likeliest, probabilities

Estimates = Float[np.ndarray, "sample *label"]
"""With two classes there is no second axis."""

_N_BLOCKS = 20
_LEAST_PROBABILITY = np.finfo(float).eps  # as in scikit-learn's log_loss: a certain mistake costs 36, and not infinity


def risks(f: Estimates, data: Dataset) -> dict[str, float]:
    """Mean losses of the estimate f. With a known posterior they are expectations over the labels.

    That takes the labels' noise out, which at large n is far larger than the excess risk itself.
    """
    if data.posterior is None:
        return means_of(row_losses(f, data))
    _refuse_divergence(f)
    m = data.posterior
    probability, says_one = f.clip(0, 1), f >= 0.5
    losses = {"misclassification_risk": np.where(says_one, 1 - m, m), "brier": (probability - m) ** 2 + m * (1 - m)}
    excess = abs(2 * m - 1) * (says_one != (m >= 0.5))
    losses |= {"excess_risk": excess, "squared_l2": (probability - m) ** 2, "bayes_risk": np.minimum(m, 1 - m)}
    losses["log_loss"] = _cross_entropy(m, probability)
    losses["excess_log_loss"] = (losses["log_loss"] - _cross_entropy(m, m)).clip(min=0)
    means = means_of(losses)
    assert means["excess_risk"] <= 2 * means["squared_l2"] ** 0.5 + 1e-12, "the plug-in bound holds on any sample"
    return means | {"excess_risk_se": float(excess.std() / len(excess) ** 0.5)}


def squared_error(f: Estimates, data: Dataset) -> float:
    """The loss that training minimises. With several classes it is that of their probabilities, in the mean."""
    return float(np.mean(((f if f.ndim == 1 else probabilities(f)) - _targets(f, data)) ** 2))


def in_blocks(losses: Float[np.ndarray, " sample"]) -> tuple[float, ...]:
    """The means of equal runs of the samples, from which an interval can be found without the data."""
    return tuple(round(float(block.mean()), 7) for block in np.array_split(losses, min(_N_BLOCKS, len(losses))))


def row_losses(f: Estimates, data: Dataset) -> dict[str, Float[np.ndarray, " sample"]]:
    """Against the labels. The Brier score is half the sum over the classes, which for two is the second's term."""
    _refuse_divergence(f)
    each = probabilities(f)
    of_the_label = each[np.arange(len(f)), data.y.astype(np.intp)].astype(float)
    return {
        "misclassification_risk": likeliest(each) != data.y,
        "brier": (f.clip(0, 1) - data.y) ** 2 if f.ndim == 1 else ((each - _targets(f, data)) ** 2).sum(axis=1) / 2,
        "log_loss": -np.log(of_the_label.clip(min=_LEAST_PROBABILITY)),
    }


def means_of(losses: dict[str, np.ndarray]) -> dict[str, float]:
    return {name: float(loss.mean()) for name, loss in losses.items()}


def _refuse_divergence(f: Estimates) -> None:
    if not np.isfinite(f).all():
        raise FloatingPointError("the fit diverged: its output is not finite")


def _cross_entropy(m: np.ndarray, probability: np.ndarray) -> np.ndarray:
    kept = probability.astype(float).clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    return -m * np.log(kept) - (1 - m) * np.log(1 - kept)


def _targets(f: Estimates, data: Dataset) -> np.ndarray:
    return data.y if f.ndim == 1 else data.y[:, None] == np.arange(f.shape[1])
