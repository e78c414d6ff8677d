"""What every learner provides. The rest of the package knows a learner through this alone."""

import logging
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np

from pipeline.core import PAPER, Dataset, Mode, Setting, Sizes
from pipeline.encoder import Architecture, Block
from pipeline.learners._classifier import Classifier, OneAgainstRest
from pipeline.learners._gpu_use import GpuUse, GpuWork
from pipeline.schema import Schema

LIBRARY_GIGABYTES = 0.55
NONZEROS_PER_TERM = 4
PENALISED = "The weights are penalised, which the theorem's least squares is not."

PROGRESS = logging.getLogger("pipeline.progress")
"""Gets a record of the level INFO when a fit moves on to another class, or reaches a milestone."""

Inputs = Sequence[Sequence[int]]
"""Each a token and a column."""


class Workload(NamedTuple):
    """What is known of a fit's data before it is drawn."""

    n_samples: int
    seq_len: int
    d_token: int
    n_encoders: int  # one for two classes, and otherwise one for each
    n_validation: int  # at most
    n_test: int
    text_length: float  # the mean, in characters; 0 if the samples are no texts

    @property
    def n_inputs(self) -> int:
        return self.seq_len * self.d_token


class Cost(NamedTuple):
    """Of one fit on one CPU core. benchmarks/cost.py checks the estimates, and docs/theory.md has the result."""

    seconds: float
    gigabytes: float


class Milestone(NamedTuple):
    """A point of a learning curve. The classifier keeps to the sizes, unless it is still being pruned."""

    step: int
    n_steps: int
    train_mse: float
    classifier: Classifier


Monitor = Callable[[Milestone], bool]
"""Says whether the fit should go on."""

Progression = Iterable[tuple[int, float, Classifier]]
"""The step, the training error and the classifier at each milestone."""


def follow(curve: Progression, n_steps: int, monitor: Monitor | None) -> Classifier:
    """The classifier at the end of a learning curve, or at the point where `monitor` says stop."""
    for step, train_mse, classifier in curve:
        PROGRESS.info("step %d of %d", step, n_steps)
        if monitor and not monitor(Milestone(step, n_steps, train_mse, classifier)):
            break
    return classifier


class Learner(Schema):
    """A way of fitting classifiers. Its fields are its hyperparameters, and the keys of a config's `learner`."""

    kind: str

    has_sizes: ClassVar[bool] = True
    """Whether it reads numbers within the five sizes. If not, it reads texts as they are."""
    chooses_sizes: ClassVar[bool] = False
    """Whether it takes `OPEN_SIZES`."""
    open_penalties: ClassVar[tuple[float, ...]] = ()
    """Multiples of its complexity penalty with which a search also tries open sizes."""
    has_variants: ClassVar[bool] = False
    is_encoder: ClassVar[bool] = False
    """Whether its classifiers are known to be the paper's encoder, or a variant of it."""
    saves_model: ClassVar[bool] = False
    is_random: ClassVar[bool] = True
    is_pretrained: ClassVar[bool] = False
    # What a study of it does, unless its config says otherwise.
    runs_theorem: ClassVar[bool] = True
    runs_profiles: ClassVar[bool] = True
    reselects: ClassVar[bool] = False

    @abstractmethod
    def fit(
        self,
        data: Dataset,
        sizes: Sizes,
        seed: int,
        device: str = "cpu",
        monitor: Monitor | None = None,
        mode: Mode = Mode.use_up,
    ) -> Classifier:
        """A classifier of all the data's classes. The same arguments give the same one, and it sees no held-out data.

        A learner that takes steps shows them to `monitor`, and returns the classifier at which that says stop.
        """

    @abstractmethod
    def cost(self, workload: Workload, sizes: Sizes, mode: Mode) -> Cost | None:
        """An estimate from the arguments alone, so that every machine skips the same settings. None if it has none.

        Changing an estimate changes what a stored study counts as skipped, and so where its profiles end.
        """

    @abstractmethod
    def describe(self) -> str:
        """For the report: what it does, with its hyperparameters."""

    @property
    def h_counts(self) -> Literal["head", "term"]:
        """What h limits, and so what `heads_used` counts."""
        return "head"

    def shares_weights(self, sizes: Sizes, seq_len: int) -> bool:
        """Whether it treats the positions alike, so that they have to be scaled alike."""
        return False

    def gpu_use(self, workload: Workload, sizes: Sizes, mode: Mode) -> GpuUse:
        """What a GPU does for such a fit. A study warns if it reserves one that would idle."""
        return GpuUse(GpuWork.unknown)

    def parallel_share(self, workload: Workload, sizes: Sizes, mode: Mode) -> float:
        """The share of a fit's time that further Numba threads divide. They must leave its result as it is."""
        return 0.0

    def deviations(self) -> Iterator[str]:
        """For the report: where it departs from the paper."""
        yield (
            f"The theorem is about the global least-squares minimum. The {self.kind} learner is not known "
            "to find it, so these fits do not inherit the bound."
        )

    @property
    def rates(self) -> dict[str, float]:
        """Its own values of those hyperparameters that a search may choose. With a learning rate, it takes steps."""
        return {}

    @property
    def file(self) -> Path | None:
        """Its source, if that has to travel with a study."""
        return None

    def with_setting(self, setting: Setting) -> Self:
        """With the hyperparameters that a search has chosen."""
        return self.model_validate(dict(self) | setting.rates) if setting.rates else self

    def loaded(self, copy: Path | None = None) -> Self:
        """With its `file` read, or this copy in its place."""
        return self

    def for_task(self, seq_len: int, d_token: int, active_inputs: Inputs) -> Self:
        """With the hyperparameters that a config leaves to the task."""
        return self

    def for_study(self, tests_the_proof: bool, seq_len: int) -> Self:
        """With the hyperparameters that a config leaves to the study's purpose."""
        return self

    def shapes(self, setting: Setting, seq_len: int, d_token: int) -> dict[str, int]:
        """Those that follow from a setting, as parameters of its run in MLflow."""
        return {}

    def download(self) -> None:
        """Fetch and check what it needs from elsewhere, before a study writes anything."""

    def warm_up(self, device: str) -> None:
        """Load its libraries and kernels on a worker. An error here is the machine's fault, and no trial's."""


class TwoClassLearner(Learner):
    """A learner of two classes, which takes more by fitting each against the rest."""

    def fit(
        self,
        data: Dataset,
        sizes: Sizes,
        seed: int,
        device: str = "cpu",
        monitor: Monitor | None = None,
        mode: Mode = Mode.use_up,
    ) -> Classifier:
        members = [self._fit_two_classes(one, sizes, seed, device, mode) for one in class_by_class(data)]
        return joined(members)

    def cost(self, workload: Workload, sizes: Sizes, mode: Mode) -> Cost | None:
        return _of_all_classes(self._cost_of_two_classes(workload, sizes, mode), workload)

    @abstractmethod
    def _fit_two_classes(self, data: Dataset, sizes: Sizes, seed: int, device: str, mode: Mode) -> Classifier: ...

    @abstractmethod
    def _cost_of_two_classes(self, workload: Workload, sizes: Sizes, mode: Mode) -> Cost:
        """Without the memory of the libraries and the data."""


class EncoderLearner(Learner):
    """A learner whose classifiers are encoders of the given sizes."""

    is_encoder: ClassVar[bool] = True
    saves_model: ClassVar[bool] = True
    _warm_up_sizes: ClassVar[Sizes] = Sizes(n_heads=8, n_copies=3, n_layers=8, max_nonzeros=128, d_ff=8)

    def shapes(self, setting: Setting, seq_len: int, d_token: int) -> dict[str, int]:
        architecture = Architecture.of(setting.sizes, Block(max(seq_len, 2), d_token))
        _, _, d_k, d_model = architecture.shapes_of(setting.variant or PAPER)["W_Q"]
        return {"d_k": d_k, "d_model": d_model}

    def warm_up(self, device: str) -> None:
        """On made-up data, with sizes that leave space for products and further stages, so that all kernels run."""
        x = np.random.default_rng(0).uniform(-1, 1, (100, 2, 2))
        data = Dataset(x, (x[:, 0, 0] * x[:, 1, 1] > 0).astype(np.float64))
        with_defaults = type(self).model_construct(kind=self.kind)
        with_defaults.fit(data, self._warm_up_sizes, 0, device, lambda milestone: False).decision_function(x)


class SteppingLearner(EncoderLearner):
    """A learner that takes gradient steps.

    The encoders of several classes take them abreast, so that a curve is the whole model's and a stop saves them all.
    """

    learning_rate: float
    steps: int

    @property
    def rates(self) -> dict[str, float]:
        return {"learning_rate": self.learning_rate}

    def fit(
        self,
        data: Dataset,
        sizes: Sizes,
        seed: int,
        device: str = "cpu",
        monitor: Monitor | None = None,
        mode: Mode = Mode.use_up,
    ) -> Classifier:
        curves = [self._curve(one, sizes, seed, device, mode) for one in against_the_rest(data)]
        abreast = (zip(*points, strict=True) for points in zip(*curves, strict=True))
        whole = ((steps[0], fmean(losses), joined(members)) for steps, losses, members in abreast)
        return follow(whole, self.steps, monitor)

    def cost(self, workload: Workload, sizes: Sizes, mode: Mode) -> Cost | None:
        one = self._cost_of_two_classes(workload, sizes, mode)
        own_rows = 8e-9 * workload.n_samples * workload.n_inputs
        others = (workload.n_encoders - 1) * (one.gigabytes + own_rows)
        return _of_all_classes(Cost(one.seconds, one.gigabytes + others), workload)

    @abstractmethod
    def _curve(self, data: Dataset, sizes: Sizes, seed: int, device: str, mode: Mode) -> Progression:
        """Of a fit to two classes."""

    @abstractmethod
    def _cost_of_two_classes(self, workload: Workload, sizes: Sizes, mode: Mode) -> Cost:
        """Without the memory of the libraries and the data."""


def against_the_rest(data: Dataset) -> Iterable[Dataset]:
    if data.n_classes == 2:
        return [data]
    return (replace(data, y=(data.y == label).astype(np.float64), n_classes=2) for label in range(data.n_classes))


def class_by_class(data: Dataset) -> Iterator[Dataset]:
    """As `against_the_rest`, and logs each as it is taken."""
    for place, one in enumerate(against_the_rest(data), 1):
        if data.n_classes > 2:
            PROGRESS.info("class %d of %d", place, data.n_classes)
        yield one


def joined(members: Sequence[Classifier]) -> Classifier:
    return OneAgainstRest(tuple(members)) if members[1:] else members[0]


def _of_all_classes(one: Cost, workload: Workload) -> Cost:
    """Inputs are float64. Held-out ones are copied once when scored, and training ones a few times."""
    rows = 2 * (workload.n_test + workload.n_validation) + 4 * workload.n_samples
    held = LIBRARY_GIGABYTES + 8e-9 * rows * (workload.n_inputs + 2 * workload.n_encoders)
    return Cost(workload.n_encoders * one.seconds, held + one.gigabytes)
