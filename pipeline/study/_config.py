"""The study config. docs/studies.md is its manual."""

import unicodedata
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, JsonValue, StrictBool, Tag

from pipeline.baselines import Baseline
from pipeline.data import N_FOLDS
from pipeline.learners import Grow, LearnerConfig
from pipeline.pretrained import Embedding
from pipeline.schema import Count, Number, Schema, Text, Whole
from pipeline.study._objective import Goals
from pipeline.study._space import Space
from pipeline.tasks import Task

SamplerName = Literal["caps", "tpe", "gp", "random", "grid"]

BUILT_IN_SAMPLERS = get_args(SamplerName)
MAX_TRIALS = 10_000
MAX_SEEDS = 1000
MIN_SAMPLES = 10
FILE_KEYS = ("path", "test")


class SamplerClass(Schema):
    """Any Optuna sampler."""

    class_name: str = Field(alias="class")  # in optuna.samplers, or with its module
    options: dict[str, JsonValue] = Field(default_factory=dict)
    object: Count | None = None  # if it was given from Python: which of that call's objects it is

    def __str__(self) -> str:
        return self.class_name.rpartition(".")[2]


def _as_class(given: Any) -> Any:
    """A class without options needs its name only."""
    return {"class": given} if isinstance(given, str) and ("." in given or given.endswith("Sampler")) else given


Sampler = Annotated[
    Annotated[SamplerName, Tag("<name>")] | Annotated[SamplerClass, Tag("<class>")],
    Discriminator(lambda given: "<class>" if isinstance(given, dict | SamplerClass) else "<name>"),
    BeforeValidator(_as_class),
]


class SearchConfig(Schema):
    objective: Goals | None = None  # None is root_l2 where the posterior is known, and else brier
    sampler: Sampler = "caps"
    trials: Annotated[Count, Field(le=MAX_TRIALS)] | None = None  # per size; None is 20, or the whole grid
    repeats: Annotated[Count, Field(le=100)] = 1  # data sets over which a search trial is averaged
    folds: Annotated[Whole, Field(le=N_FOLDS)] | None = None  # for real data; None is as many as its rows need
    validation_rows: Count | Literal["all"] | None = None  # of real data, the most that a fit of a smaller n gets
    open_sizes: StrictBool | None = None  # whether the learner's own choice of sizes is a candidate; None if it can be
    warm_start: StrictBool = True
    halving: StrictBool = False


class Resources(Schema):
    """For each trial."""

    cpus: Annotated[Number, Field(gt=0)] = 1.0
    gpus: Annotated[Number, Field(ge=0)] = 0.0

    @property
    def threads(self) -> int:
        return max(1, int(self.cpus))


class Limits(Schema):
    """A setting is skipped if one fit is estimated to take more."""

    seconds: Annotated[Number, Field(gt=0)] = 3600.0
    gigabytes: Annotated[Number, Field(gt=0)] = 16.0


def _by_number(given: dict[Any, Any]) -> dict[Any, Any]:
    """In JSON, and after `--set seeds.250=8`, a key is text."""
    if not given:
        raise ValueError("it is empty; give a number, or the seeds at some n, as in {250: 80, 4000: 20}")
    return {int(n) if isinstance(n, str) and n.isdecimal() else n: count for n, count in given.items()}


_SeedCount = Annotated[Count, Field(le=MAX_SEEDS)]
Seeds = Annotated[
    Annotated[_SeedCount, Tag("<value>")]
    | Annotated[tuple[_SeedCount, ...], Tag("<list>")]
    | Annotated[dict[Count, _SeedCount], BeforeValidator(_by_number), Tag("<by size>")],
    Discriminator(lambda given: {list: "<list>", tuple: "<list>", dict: "<by size>"}.get(type(given), "<value>")),
]
"""One number; one for each of `sizes`; or numbers at some n, between which they are interpolated."""


class Profiling(Schema):
    seeds: Seeds | None = None  # None is as many as the fresh seeds
    widen: Annotated[Number, Field(ge=1, le=1000)] = 1.0  # the factor by which a profile may exceed the space
    along: Literal["h", "d_ff", "both"] = "h"  # the size whose optimum is sought; in `both`, d_ff is 2h + 2
    scouts: Annotated[Whole, Field(le=MAX_SEEDS)] = 0  # seeds that find the optimum before the others are spent on it
    per_doubling: Annotated[Count, Field(le=8)] = 2  # points of the grids from which slopes are read
    reselect: StrictBool = True  # whether the profiles' best setting is refitted, in place of the search's winner

    @property
    def symbol(self) -> str:
        """Of the size that the first profile walks."""
        return "h" if self.along == "h" else "d_ff"


class TrackingConfig(Schema):
    runs: Literal["trial", "setting"] = "trial"  # what one run in MLflow holds


class Assumption(Schema):
    """A (p, K) for the theorem's setting, in place of the task's own."""

    smoothness: Annotated[Number, Field(gt=0, le=10)] = Field(alias="p")
    order: Annotated[Count, Field(le=10)] = Field(alias="K")


def _printable(name: str) -> str:
    if not name.strip() or len(name) > 100 or any(unicodedata.category(character) == "Cc" for character in name):
        raise ValueError("give a name of 1 to 100 characters, on one line")
    return name


def _as_list(given: Any) -> Any:
    if isinstance(given, list | tuple) and not given:
        raise ValueError("the list is empty; give at least one training size")
    return [given] if isinstance(given, int | float | str) else given


def _as_names(given: Any) -> Any:
    if not isinstance(given, str | list | tuple):
        raise ValueError("give a list, such as [constant, spline], or [] for none")
    return [given] if isinstance(given, str) else given


_Size = Annotated[
    Annotated[Count, Field(ge=MIN_SAMPLES), Tag("<value>")] | Annotated[Literal["all"], Tag("<all>")],
    Discriminator(lambda given: "<all>" if given == "all" else "<value>"),
]
_Theorem = Annotated[
    Annotated[StrictBool, Tag("<switch>")] | Annotated[Assumption, Tag("<pair>")],
    Discriminator(lambda given: "<pair>" if isinstance(given, dict | Assumption) else "<switch>"),
]
_Profile = Annotated[
    Annotated[StrictBool, Tag("<switch>")] | Annotated[Profiling, Tag("<keys>")],
    Discriminator(lambda given: "<keys>" if isinstance(given, dict | Profiling) else "<switch>"),
]
_Baselines = Annotated[
    tuple[Baseline, ...],
    BeforeValidator(_as_names),
    AfterValidator(lambda names: tuple(dict.fromkeys(names))),
]


class StudyConfig(Schema):
    name: Annotated[Text, AfterValidator(_printable)]
    task: Task
    sizes: Annotated[tuple[_Size, ...] | None, BeforeValidator(_as_list)] = None
    learner: LearnerConfig = Grow()
    mode: Literal["use_up", "at_most"] | None = None  # None is at_most for real data
    space: Space = Space()
    search: SearchConfig = SearchConfig()
    profile: _Profile | None = None  # None leaves it to the task and the learner
    theorem: _Theorem | None = None  # None leaves it to the learner
    baselines: _Baselines | None = None  # None leaves them to the task
    final_fit: StrictBool | None = None  # of the winner, on all rows but the test rows; None is true for real data
    seeds: Seeds = 5
    rival_seeds: _SeedCount | None = None  # the most on which the theorem's setting and the baselines run
    seed: Whole = 0
    resources: Resources = Resources()
    limits: Limits = Limits()
    tracking: TrackingConfig = TrackingConfig()

    @property
    def files(self) -> dict[str, Path]:
        """Those that the task reads, by their keys, and the learner's source."""
        named = {key: getattr(self.task, key, None) for key in FILE_KEYS} | {"learner": self.learner.file}
        return {key: path for key, path in named.items() if path}

    @property
    def learning_rate(self) -> float | None:
        """The learner's own. One that has none takes no steps, and so has no learning curve either."""
        return self.learner.rates.get("learning_rate")

    @property
    def embedding(self) -> Embedding | None:
        return getattr(self.task, "embedding", None)
