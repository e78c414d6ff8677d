"""The searched settings of each sample size, best first. All scores here are on validation data."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple, get_args

from pipeline.core import CHOICES
from pipeline.study import Study, is_as_good, size_order
from pipeline.trial import Measure, TrialResult

_DIGITS = 7  # one model under two sets of caps may differ in later ones, by rounding


class Ranked(NamedTuple):
    trial: TrialResult
    rank: int | None = None
    """Ties share the first of their places, as in 1, 1, 3. A trial that is not complete has none."""
    n_tied: int = 0
    """The settings of this rank, itself included."""
    is_as_good: bool = False
    """As the first, by the rule that chooses winners."""
    is_winner: bool = False
    is_on_front: bool = False

    def record(self, study: Study) -> dict[str, Any]:
        """A row of ranking.csv."""
        trial, learner = self.trial, study.config.learner
        rates = [*learner.rates, *["penalty"] * bool(study.open_candidates[1:])]
        record: dict[str, Any] = {"n_samples": trial.n_samples, "rank": self.rank, "tied": self.n_tied > 1}
        record |= trial.recorded_sizes.by_symbol() | {"h_used": trial.h_used} if learner.has_sizes else {}
        record |= {"open_sizes": trial.open_sizes} if study.open_setting else {}
        record |= {name: getattr(trial, name) for name in rates}
        record |= {"variant": trial.variant} if CHOICES.keys() & study.config.space.dimensions() else {}
        record |= {"nnz": trial.nnz} | ({"nnz_total": trial.nnz_total} if study.facts.n_encoders > 1 else {})
        unknown = ("excess_risk", "root_l2") if study.facts.bayes_risk is None else ()
        record |= {name: getattr(trial, name) for name in get_args(Measure) if name not in unknown}
        record |= {"as_good_as_first": self.is_as_good, "winner": self.is_winner}
        record |= {"pareto_front": self.is_on_front} if study.objective.second else {}
        return record | {"status": trial.status, "evaluated_on": trial.evaluated_on, "key": trial.key}


def ranking(study: Study, results: Sequence[TrialResult]) -> list[Ranked]:
    return [one for n in study.sample_sizes for one in _ranked(study, study.searched(results, n))]


def _ranked(study: Study, searched: Sequence[TrialResult]) -> Iterator[Ranked]:
    objective, winner = study.objective, study.best_of(searched)

    def values(trial: TrialResult) -> list[float]:
        return [float(f"{value:.{_DIGITS}g}") for value in objective.values(trial)]

    complete = [trial for trial in searched if trial.status == "complete"]
    complete.sort(key=lambda trial: (values(trial), trial is not winner, size_order(trial)))
    front, rank = {trial.key for trial in objective.front(complete)}, 1
    for _, group in groupby(complete, key=values):
        tied = list(group)
        for trial in tied:
            as_good = is_as_good(trial, complete[0], objective.measure)
            yield Ranked(trial, rank, len(tied), as_good, trial is winner, trial.key in front)
        rank += len(tied)
    yield from (Ranked(trial) for trial in searched if trial.status != "complete")
