"""The search over model structures, an iterated local search.

A local search adds, exchanges and drops terms until the score stops falling. A perturbation then changes the best model
more widely, and another local search starts from there.
"""

import math
import random
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice

from scipy.special import logit

from pipeline.learners._grow._budget import SizeBudget
from pipeline.learners._grow._candidates import Site
from pipeline.learners._grow._fit import Fit
from pipeline.learners._grow._perturbations import perturbations, pursued
from pipeline.learners._grow._proposals import Proposals
from pipeline.learners._grow._quadratic import Quadratic
from pipeline.learners._grow._ranking import RankedCandidates
from pipeline.learners._grow._sample import Sample
from pipeline.splines import Composition, tidied, with_link_as_stage

STEPS = 4  # of Levenberg-Marquardt after a move
_LONG_STEPS = 8  # after a perturbation, and at the end
_LEAST_NET_GAIN = 1.0  # of a move, in noise variances
_PROGRESS = 1 / 60  # the share of the penalty by which a round must also lower the score, to count as progress
_PATIENCE = 2  # rounds without progress that end a local search; the last of them searches more widely
_LAST_PATIENCE = 3
_EXCHANGES = 2  # tried in a round

_MOST_PERTURBATIONS = 6
_MOST_PERTURBATION_WORK = 100  # perturbations times parameters
_SHORT = 80.0  # the penalty of a model that needs no shortening
_SUMMARY_SHARE = 0.4  # of what the best fit explains
_THINNING = 8  # a sample of this many batches or more is first searched on that fraction of them

_SHORTLISTS = 2  # they are random, so one with nothing usable does not end the filling
_EXCHANGE_ROUNDS = 6
_EXACT_FIT = 1e-10


class StructureSearch:
    """Searches for the terms and stages that fit a sample best within a size budget. New hinges have these `powers`."""

    def __init__(self, sample: Sample, budget: SizeBudget, rng: random.Random, powers: Sequence[int] = (1,)) -> None:
        self.sample, self.budget, self.rng, self.powers = sample, budget, rng, powers
        self.local_optima: list[Fit] = []  # the result of each local search

    def best_penalized_fit(self) -> Fit:
        """The fit with the lowest score found, that is deviance plus complexity penalty."""
        if fewer := len(self.sample.batches) // _THINNING:
            sketch = type(self)(self.sample.head(fewer), self.budget, self.rng, self.powers).best_penalized_fit()
            best = self._local_search(self._refined(sketch.model), _PATIENCE)
        else:
            best = self._from_scratch()
        return self._finished(self._after_perturbations(best))

    def filled(self, fit: Fit) -> Fit:
        """The fit with terms added until the budget allows no more, whatever their penalty."""
        # The link counts as a stage, so it may take terms. They also reach the rows at which it is saturated.
        fit = self._forward_selection(Fit(with_link_as_stage(fit.model), self.sample))
        for _ in range(_EXCHANGE_ROUNDS):
            ranked = self._ranked(Quadratic(fit), list(fit.model.stages), thorough=False)
            exchanges = self._exchanges(ranked, _LEAST_NET_GAIN, budget_is_full=True) if ranked else ()
            if not (exchanged := next((other for other in exchanges if other.loss < fit.loss), None)):
                break
            fit = exchanged
        return self._forward_selection(fit).refined(_LONG_STEPS)

    def logistic_local_search(self) -> Fit | None:
        """A local search from the constant under a logistic link, or None if the budget allows no logistic."""
        sample = self.sample
        start = Composition.constant(sample.seq_len, sample.d_token, float(logit(sample.mean)), logistic=True)
        if not (0 < sample.mean < 1 and self.budget.allows(start)):
            return None
        return self._local_search(Fit(start, sample), _PATIENCE)

    def _finished(self, fit: Fit) -> Fit:
        return self._local_search(fit, _LAST_PATIENCE).refined(_LONG_STEPS)

    def _from_scratch(self) -> Fit:
        constant = Fit(Composition.constant(self.sample.seq_len, self.sample.d_token, self.sample.mean), self.sample)
        best = (linked := self.logistic_local_search()) or self._local_search(constant, _PATIENCE)
        if self.budget.allows_stage(constant.model):
            # A long model may be patching together what is a function of one summary, or of a few.
            needed = (constant.loss - best.loss) / constant.noise * (0.8 if best.penalty < _SHORT else _SUMMARY_SHARE)
            best = self._restart(best, pursued(constant, best, self.rng, needed), math.inf)
        return _better(best, self._local_search(constant, _PATIENCE)) if best is linked else best

    def _after_perturbations(self, best: Fit) -> Fit:
        tried: set[Hashable] = set()
        for _ in range(min(_MOST_PERTURBATIONS, _MOST_PERTURBATION_WORK // len(best.parameters))):
            untried = (x for x in perturbations(best) if x.name not in tried and self.budget.allows(x.model))
            if not (perturbation := next(untried, None)):
                break
            tried.add(perturbation.name)
            best = self._restart(best, perturbation.model, perturbation.slack)
        return self._restart(best, pursued(best, best, self.rng), 0.0) if self.budget.allows_stage(best.model) else best

    def _restart(self, best: Fit, model: Composition | None, slack: float) -> Fit:
        """The better of `best` and a local search from `model`, which is skipped if it starts over `slack` behind."""
        if not model or not self.budget.allows(model := tidied(model)):
            return best
        start = self._pruned(Quadratic(self._refined(model, _LONG_STEPS)), -math.inf)
        return _better(best, self._local_search(start, _PATIENCE)) if start.score < best.score + slack else best

    def _forward_selection(self, fit: Fit) -> Fit:
        """Adds terms for as long as the budget allows one that lowers the loss."""
        failures = 0
        while fit.loss > _EXACT_FIT and failures < _SHORTLISTS:
            stages = [name for name in fit.model.stages if self.budget.allows_term(fit.model, name)]
            ranked = self._ranked(Quadratic(fit), stages, thorough=False)
            move = ranked and ranked.additions(most=2 + fit.model.n_terms // 5, least=0)
            if move and (larger := self._enlarged(move.model)).loss < fit.loss:
                fit, failures = larger, 0
            else:
                failures += 1
        return fit

    def _enlarged(self, model: Composition) -> Fit:
        """The fit of a model to which forward selection has just added terms."""
        return self._refined(model, STEPS // 2)

    def _local_search(self, fit: Fit, patience: int) -> Fit:
        """Moves round by round until `patience` rounds in a row bring no progress, and returns the best fit met.

        A round moves even if that raises the score, since a term may be useful only once another has followed it.
        """
        best, quadratic, stale = fit, Quadratic(fit), 0
        while stale < patience:
            stale += 1
            if not (moved := self._advance(quadratic, thorough=stale == _PATIENCE)):
                continue
            quadratic = Quadratic(moved)
            lean = self._pruned(quadratic, _LEAST_NET_GAIN + moved.score - best.score)
            if lean.score < best.score - _LEAST_NET_GAIN - _PROGRESS * best.penalty:
                stale = 0
                if lean is not moved:
                    quadratic = Quadratic(lean)
            best = _better(best, lean)
        self.local_optima.append(best)
        return best

    def _advance(self, quadratic: Quadratic, thorough: bool) -> Fit | None:
        """The fit after one move: an exchange that lowers the score, or else the best addition."""
        model = quadratic.fit.model
        if not (ranked := self._ranked(quadratic, list(model.stages), thorough)):
            return None
        addition = ranked.additions(most=4 + model.n_terms // 8, least=1)
        needed = max(addition.net_gain if addition else 0, _LEAST_NET_GAIN)
        for exchanged in self._exchanges(ranked, needed, budget_is_full=not addition):
            if exchanged.score < ranked.fit.score:
                return exchanged
        return self._refined(addition.model) if addition else None

    def _ranked(self, quadratic: Quadratic, stages: list[int], thorough: bool) -> RankedCandidates | None:
        proposals = Proposals(quadratic.fit, self.budget, self.rng, self.powers)
        candidates = proposals.shortlist([Site(name) for name in stages], thorough)
        return RankedCandidates(quadratic, candidates, proposals.forms, self.budget) if candidates else None

    def _exchanges(self, ranked: RankedCandidates, needed: float, budget_is_full: bool) -> Iterator[Fit]:
        return (self._refined(move.model) for move in islice(ranked.exchanges(needed, budget_is_full), _EXCHANGES))

    def _pruned(self, quadratic: Quadratic, needed: float) -> Fit:
        """The fit without the terms that gain less than their penalty, if that is predicted to gain `needed`.

        Where dropping all at once does not lower the score, they are dropped one by one.
        """
        fit, move = quadratic.fit, quadratic.pruned()
        if not move or move.net_gain < needed:
            return fit
        if self.budget.allows(move.model) and (lean := self._refined(move.model)).score < fit.score:
            return lean
        several = move.model.n_terms < fit.model.n_terms - 1
        if several and (move := quadratic.pruned(most=1)) and self.budget.allows(move.model):
            lean = self._refined(move.model)
            return self._pruned(Quadratic(lean), -math.inf) if lean.score < fit.score else fit
        return fit

    def _refined(self, model: Composition, steps: int = STEPS) -> Fit:
        return Fit(model, self.sample).refined(steps)


def _better(first: Fit, second: Fit) -> Fit:
    return second if second.score < first.score else first
