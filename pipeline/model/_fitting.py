"""The one way from data to a model. A trial, `hardmax fit` and the estimator all come through here."""

from collections.abc import Callable
from dataclasses import replace

from pipeline.core import Dataset, InputError, Mode, Sizes, naming_lack_of_memory
from pipeline.learners import Learner, Milestone, Workload
from pipeline.model._model import Model
from pipeline.model._preprocessor import Preprocessor, classes_of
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
    """Fit the preprocessor and then the learner, to these rows alone. The same arguments give the same model.

    The device "auto" is the GPU, if there is one and the fit is large enough to keep it busy.
    """
    preprocessor = Preprocessor.of(
        training, training.x.ndim == 3 and learner.shares_weights(sizes, training.x.shape[1])
    )
    classes = classes_of(training)

    def goes_on(milestone: Milestone) -> bool:
        return monitor is None or monitor(milestone, Model(milestone.classifier, preprocessor, classes))

    labelled = replace(preprocessor.transform(training), posterior=None)  # no learner may see the truth
    if device == "auto":
        n_samples, seq_len, d_token = labelled.x.shape
        workload = Workload(n_samples, seq_len, d_token, n_encoders=1, n_validation=0, n_test=0, text_length=0)
        device = "cpu" if learner.gpu_use(workload, sizes, mode).idles else resolved(device)
    with naming_lack_of_memory("a fit", "lower its sizes, its rows or its batch size"):
        return Model(learner.fit(labelled, sizes, seed, device, goes_on, mode), preprocessor, classes)


def choose_device(given: object, key: str) -> str:
    """One of "auto", "cpu", "cuda" and "cuda:1" that this machine has. `key` is the option that gave it."""
    import torch  # late, as checking a config should not wait for it

    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    device = str(given) if isinstance(given, torch.device) else given
    if not gpus and str(device).startswith("cuda"):
        raise InputError(f"{key} is {device!r}, but PyTorch finds no GPU; choose 'cpu', or install a CUDA build")
    if device not in (choices := ["auto", "cpu", "cuda", *gpus]):
        raise InputError(f"{key} is {device!r}; choose from {', '.join(map(repr, choices))}")
    return str(device)
