import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from statistics import fmean
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

from pipeline.baselines import Baseline
from pipeline.core import NO_SIZES, OPEN_SIZES, RATES, VARIANTS, Setting, Sizes, Variant, __version__
from pipeline.trial._pruning import Curve, Cutoffs

Phase = Literal["search", "profile", "refit", "theorem", "open", "baseline", "final"]
Measure = Literal["misclassification_risk", "excess_risk", "root_l2", "brier", "log_loss"]

ERROR_RATES = ("misclassification_risk", "excess_risk")
BLOCKS = {"brier": "brier_blocks", "misclassification_risk": "error_blocks", "log_loss": "log_loss_blocks"}
"""The measures that real data has, and the columns that hold them for blocks of its rows."""

_SKIPPED = "-skipped"  # the end of such a trial's key
_METRICS = (
    *("nnz", "misclassification_risk", "excess_risk", "root_l2", "seconds", "brier", "train_mse", "h_used"),
    *("excess_risk_se", "bayes_risk", "validation_brier", "train_mse_gap", "nnz_total"),
    *("terms", "heads_needed", "units_needed", "log_loss", "excess_log_loss", "auc", "balanced_accuracy"),
)

_Number = TypeVar("_Number", int, float)
_InOneCell = Annotated[
    tuple[_Number, ...],
    BeforeValidator(lambda given: given.split() if isinstance(given, str) else given),
    PlainSerializer(lambda numbers: " ".join(map(str, numbers))),
]


@dataclass(frozen=True)
class TrialSpec:
    phase: Phase
    n_samples: int
    sizes: Sizes
    seed: int | None = None
    """Which data set, counted from 0. All search trials of one size share their data, and have none."""
    learning_rate: float | None = None
    cutoffs: Cutoffs = ()
    baseline: Baseline | None = None
    skip_note: str = ""
    """With one, a search's choice is recorded without being run."""
    variant: Variant | None = None
    penalty: float | None = None
    n_bumps: int | None = None
    """Which member of a family of bumps. A search trial goes through them all, and has none."""

    @classmethod
    def of_baseline(cls, baseline: Baseline, n_samples: int, seed: int) -> "TrialSpec":
        """It chooses its own size, which its record then has as h and L_n. Only `holdout` is given sizes."""
        return cls("baseline", n_samples, Sizes(1, 1, 1, 1, 1), seed, baseline=baseline)

    @classmethod
    def of(cls, phase: Phase, n_samples: int, setting: Setting, seed: int | None = None) -> "TrialSpec":
        return cls(
            phase,
            n_samples,
            setting.sizes,
            seed,
            setting.learning_rate,
            variant=setting.variant,
            penalty=setting.penalty,
        )

    @property
    def setting(self) -> Setting:
        return Setting(self.sizes, self.learning_rate, self.variant, self.penalty)

    @property
    def is_fresh(self) -> bool:
        """Whether it is scored on the test data. Such a trial chooses nothing."""
        return self.phase not in ("search", "profile")

    @cached_property
    def key(self) -> str:
        """Unique in a study, and fit to name a file."""
        member = f"-M{self.n_bumps}" if self.n_bumps else ""
        h, I, N, L_n, d_ff = self.sizes
        sizes = {NO_SIZES: "", OPEN_SIZES: "-open"}.get(self.sizes, f"-h{h}-I{I}-N{N}-L{L_n}-ff{d_ff}")
        rates = "".join(f"-{RATES[name]}{rate}" for name, rate in self.setting.rates.items())
        if self.baseline:
            sizes = f"-{self.baseline}" + sizes * (self.baseline == "holdout")  # the limits within which it chooses
        variant = f"-{self.variant}" if self.variant else ""
        seed = "" if self.seed is None else f"-seed{self.seed}"
        skipped = _SKIPPED if self.skip_note else ""  # a higher limit may let it run after all
        return f"{self.phase}-n{self.n_samples}{sizes}{rates}{variant}{member}{seed}{skipped}"


@lru_cache(maxsize=256)  # a profile asks for the same ones at each of its steps
def on_seeds(spec: TrialSpec, n_seeds: int) -> tuple[TrialSpec, ...]:
    return tuple(replace(spec, seed=seed) for seed in range(n_seeds))


class TrialResult(BaseModel):
    """A row of trials.csv, and a learning curve. docs/formats.md defines the columns."""

    model_config = ConfigDict(frozen=True)

    key: str
    phase: Phase
    status: Literal["complete", "failed", "stopped"]
    n_samples: int
    h: int
    I: int
    N: int
    L_n: int
    d_ff: int
    nnz: int | None = None
    misclassification_risk: float | None = None
    excess_risk: float | None = None
    root_l2: float | None = None
    seconds: float = 0.0
    brier: float | None = None
    train_mse: float | None = None
    h_used: int | None = None
    seed: int | None = None
    evaluated_on: Literal["validation", "test"]
    finished_at: float = Field(default_factory=time.time)
    note: str = ""
    # Format 1 has none of the rest, so these defaults are what its trials had.
    learning_rate: float | None = None
    device: str = "cpu"
    version: str = "0.1.0"
    # Nor has format 2 these.
    baseline: Baseline | None = None
    excess_risk_se: float | None = None
    bayes_risk: float | None = None
    validation_brier: float | None = None
    train_mse_gap: float | None = None
    brier_blocks: _InOneCell[float] = ()
    # Nor format 3 these.
    node: str = ""
    nnz_total: int | None = None
    confusion: _InOneCell[int] = ()
    variant: str = ""
    # Nor format 4 this.
    penalty: float | None = None
    # Nor format 5 these.
    open_sizes: bool = False
    """Whether the learner chose the five sizes, which are then the largest that it chose."""
    threads: int | None = None
    terms: int | None = None
    heads_needed: int | None = None
    units_needed: int | None = None
    log_loss: float | None = None
    excess_log_loss: float | None = None
    error_blocks: _InOneCell[float] = ()
    log_loss_blocks: _InOneCell[float] = ()
    M: int | None = None
    auc: float | None = None
    balanced_accuracy: float | None = None
    calibration: _InOneCell[float] = ()
    curve: Curve = ()

    @classmethod
    def of(cls, spec: TrialSpec, **fields: Any) -> "TrialResult":
        return cls(
            key=spec.key,
            phase=spec.phase,
            n_samples=spec.n_samples,
            seed=spec.seed,
            learning_rate=spec.learning_rate,
            variant=str(spec.variant or ""),
            penalty=spec.penalty,
            open_sizes=spec.sizes == OPEN_SIZES,
            version=__version__,
            baseline=spec.baseline,
            evaluated_on="test" if spec.is_fresh else "validation",
            **spec.sizes.by_symbol() | {"M": spec.n_bumps} | fields,
        )

    @classmethod
    def skipped(cls, spec: TrialSpec, device: str) -> "TrialResult":
        return cls.of(spec, status="stopped", note=spec.skip_note, device=device)

    @property
    def sizes(self) -> Sizes:
        """Those that the trial was given."""
        return OPEN_SIZES if self.open_sizes else self.recorded_sizes

    @property
    def recorded_sizes(self) -> Sizes:
        return Sizes(self.h, self.I, self.N, self.L_n, self.d_ff)

    @property
    def setting(self) -> Setting:
        return Setting(self.sizes, self.learning_rate, VARIANTS.get(self.variant), self.penalty)

    @property
    def spec(self) -> TrialSpec:
        spec = TrialSpec.of(self.phase, self.n_samples, self.setting, self.seed)
        spec = replace(spec, n_bumps=None if self.phase == "search" else self.M)
        return replace(spec, baseline=self.baseline, skip_note=self.note if self.is_skipped else "")

    @property
    def had_32_levels(self) -> bool:
        """Whether an earlier release trained it, which kept no more of a column, for the baselines too."""
        return self.version.split(".")[:2] in [["0", minor] for minor in "12345"]

    @property
    def is_skipped(self) -> bool:
        return self.key.endswith(_SKIPPED)

    def value(self, name: str) -> float:
        """A measure, or the `nnz` of the whole model. It is infinite if the trial has none."""
        value = (self.nnz_total or self.nnz) if name == "nnz" else getattr(self, name)
        return math.inf if value is None else value

    def excess(self, measure: Measure) -> float:
        """The part of a measure that the true posterior would not incur. For real data that is unknown, so all of it.

        The Brier score's is the squared L2 error, which is therefore what `root_l2` gives too.
        """
        if self.root_l2 is None:
            return self.value(measure)
        if measure in ERROR_RATES:
            return self.value("excess_risk")
        return self.value("excess_log_loss") if measure == "log_loss" else self.root_l2**2

    def blocks(self, measure: Measure) -> tuple[float, ...]:
        """For real data, the measure's means over equal runs of the held-out rows."""
        return getattr(self, BLOCKS[measure])

    @property
    def metrics(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in _METRICS if getattr(self, name) is not None}


def mean_of(name: str, trials: Sequence[TrialResult]) -> float:
    """Of a column that all these trials have. Root L2 errors are averaged as squares."""
    power = 2 if name == "root_l2" else 1
    return fmean(getattr(trial, name) ** power for trial in trials) ** (1 / power)


class Finished(NamedTuple):
    """What a worker returns."""

    result: TrialResult
    model: bytes | None = None  # its file; only an encoder that was scored on the test data keeps one
    log: str = ""  # what the trial printed, and its traceback if it failed
