"""The study config. docs/config.md is generated from the docstrings of its keys."""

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

    class_name: str = Field(alias="class")
    """A class of `optuna.samplers`, or of another package with its module, as in `my_package.MySampler`."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Its keyword arguments. An option that has a `class` key of its own is a sampler too."""
    object: Count | None = None
    """Not for you to set: `run_study` notes here which of its sampler objects is meant."""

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
    objective: Goals | None = None
    """What is minimised, or a list of two for a Pareto front. By default `root_l2` where the true probabilities are
    known, and else `brier`.
    """
    sampler: Sampler = "caps"
    """How settings are proposed. Any other Optuna sampler is given by its class's name, or by a section."""
    trials: Annotated[Count, Field(le=MAX_TRIALS)] | None = None
    """Search trials for each n, at most 10,000. By default 20, or for `grid` the whole grid, of which fewer are a
    random part. No setting is tried twice, so a small space ends sooner.
    """
    repeats: Annotated[Count, Field(le=100)] = 1
    """The data sets over which each search trial is averaged. More make the choice steadier."""
    folds: Annotated[Whole, Field(le=N_FOLDS)] | None = None
    """For real data: on how many of 8 folds a search trial is scored. By default as many as hold 2,000 rows, and 1 for
    the classifiers of texts. With 0 there is one random validation split, and the lowest score wins.
    """
    validation_rows: Count | Literal["all"] | None = None
    """For real data: a fit is validated on at most so many random held-out rows, or on n if that is more. By default
    20,000. Test rows are never cut.
    """
    open_sizes: StrictBool | None = None
    """For real data: whether the learner's own choice of sizes competes too, even from outside `space`. By default true
    for `grow` and `gradient`, unless `mode` is `use_up`.
    """
    warm_start: StrictBool = True
    """Whether each n first tries the smaller n's winner and the theorem's sizes. `random` and `grid` never do."""
    halving: StrictBool = False
    """Whether weak search trials are stopped early. For learners with a learning rate."""


class Resources(Schema):
    """For each trial."""

    cpus: Annotated[Number, Field(gt=0)] = 1.0
    """A whole number, or a fraction from 0.1."""
    gpus: Annotated[Number, Field(ge=0)] = 0.0
    """A whole number, or a fraction from 0.01."""

    @property
    def threads(self) -> int:
        return max(1, int(self.cpus))


class Limits(Schema):
    """A setting is skipped if one fit is estimated to take more."""

    seconds: Annotated[Number, Field(gt=0)] = 3600.0
    """A setting is skipped if one fit is estimated to take longer, on one core."""
    gigabytes: Annotated[Number, Field(gt=0)] = 16.0
    """A setting is skipped if one fit is estimated to take more memory."""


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
    seeds: Seeds | None = None
    """The profiles' own data sets, in any form that `seeds` takes. By default as many as `seeds`."""
    widen: Annotated[Number, Field(ge=1, le=1000)] = 1.0
    """The factor by which a profile may exceed `space`, up to 1,000. Above 1 it may also go down to size 1."""
    along: Literal["h", "d_ff", "both"] = "h"
    """The size whose best value is sought, in the packed layout. With `both`, d_ff is 2h + 2."""
    scouts: Annotated[Whole, Field(le=MAX_SEEDS)] = 0
    """So many seeds look for the best value first, and the others start from there. That saves fits where the search's
    winner may be far off.
    """
    per_doubling: Annotated[Count, Field(le=8)] = 2
    """How many values of h and L_n are tried to a doubling, at most 8. With 2, the grid alone leaves the slope of h
    uncertain by about ±0.03. With 1 there is no verdict, except on a worst case.
    """
    reselect: StrictBool = True
    """Whether the profiles' best setting is tested in place of the search's winner, as slopes need. In a config with no
    `profile` key at all it is false, except for the `spline` learner.
    """

    @property
    def symbol(self) -> str:
        """Of the size that the first profile walks."""
        return "h" if self.along == "h" else "d_ff"


class TrackingConfig(Schema):
    runs: Literal["trial", "setting"] = "trial"
    """What one MLflow run holds: a trial, or all seeds of a setting at one n. Use `setting` beyond some hundreds of
    trials.
    """


class Assumption(Schema):
    """A (p, K) for the theorem's setting, in place of the task's own."""

    smoothness: Annotated[Number, Field(gt=0, le=10)] = Field(alias="p")
    """The smoothness to assume."""
    order: Annotated[Count, Field(le=10)] = Field(alias="K")
    """The number of interacting inputs to assume."""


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
    """Names the folder `runs/NAME` and the MLflow experiment. By default the file's name without its ending."""
    task: Task
    """Where the data come from: a function whose true probabilities are known, or a file of your own."""
    sizes: Annotated[tuple[_Size, ...] | None, BeforeValidator(_as_list)] = None
    """The numbers n of training rows, each at least 10, with n·l·d at most 10⁹. By default 250, 1,000 and 4,000. For
    real data `all` is all training rows, and the default is a sixteenth, a quarter and all of them.
    """
    learner: LearnerConfig = Grow()
    """What trains the models. By default `grow`."""
    mode: Literal["use_up", "at_most"] | None = None
    """What the five sizes mean. With `use_up` a model grows until they admit no more, so they alone set its capacity,
    as a test of the theorem needs. With `at_most` they are upper limits, and the learner keeps only what helps. By
    default `at_most` for real data and pooled tasks, and else `use_up`. At given sizes only `grow` tells the two apart.
    """
    space: Space = Space()
    """The settings that the search may try."""
    search: SearchConfig = SearchConfig()
    """How the search runs at each n."""
    profile: _Profile | None = None
    """Whether each size is also varied alone around the search's winner: `true`, `false`, or a section. That takes
    about twelve fits for each seed and n. By default it is on where the true probabilities are known, except for
    `dense`.
    """
    theorem: _Theorem | None = None
    """Whether the sizes that Theorem 1 prescribes are trained too: `true`, `false`, or a section with another (p, K)
    than the task's. By default true, except for `dense` and the classifiers of texts. These are the largest fits of a
    study: at (1, 2) and n = 64,000 they have 3,000 terms.
    """
    baselines: _Baselines | None = None
    """Other classifiers to train on the same rows. By default `constant`, with `spline` where the inputs that matter
    are known, and with `logistic` and `boosting` for real data.
    """
    final_fit: StrictBool | None = None
    """Whether the winner is trained once more, on all rows but the test rows. By default true for real data, if the
    learner saves models. Without it, the study's model is the best of the refits.
    """
    seeds: Seeds = 5
    """On how many fresh data sets the best setting is trained and tested. One number, or one for each of `sizes`, as in
    `[80, 40, 20]`. `{250: 80, 4000: 20}` suits any `sizes`: between those n, the numbers are interpolated on the
    log-log scale.
    """
    rival_seeds: _SeedCount | None = None
    """The most of those seeds on which the theorem's sizes and the baselines run. By default all."""
    seed: Whole = 0
    """Decides all data and all random draws."""
    resources: Resources = Resources()
    """What each trial reserves, which decides how many run at once."""
    limits: Limits = Limits()
    """When a setting is too costly to try."""
    tracking: TrackingConfig = TrackingConfig()
    """How trials are logged to MLflow."""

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
