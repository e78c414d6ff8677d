"""A study's learner, on any number of classes."""

from statistics import fmean

from pipeline.core import Dataset, Sizes
from pipeline.learners import Classifier, Dense, Gradient, Learner, Monitor, OneAgainstRest, TextLearner, follow


def learn(learner: Learner, data: Dataset, sizes: Sizes, seed: int, device: str, monitor: Monitor | None) -> Classifier:
    """Encoders that take steps take them abreast, so that a curve is the whole model's and a stop saves them all."""
    if data.n_classes == 2 or isinstance(learner, TextLearner):
        return learner.fit(data, sizes, seed, device=device, monitor=monitor)
    if not isinstance(learner, Gradient | Dense):
        return OneAgainstRest.fit(data, data.n_classes, lambda one: learner.fit(one, sizes, seed, device=device))
    against_rest = (Dataset(data.x, (data.y == label).astype(float)) for label in range(data.n_classes))
    curves = (learner.curve(one, sizes, seed, device) for one in against_rest)
    abreast = (zip(*points, strict=True) for points in zip(*curves, strict=True))
    whole = ((steps[0], fmean(losses), OneAgainstRest(members)) for steps, losses, members in abreast)
    return follow(whole, learner.steps, monitor)
