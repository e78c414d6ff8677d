"""A study's learner, on any number of classes."""

from statistics import fmean

from pipeline.core import Dataset, Sizes
from pipeline.fit import Classifier, Dense, Gradient, Learner, Milestone, Monitor, OneAgainstRest


def learn(
    learner: Learner, data: Dataset, n_classes: int, sizes: Sizes, seed: int, device: str, monitor: Monitor | None
) -> Classifier:
    """Encoders that take steps take them abreast, so that a curve is the whole model's and a stop saves them all."""
    if n_classes == 2:
        return learner.fit(data, sizes, seed, device=device, monitor=monitor)
    if not isinstance(learner, Gradient | Dense):
        return OneAgainstRest.fit(data, n_classes, lambda one: learner.fit(one, sizes, seed, device=device))
    against_rest = (Dataset(data.x, (data.y == label).astype(float)) for label in range(n_classes))
    for points in zip(*(learner.curve(one, sizes, seed, device) for one in against_rest), strict=True):
        steps, losses, members = zip(*points, strict=True)
        whole = OneAgainstRest(members)
        if monitor and not monitor(Milestone(steps[0], learner.steps, fmean(losses), whole)):
            break
    return whole
