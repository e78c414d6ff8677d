from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from pipeline.baselines import BY_LABELS, Baseline
from pipeline.core import NO_SIZES, OPEN_SIZES, PAPER, SYMBOLS, Mode, Setting, Sizes
from pipeline.data import Facts
from pipeline.learners import Cost, Workload
from pipeline.study._config import FILE_KEYS, Assumption, Profiling, StudyConfig
from pipeline.study._objective import Objective
from pipeline.study._selection import select
from pipeline.study._space import Space
from pipeline.tasks import BumpsTask, bump_ladder
from pipeline.theory import Constraint
from pipeline.trial import Measure, Phase, TrialResult, TrialSpec, on_seeds

DEFAULT_TRIALS = 20

_VALIDATION_ROWS = 20_000  # of a synthetic task
_USUAL_MEMBERS = 8  # of a family, that a search trial goes through


class Limit(StrEnum):
    """The keys of `limits`, and so the reasons for which a setting is skipped."""

    seconds = "seconds"
    gigabytes = "gigabytes"


class Skip(NamedTuple):
    """Why a setting is too costly to run."""

    limit: Limit
    estimate: float
    allowed: float

    def __str__(self) -> str:
        rounded = float(f"{self.estimate:.3g}")
        return f"one fit is estimated at {rounded:,g} {self.limit}, and limits.{self.limit} is {self.allowed:,g}"


@dataclass(frozen=True)
class Study:
    """A config with nothing left open, and the facts of its task."""

    config: StudyConfig
    facts: Facts
    too_costly: dict[str, Cost] = field(default_factory=dict, repr=False, compare=False)
    """What a user's learner has estimated above the limits. The folder keeps it, so that a report runs no such code."""
    _spaces: dict[int, Space] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def sample_sizes(self) -> list[int]:
        return [int(n) for n in self.config.sizes or ()]

    def n_seeds(self, n_samples: int, phase: Phase = "refit") -> int:
        """On how many data sets a setting is trained in this phase. The search has its `repeats` instead."""
        seeds = (self.profiling.seeds if phase == "profile" else None) or self.config.seeds
        if not isinstance(seeds, int):
            seeds = dict(zip(self.sample_sizes, seeds, strict=True)).get(n_samples, 0)
        return min(seeds, self.config.rival_seeds or seeds) if phase in ("theorem", "baseline") else seeds

    @property
    def takes_worst_case(self) -> bool:
        """Whether a setting's risk is its largest over a family of posteriors."""
        return isinstance(self.config.task, BumpsTask) and not self.config.task.n_bumps

    def rival_trials(self, n_samples: int, phase: Phase, rival: Setting | Baseline) -> list[TrialSpec]:
        """On the fresh seeds. Nothing has shown which member of a family is a rival's worst, so it gets them all."""
        if isinstance(rival, Setting):
            spec = TrialSpec.of(phase, n_samples, rival)
        else:
            spec = TrialSpec.of_baseline(rival, n_samples, seed=0)
        if rival in BY_LABELS:
            largest = {symbol: axis[-1] for symbol, axis in self.space_at(n_samples).axes().items()}
            sizes = Sizes.from_symbols(largest) if rival == "holdout" else spec.sizes
            spec = replace(spec, sizes=sizes, learning_rate=self.config.learning_rate)
        members = bump_ladder(per_doubling=2) if self.takes_worst_case else [None]
        return [one for M in members for one in on_seeds(replace(spec, n_bumps=M), self.n_seeds(n_samples, phase))]

    @property
    def mode(self) -> Mode:
        return Mode(self.config.mode or Mode.use_up)

    def space_at(self, n_samples: int) -> Space:
        """The config's, in numbers. A rate that is not searched is the learner's own."""
        if n_samples not in self._spaces:
            space = self.config.space.at((self.constraint or self.config.task.constraint).prescribe(n_samples))
            rates = {name: getattr(space, name) or own for name, own in self.config.learner.rates.items()}
            self._spaces[n_samples] = space.model_copy(update=rates)
        return self._spaces[n_samples]

    def n_search_trials(self, n_samples: int) -> int:
        """A search also ends when its space is used up. The settings with open sizes come on top."""
        return min(self.config.search.trials or DEFAULT_TRIALS, self.space_at(n_samples).n_points) + len(
            self.open_candidates
        )

    @property
    def fits_per_search_trial(self) -> int:
        n_members = _USUAL_MEMBERS if self.takes_worst_case else 1
        return self.config.search.repeats * (self.config.search.folds or 1) * n_members

    @property
    def profiling(self) -> Profiling:
        return self.config.profile if isinstance(self.config.profile, Profiling) else Profiling()

    def is_profiled(self, n_samples: int) -> bool:
        """Not where no size may move, and there is no worst case to be found."""
        axes = self.space_at(n_samples).axes()
        has_range = any(values[1:] for symbol, values in axes.items() if symbol in SYMBOLS)  # texts have no sizes
        may_move = self.takes_worst_case or self.profiling.widen > 1 or has_range
        return bool(self.config.profile) and may_move

    def workload(self, n_samples: int) -> Workload:
        facts = self.facts
        held_out = facts.max_samples or _VALIDATION_ROWS, facts.n_test or 0
        return Workload(n_samples, facts.seq_len, facts.d_token, facts.n_encoders, *held_out, facts.text_length or 0)

    def cost(self, n_samples: int, sizes: Sizes) -> Cost:
        """Of one fit, with all its encoders."""
        estimate = self.config.learner.cost(self.workload(n_samples), sizes, self.mode)
        return estimate or self.too_costly.get(f"n={n_samples} {sizes}", Cost(0.0, 0.0))

    def parallel_share(self, n_samples: int, sizes: Sizes) -> float:
        return self.config.learner.parallel_share(self.workload(n_samples), sizes, self.mode)

    def likely_best(self, n_samples: int) -> Sizes:
        """For guessing at costs, and nothing else: the prescribed h within its range, and room to use it."""
        if not self.config.learner.has_sizes:
            return NO_SIZES
        axes = self.space_at(n_samples).axes()
        prescribed = (self.constraint or self.config.task.constraint).prescribe(n_samples).n_heads
        h = min(max(prescribed, axes["h"][0]), axes["h"][-1])
        I, N = (axes[symbol][(len(axes[symbol]) - 1) // 2] for symbol in ("I", "N"))
        return Sizes(*map(int, (h, I, N, axes["L_n"][-1], axes["d_ff"][-1])))

    def skip(self, n_samples: int, sizes: Sizes) -> Skip | None:
        """None if these sizes are within the limits."""
        cost = self.cost(n_samples, sizes)
        for limit in Limit:
            if (estimate := getattr(cost, limit)) > (allowed := getattr(self.config.limits, limit)):
                if self.config.learner.file:
                    self.too_costly[f"n={n_samples} {sizes}"] = cost
                return Skip(limit, estimate, allowed)
        return None

    @property
    def usual_measure(self) -> Measure:
        """The default objective. Learning curves are of this whatever the objective, so no trial depends on that."""
        return "brier" if self.facts.bayes_risk is None else "root_l2"

    @cached_property
    def objective(self) -> Objective:
        usual: Measure = "excess_risk" if self.takes_worst_case else self.usual_measure
        return Objective(*self.config.search.objective or [usual])

    @property
    def constraint(self) -> Constraint | None:
        """The (p, K) from which the theorem's setting follows; None if that setting is not run."""
        theorem = self.config.theorem
        if isinstance(theorem, Assumption):
            return Constraint(((theorem.smoothness, theorem.order),))
        return self.config.task.constraint if theorem else None

    @property
    def compared_with(self) -> Constraint | None:
        """The (p, K) for a report. A known task has one even where the theorem's setting is not run."""
        return self.constraint or (None if self.facts.bayes_risk is None else self.config.task.constraint)

    def prescribed_outside(self, n_samples: int) -> list[str]:
        """The sizes for which the theorem prescribes a value beyond the ends of the space."""
        if not (self.compared_with and self.config.learner.has_sizes):
            return []
        axes, prescribed = self.space_at(n_samples).axes(), self.compared_with.prescribe(n_samples).by_symbol()
        return [symbol for symbol, size in prescribed.items() if not axes[symbol][0] <= size <= axes[symbol][-1]]

    def prescription(self, n_samples: int) -> Sizes | None:
        return self.constraint.prescribe(n_samples) if self.constraint else None

    def theorem_setting(self, n_samples: int, winner: TrialResult | None) -> Setting | None:
        """The theorem names no learning rate and no penalty. It gets the winner's, and always the paper's variant."""
        sizes, rate = self.prescription(n_samples), winner.learning_rate if winner else self.config.learning_rate
        if (penalty := self.config.learner.rates.get("penalty")) and winner:
            penalty = winner.penalty
        return Setting(sizes, rate, PAPER if self.config.learner.has_variants else None, penalty) if sizes else None

    @property
    def searches_rates(self) -> bool:
        """Whether the winner's may be other than the learner's own, so that the theorem's setting depends on it."""
        rates = self.config.learner.rates
        return any(getattr(self.config.space, name) for name in rates) or (
            "penalty" in rates and bool(self.open_setting)
        )

    @property
    def open_setting(self) -> Setting | None:
        """What `hardmax fit` would do: the learner chooses the sizes, and has its own learning rate."""
        return Setting(OPEN_SIZES, self.config.learning_rate) if self.config.search.open_sizes else None

    @cached_property
    def open_candidates(self) -> list[Setting]:
        """That setting, and the same with lower penalties, since upper limits alone could only make a model smaller."""
        if not (usual := self.open_setting):
            return []
        return [usual, *(usual._replace(penalty=penalty) for penalty in self.config.learner.open_penalties)]

    def final_trial(self, best: Setting) -> TrialSpec | None:
        """The fit that is handed over: the best setting at the largest n, on all rows but the test rows."""
        n_rows = self.facts.n_outside_test
        return TrialSpec.of("final", n_rows, best, seed=0) if self.config.final_fit and n_rows else None

    def size_of(self, trial: TrialSpec | TrialResult) -> int:
        """The sample size under which a trial is listed. The final fit goes with the largest."""
        return self.sample_sizes[-1] if trial.phase == "final" else trial.n_samples

    @property
    def starts_warm(self) -> bool:
        return self.config.search.warm_start and self.config.search.sampler not in ("random", "grid")

    def starts(self, n_samples: int, smaller_winner: TrialResult | None) -> list[Setting]:
        """What a search tries first: the next smaller size's winner, and the theorem's setting within the space."""
        handed_on = smaller_winner.setting if smaller_winner and not smaller_winner.open_sizes else None
        settings = [handed_on, self.theorem_setting(n_samples, None)]
        return [self.space_at(n_samples).nearest(setting) for setting in settings if setting and self.starts_warm]

    def searched(self, results: Iterable[TrialResult], n_samples: int) -> list[TrialResult]:
        """The search trials that count: those in the present space, less any skip that the present limits allow."""
        at_size = (result for result in results if result.phase == "search" and result.n_samples == n_samples)
        within = (result for result in at_size if self.is_candidate(result.setting, n_samples))
        return [result for result in within if not result.is_skipped or self.skip(n_samples, result.sizes)]

    def is_candidate(self, setting: Setting, n_samples: int) -> bool:
        return setting in self.open_candidates if setting.sizes == OPEN_SIZES else setting in self.space_at(n_samples)

    def winner(self, results: Iterable[TrialResult], n_samples: int) -> TrialResult | None:
        return self.best_of(self.searched(results, n_samples))

    def best_of(self, searched: Iterable[TrialResult]) -> TrialResult | None:
        """The winner among these search trials of one sample size."""
        complete = [result for result in searched if result.status == "complete"]
        return select(complete, self.objective, bool(self.config.search.folds)) if complete else None

    def identity(self) -> dict[str, Any]:
        """What decides a trial's result. Trials that differ in any of this must not be pooled.

        Rates are not here, as each trial's key has them. Checksums stand for the files.
        """
        config = self.config
        of_reading = {"label", "header", "encoding", "separator", "decimal"}
        task = config.task.model_dump(mode="json", exclude={*FILE_KEYS, *of_reading})
        learner = config.learner.model_dump(mode="json", exclude={"path", *config.learner.rates})
        return {
            **{f"task.{key}": value for key, value in task.items()},
            "task.label": self.facts.names.get("label"),
            "data_checksum": self.facts.fingerprint,
            **{f"learner.{key}": value for key, value in learner.items()},
            "mode": config.mode,
            "search.folds": config.search.folds,
            "search.validation_rows": config.search.validation_rows,
            "search.repeats": config.search.repeats,
            "seed": config.seed,
        }
