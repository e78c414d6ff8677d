"""The search over structures: walks of one move at a time, with leaps between them."""

import math
import random
from collections.abc import Hashable, Iterator
from itertools import islice

from scipy.special import logit

from pipeline.learners._grow._candidates import Site
from pipeline.learners._grow._fit import Fit
from pipeline.learners._grow._leaps import leaps, pursued
from pipeline.learners._grow._offer import Offer
from pipeline.learners._grow._proposals import Proposals
from pipeline.learners._grow._quadratic import Quadratic
from pipeline.learners._grow._room import Room
from pipeline.learners._grow._sample import Sample
from pipeline.splines import Composition, tidied, with_link_as_stage

_STEPS = 4  # of Levenberg-Marquardt after a move
_LONG_STEPS = 8  # after a leap, and at the end
_LEAST_WORTH = 1.0  # of a move, in noise variances
_PROGRESS = 1 / 60  # the share of the price by which a round must also lower the score, to count as progress
_PATIENCE = 2  # rounds without progress that end a walk; the last of them searches more widely
_LAST_PATIENCE = 3
_EXCHANGES = 2  # tried in a round

_LEAPS = 6
_LEAP_BUDGET = 100  # leaps times parameters
_SHORT = 80.0  # the price of a model that needs no shortening
_SUMMARY_SHARE = 0.4  # of what the best fit explains
_THINNING = 8  # a sample of this many parts or more is first searched on that fraction of them

_SHORTLISTS = 2  # they are random, so one with nothing usable does not end the filling
_EXCHANGE_ROUNDS = 6
_EXACT_FIT = 1e-10


class Search:
    def __init__(self, sample: Sample, room: Room, rng: random.Random) -> None:
        self.sample, self.room, self.rng = sample, room, rng
        self.ends: list[Fit] = []  # of each walk

    def worthwhile(self) -> Fit:
        """The best fit found in which every term earns its price."""
        if fewer := len(self.sample.parts) // _THINNING:
            sketch = Search(self.sample.head(fewer), self.room, self.rng).worthwhile()
            best = self._walk(self._refined(sketch.model), _PATIENCE)
        else:
            best = self._from_scratch()
        return self._walk(self._after_leaps(best), _LAST_PATIENCE).refined(_LONG_STEPS)

    def filled(self, fit: Fit) -> Fit:
        """With terms added until the sizes admit no more, worth their price or not."""
        # The link counts as a stage, so it may take terms. They also reach the rows at which it is saturated.
        fit = self._topped_up(Fit(with_link_as_stage(fit.model), self.sample))
        for _ in range(_EXCHANGE_ROUNDS):
            offer = self._offer(Quadratic(fit), list(fit.model.stages), thorough=False)
            exchanges = self._exchanges(offer, _LEAST_WORTH, cramped=True) if offer else ()
            if not (exchanged := next((other for other in exchanges if other.loss < fit.loss), None)):
                break
            fit = exchanged
        return self._topped_up(fit).refined(_LONG_STEPS)

    def logistic_walk(self) -> Fit | None:
        """From the constant under a logistic, if there is room for one."""
        sample = self.sample
        start = Composition.constant(sample.seq_len, sample.d_token, float(logit(sample.mean)), logistic=True)
        return self._walk(Fit(start, sample), _PATIENCE) if 0 < sample.mean < 1 and self.room.holds(start) else None

    def _from_scratch(self) -> Fit:
        constant = Fit(Composition.constant(self.sample.seq_len, self.sample.d_token, self.sample.mean), self.sample)
        best = (linked := self.logistic_walk()) or self._walk(constant, _PATIENCE)
        if self.room.takes_stage(constant.model):
            # A long model may be patching together what is a function of one summary, or of a few.
            needed = (constant.loss - best.loss) / constant.noise * (0.8 if best.price < _SHORT else _SUMMARY_SHARE)
            best = self._leap(best, pursued(constant, best, self.rng, needed), math.inf)
        return _better(best, self._walk(constant, _PATIENCE)) if best is linked else best

    def _after_leaps(self, best: Fit) -> Fit:
        tried: set[Hashable] = set()
        for _ in range(min(_LEAPS, _LEAP_BUDGET // len(best.parameters))):
            if not (leap := next((x for x in leaps(best) if x.name not in tried and self.room.holds(x.model)), None)):
                break
            tried.add(leap.name)
            best = self._leap(best, leap.model, leap.slack)
        return self._leap(best, pursued(best, best, self.rng), 0.0) if self.room.takes_stage(best.model) else best

    def _leap(self, best: Fit, model: Composition | None, slack: float) -> Fit:
        if not model or not self.room.holds(model := tidied(model)):
            return best
        landed = self._pruned(Quadratic(self._refined(model, _LONG_STEPS)), -math.inf)
        return _better(best, self._walk(landed, _PATIENCE)) if landed.score < best.score + slack else best

    def _topped_up(self, fit: Fit) -> Fit:
        in_vain = 0
        while fit.loss > _EXACT_FIT and in_vain < _SHORTLISTS:
            stages = [name for name in fit.model.stages if self.room.takes_term(fit.model, name)]
            offer = self._offer(Quadratic(fit), stages, thorough=False)
            move = offer and offer.additions(most=2 + fit.model.n_terms // 5, least=0)
            if move and (larger := self._refined(move.model, _STEPS // 2)).loss < fit.loss:
                fit, in_vain = larger, 0
            else:
                in_vain += 1
        return fit

    def _walk(self, fit: Fit, patience: int) -> Fit:
        """The best fit met. A round always moves, for a term may pay only once another has followed it."""
        best, quadratic, stale = fit, Quadratic(fit), 0
        while stale < patience:
            stale += 1
            if not (moved := self._advance(quadratic, thorough=stale == _PATIENCE)):
                continue
            quadratic = Quadratic(moved)
            lean = self._pruned(quadratic, _LEAST_WORTH + moved.score - best.score)
            if lean.score < best.score - _LEAST_WORTH - _PROGRESS * best.price:
                stale = 0
                if lean is not moved:
                    quadratic = Quadratic(lean)
            best = _better(best, lean)
        self.ends.append(best)
        return best

    def _advance(self, quadratic: Quadratic, thorough: bool) -> Fit | None:
        model = quadratic.fit.model
        if not (offer := self._offer(quadratic, list(model.stages), thorough)):
            return None
        addition = offer.additions(most=4 + model.n_terms // 8, least=1)
        for exchanged in self._exchanges(offer, max(addition.worth if addition else 0, _LEAST_WORTH), not addition):
            if exchanged.score < offer.fit.score:
                return exchanged
        return self._refined(addition.model) if addition else None

    def _offer(self, quadratic: Quadratic, stages: list[int], thorough: bool) -> Offer | None:
        proposals = Proposals(quadratic.fit, self.room, self.rng)
        candidates = proposals.shortlist([Site(name) for name in stages], thorough)
        return Offer(quadratic, candidates, proposals.forms, self.room) if candidates else None

    def _exchanges(self, offer: Offer, needed: float, cramped: bool) -> Iterator[Fit]:
        return (self._refined(move.model) for move in islice(offer.exchanges(needed, cramped), _EXCHANGES))

    def _pruned(self, quadratic: Quadratic, needed: float) -> Fit:
        """Without its idle terms, if that looks worth `needed`. Where dropping all at once fails, one by one."""
        fit, move = quadratic.fit, quadratic.pruned()
        if not move or move.worth < needed:
            return fit
        if self.room.holds(move.model) and (lean := self._refined(move.model)).score < fit.score:
            return lean
        several = move.model.n_terms < fit.model.n_terms - 1
        if several and (move := quadratic.pruned(most=1)) and self.room.holds(move.model):
            lean = self._refined(move.model)
            return self._pruned(Quadratic(lean), -math.inf) if lean.score < fit.score else fit
        return fit

    def _refined(self, model: Composition, steps: int = _STEPS) -> Fit:
        return Fit(model, self.sample).refined(steps)


def _better(first: Fit, second: Fit) -> Fit:
    return second if second.score < first.score else first
