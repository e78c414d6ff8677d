from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pipeline.core import InputError, Setting, Sizes
from pipeline.data import Facts
from pipeline.study._config import MAX_TRIALS, MIN_SAMPLES, Assumption, StudyConfig
from pipeline.study._space import Space
from pipeline.theory import Constraint
from pipeline.trial import Setup, TrialResult

_DEFAULT_TRIALS = 20
_DEFAULT_SIZES = (250, 1000, 4000)
_MAX_NUMBERS = 10**9  # in one training set


@dataclass(frozen=True)
class Study:
    """A config with nothing left open, and the facts of its task."""

    config: StudyConfig
    facts: Facts

    @property
    def sample_sizes(self) -> list[int]:
        return [int(n) for n in self.config.sizes or ()]

    @cached_property
    def space(self) -> Space:
        """The config's, in which a learning rate that is not searched is the learner's own."""
        space = self.config.space
        return space.model_copy(update={"learning_rate": space.learning_rate or self.config.learning_rate})

    @property
    def n_search_trials(self) -> int:
        """For each sample size. A search also ends when its space is used up."""
        return min(self.config.search.trials or _DEFAULT_TRIALS, self.space.n_points)

    @property
    def score_name(self) -> str:
        """The column that `TrialResult.score` reads."""
        return "brier" if self.facts.bayes_risk is None else "root_l2"

    @property
    def constraint(self) -> Constraint | None:
        """The (p, K) from which the theorem's setting follows; None if that setting is not run."""
        theorem = self.config.theorem
        if isinstance(theorem, Assumption):
            return Constraint(((theorem.smoothness, theorem.order),))
        return self.config.task.constraint if theorem else None

    def prescription(self, n_samples: int) -> Sizes | None:
        return self.constraint.prescribe(n_samples) if self.constraint else None

    def theorem_setting(self, n_samples: int, winner: TrialResult | None) -> Setting | None:
        """The theorem names no learning rate. With the winner's, the two differ in their sizes alone."""
        sizes = self.prescription(n_samples)
        return Setting(sizes, winner.learning_rate if winner else self.config.learning_rate) if sizes else None

    @property
    def starts_warm(self) -> bool:
        return self.config.search.warm_start and self.config.search.sampler not in ("random", "grid")

    def starts(self, n_samples: int, smaller_winner: TrialResult | None) -> list[Setting]:
        """What a search tries first: the next smaller size's winner, and the theorem's setting within the space."""
        settings = [smaller_winner.setting if smaller_winner else None, self.theorem_setting(n_samples, None)]
        return [self.space.nearest(setting) for setting in settings if setting and self.starts_warm]

    def searched(self, results: Iterable[TrialResult], n_samples: int) -> list[TrialResult]:
        """The search trials that count: those within the space as it is now."""
        at_size = (result for result in results if result.phase == "search" and result.n_samples == n_samples)
        return [result for result in at_size if result.setting in self.space]

    def winner(self, results: Iterable[TrialResult], n_samples: int) -> TrialResult | None:
        """The lowest validation score. Sizes that are not used up tie, and then the smallest win."""
        complete = (result for result in self.searched(results, n_samples) if result.status == "complete")
        return min(complete, key=lambda result: (result.score, result.setting), default=None)

    def identity(self) -> dict[str, Any]:
        """What decides a trial's result. Trials that differ in any of this must not be pooled.

        The learning rate is not here, as each trial's key has it.
        """
        config = self.config
        task = config.task.model_dump(mode="json", exclude={"path", "label", "header"})
        learner = config.learner.model_dump(mode="json", exclude={"learning_rate"})
        return {
            **{f"task.{key}": value for key, value in task.items()},
            "task.label": self.facts.names.get("label"),
            "data_checksum": self.facts.fingerprint,
            **{f"learner.{key}": value for key, value in learner.items()},
            "search.repeats": config.search.repeats,
            "seed": config.seed,
        }


def prepare(config: StudyConfig) -> tuple[Study, Setup]:
    source = config.task.open(config.seed)
    return settle(config, source.facts), Setup(
        source, config.learner, config.seed, config.search.repeats, config.task.scaled
    )


def settle(config: StudyConfig, facts: Facts) -> Study:
    """Fill in what the config leaves to the task and to the space."""
    _refuse_what_needs_steps(config)
    search = config.search.model_dump() | {"trials": _trials(config)}
    return Study(StudyConfig.model_validate(dict(config) | {"sizes": _sizes(config, facts), "search": search}), facts)


def _refuse_what_needs_steps(config: StudyConfig) -> None:
    if config.learning_rate is not None:
        return
    learner, fix = f"the {config.learner.kind} learner", "or set learner.kind to gradient"
    if config.space.learning_rate is not None:
        raise InputError(f"space.learning_rate: {learner} has no learning rate; remove the key or make it null, {fix}")
    if config.search.halving:
        raise InputError(f"search.halving: {learner} has no learning curve to be stopped on; make it false, {fix}")


def _trials(config: StudyConfig) -> int:
    if config.search.trials or config.search.sampler != "grid":
        return config.search.trials or _DEFAULT_TRIALS
    if config.space.n_points > MAX_TRIALS:
        raise InputError(
            f"space: the full grid has {config.space.n_points:,} points, over the limit of {MAX_TRIALS:,}; "
            "write lists in place of ranges, or set search.trials to try a part of it"
        )
    return config.space.n_points


def _sizes(config: StudyConfig, facts: Facts) -> list[int]:
    most = facts.max_samples
    if config.sizes is None:
        return [n for n in (most // 16, most // 4) if n >= 5 * MIN_SAMPLES] + [most] if most else [*_DEFAULT_SIZES]
    if most is None and "all" in config.sizes:
        raise InputError("sizes: `all` means all training rows of a file; give this task numbers")
    sizes = sorted({most or 0 if n == "all" else n for n in config.sizes})
    if most is not None and sizes[-1] > most:
        raise InputError(
            f"sizes: {sizes[-1]} is more than the {most} training rows, which are 70% of the file; "
            "write `all` for all of them"
        )
    if sizes[-1] * facts.seq_len * facts.d_token > _MAX_NUMBERS:
        limit = _MAX_NUMBERS // (facts.seq_len * facts.d_token)
        raise InputError(f"sizes: {sizes[-1]} is over the limit for this l and d; give at most {limit}")
    return sizes
