from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from pipeline.core import PAPER, SYMBOLS, Setting, Sizes
from pipeline.data import Facts
from pipeline.study._config import FILE_KEYS, Assumption, Profiling, StudyConfig
from pipeline.study._cost import Cost, estimate_cost
from pipeline.study._space import Space
from pipeline.theory import Constraint
from pipeline.trial import TrialResult

DEFAULT_TRIALS = 20


@dataclass(frozen=True)
class Study:
    """A config with nothing left open, and the facts of its task."""

    config: StudyConfig
    facts: Facts
    _spaces: dict[int, Space] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def sample_sizes(self) -> list[int]:
        return [int(n) for n in self.config.sizes or ()]

    def space_at(self, n_samples: int) -> Space:
        """The config's, in numbers. A rate that is not searched is the learner's own."""
        if n_samples not in self._spaces:
            space = self.config.space.at((self.constraint or self.config.task.constraint).prescribe(n_samples))
            rates = {name: getattr(space, name) or own for name, own in self.config.rates.items()}
            self._spaces[n_samples] = space.model_copy(update=rates)
        return self._spaces[n_samples]

    def n_search_trials(self, n_samples: int) -> int:
        """A search also ends when its space is used up."""
        return min(self.config.search.trials or DEFAULT_TRIALS, self.space_at(n_samples).n_points)

    @property
    def profiling(self) -> Profiling:
        return self.config.profile if isinstance(self.config.profile, Profiling) else Profiling()

    def is_profiled(self, n_samples: int) -> bool:
        """Not where no size may move."""
        axes = self.space_at(n_samples).axes()
        return bool(self.config.profile) and (self.profiling.widen > 1 or any(axes[symbol][1:] for symbol in SYMBOLS))

    def cost(self, n_samples: int, sizes: Sizes) -> Cost:
        return estimate_cost(self.config.learner, self.facts, n_samples, sizes)

    def refusal(self, n_samples: int, sizes: Sizes) -> str:
        """Why these sizes are too costly to run; empty if they are not."""
        for unit, amount in self.cost(n_samples, sizes)._asdict().items():
            if amount > (limit := getattr(self.config.limits, unit)):
                return f"one fit is estimated at {float(f'{amount:.3g}'):,g} {unit}, and limits.{unit} is {limit:,g}"
        return ""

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
        """The theorem names no learning rate. It gets the winner's, and always the paper's variant."""
        sizes, rate = self.prescription(n_samples), winner.learning_rate if winner else self.config.learning_rate
        return Setting(sizes, rate, PAPER if self.config.learner.kind == "dense" else None) if sizes else None

    @property
    def starts_warm(self) -> bool:
        return self.config.search.warm_start and self.config.search.sampler not in ("random", "grid")

    def starts(self, n_samples: int, smaller_winner: TrialResult | None) -> list[Setting]:
        """What a search tries first: the next smaller size's winner, and the theorem's setting within the space."""
        settings = [smaller_winner.setting if smaller_winner else None, self.theorem_setting(n_samples, None)]
        return [self.space_at(n_samples).nearest(setting) for setting in settings if setting and self.starts_warm]

    def searched(self, results: Iterable[TrialResult], n_samples: int) -> list[TrialResult]:
        """The search trials that count: those in the present space, less any skip that the present limits allow."""
        at_size = (result for result in results if result.phase == "search" and result.n_samples == n_samples)
        within = (result for result in at_size if result.setting in self.space_at(n_samples))
        return [result for result in within if not result.refusal or self.refusal(n_samples, result.sizes)]

    def winner(self, results: Iterable[TrialResult], n_samples: int) -> TrialResult | None:
        """The lowest validation score. Sizes that are not used up tie, and then the smallest win."""
        complete = (result for result in self.searched(results, n_samples) if result.status == "complete")
        return min(complete, key=lambda result: (result.score, result.setting), default=None)

    def identity(self) -> dict[str, Any]:
        """What decides a trial's result. Trials that differ in any of this must not be pooled.

        Rates are not here, as each trial's key has them. The checksum stands for the task's files.
        """
        config = self.config
        task = config.task.model_dump(mode="json", exclude={*FILE_KEYS, "label", "header", "encoding"})
        learner = config.learner.model_dump(mode="json", exclude=set(config.rates))
        return {
            **{f"task.{key}": value for key, value in task.items()},
            "task.label": self.facts.names.get("label"),
            "data_checksum": self.facts.fingerprint,
            **{f"learner.{key}": value for key, value in learner.items()},
            "search.repeats": config.search.repeats,
            "seed": config.seed,
        }
