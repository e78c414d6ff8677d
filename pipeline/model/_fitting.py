"""The one way from data to a model. A trial, `hardmax fit` and the estimator all come through here."""

from collections.abc import Callable
from dataclasses import replace

from pipeline.core import Dataset, InputError, Mode, Sizes, naming_lack_of_memory
from pipeline.learners import Learner, Milestone
from pipeline.model._model import Model
from pipeline.model._preprocessor import Preprocessor, UserDataset
from pipeline.pretrained import resolved

ModelMonitor = Callable[[Milestone, Model], bool]
"""Sees the model at each milestone of a learner that takes steps, and says whether the fit should go on."""


def fit_model(
    training: Dataset,
    learner: Learner,
    sizes: Sizes,
    mode: Mode,
    seed: int,
    device: str = "cpu",
    monitor: ModelMonitor | None = None,
) -> Model:
    """Fit the preprocessor and then the learner, to these rows alone. The same arguments give the same model."""
    preprocessor = Preprocessor.of(
        training, training.x.ndim == 3 and learner.shares_weights(sizes, training.x.shape[1])
    )
    classes = training.classes if isinstance(training, UserDataset) else tuple(range(training.n_classes))

    def goes_on(milestone: Milestone) -> bool:
        return monitor is None or monitor(milestone, Model(milestone.classifier, preprocessor, classes))

    labelled = replace(preprocessor.transform(training), posterior=None)  # no learner may see the truth
    with naming_lack_of_memory("a fit", "lower its sizes, its rows or its batch size"):
        return Model(learner.fit(labelled, sizes, seed, device, goes_on, mode), preprocessor, classes)


def choose_device(given: object, key: str) -> str:
    """The device that a user means by "auto", "cpu", "cuda" or "cuda:1". `key` is the option that gave it."""
    import torch  # late, as checking a config should not wait for it

    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    device = str(given) if isinstance(given, torch.device) else given
    if not gpus and str(device).startswith("cuda"):
        raise InputError(f"{key} is {device!r}, but PyTorch finds no GPU; choose 'cpu', or install a CUDA build")
    if device not in (choices := ["auto", "cpu", "cuda", *gpus]):
        raise InputError(f"{key} is {device!r}; choose from {', '.join(map(repr, choices))}")
    return resolved(str(device))
