"""Adding a candidate, or putting it in a term's place, judged by Gauss-Newton.

A candidate's gain is what it takes off the loss beyond what the present parameters can.
"""

from collections.abc import Iterator

import numpy as np

from pipeline.fit._grow import _prices
from pipeline.fit._grow._candidates import Candidate, Forms, added, columns, opened
from pipeline.fit._grow._fit import unit
from pipeline.fit._grow._least_squares import RIDGE
from pipeline.fit._grow._quadratic import Move, Quadratic
from pipeline.fit._grow._room import Room
from pipeline.splines import Composition, tidied

_FEWEST_ROWS = 8  # a term that touches fewer would only memorise them
_SHARE = 0.4  # of the best candidate's gain for its price, that others need to be added with it
_FINALISTS = 32
_EXCHANGES = 12  # tried for room


class Offer:
    def __init__(self, quadratic: Quadratic, candidates: list[Candidate], forms: Forms, room: Room) -> None:
        self.quadratic, self.candidates, self.forms, self.room = quadratic, candidates, forms, room
        fit = self.fit = quadratic.fit
        self._overlap = np.zeros((len(fit.parameters), len(candidates)))
        alignment, square, touched = np.zeros((3, len(candidates)))
        for at, residual in fit.parts():
            self._rows, weights = columns(at, candidates, forms)
            self._overlap += fit.sample.dots(at.jacobian, self._rows)
            alignment += self._rows @ residual
            square += np.einsum("ij,ij->i", self._rows, self._rows)
            touched += np.count_nonzero(self._rows[:, :256], axis=1)
        for index in np.flatnonzero(touched < _FEWEST_ROWS):
            touched[index] = np.count_nonzero(self._rows[index])
        self._usable = touched >= min(_FEWEST_ROWS, fit.sample.n_rows // 4)
        self._response = quadratic.inverse @ self._overlap
        self._floor = 10 * RIDGE * square + 1e-100  # below this, what is left of a candidate is rounding error
        self._square = np.maximum(square - (self._overlap * self._response).sum(axis=0), 0) + self._floor
        self._alignment = alignment - quadratic.step @ self._overlap
        self._units = np.sqrt(weights) * [unit(product, fit.spreads) for _, product in candidates]
        self._set_prices()

    def _set_prices(self) -> None:
        """`_kept[term, candidate]` is the part of the term's refund that the candidate would still need."""
        ledger, model = self.fit.ledger, self.fit.model
        place = {term: index for index, term in enumerate(self.quadratic.terms)}
        self._prices, self._kept = np.zeros(len(self.candidates)), np.zeros((len(place), len(self.candidates)))
        for index, (site, product) in enumerate(self.candidates):
            total = 0.0 if site.opens is None else _prices.STAGE + _prices.TERM + _prices.READ
            if product[-1].variable in self.forms:
                total += _prices.STAGE + 2 * (_prices.TERM + _prices.READ)
            for item, price in ledger.items(site.name(model), product).items():
                if not (owners := ledger.owners.get(item)):
                    total += price
                elif len(owners) == 1 and owners[0] in place:
                    self._kept[place[owners[0]], index] += price
            self._prices[index] = total

    def _merits(
        self, which: np.ndarray | slice, alignment: np.ndarray, square: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Gains and prices."""
        coefficients = alignment / np.maximum(square, self._floor[which])
        gains = np.where(self._usable[which] & (square > 2 * self._floor[which]), coefficients * alignment, -1.0)
        return gains / self.fit.noise, self._prices[which] + _prices.steepness_price(coefficients * self._units[which])

    def additions(self, most: int, least: float) -> Move | None:
        """The candidate with room that gains most for its price, and others that gain `least` times theirs."""
        gains, prices = self._merits(slice(None), self._alignment, self._square)
        ranked = [index for index in np.argsort(-gains / prices).tolist() if gains[index] > 0]
        for rank, first in enumerate(ranked):
            if model := self._with(self.fit.model, first):
                bar = max(least, _SHARE * gains[first] / prices[first])
                others = [i for i in ranked[rank + 1 :] if gains[i] > bar * prices[i] and self._goes_with(i, first)]
                move = Move(gains[first] - prices[first], model)
                return self._widened(move, np.array([first, *others[:_FINALISTS]]), most, bar) if others else move
        return None

    def _goes_with(self, index: int, first: int) -> bool:
        """Opening a stage changes the model under all candidates but those for that stage."""
        site, its = self.candidates[index].site, self.candidates[first].site
        return site.opens is None if its.opens is None else site == its and its.opens != ()

    def _widened(self, move: Move, finalists: np.ndarray, most: int, bar: float) -> Move:
        """The move has the first finalist. Each next is judged by what it gains beyond those before it."""
        gram, alignment, best = self._gram(finalists), self._alignment[finalists], 0
        for _ in range(min(most, len(finalists)) - 1):
            share = gram[best] / gram[best, best]
            gram, alignment = gram - np.outer(share, gram[best]), alignment - share * alignment[best]
            gains, prices = self._merits(finalists, alignment, gram.diagonal())
            best = int(np.argmax(gains / prices))
            if not (gains[best] > bar * prices[best] and (model := self._with(move.model, finalists[best]))):
                break
            move = Move(move.worth + gains[best] - prices[best], model)
        return move

    def _with(self, model: Composition, index: int) -> Composition | None:
        site, product = candidate = self.candidates[index]
        name, centre = site.name(self.fit.model), float(self.fit.first.variables.stages[-1].mean())
        model = (
            added(model, name, product, 0.0, self.forms) if name in model.stages else opened(model, candidate, centre)
        )
        return model if self.room.holds(model) else None

    def _gram(self, finalists: np.ndarray) -> np.ndarray:
        sample, candidates = self.fit.sample, [self.candidates[index] for index in finalists]
        if len(sample.parts) == 1:
            blocks: Iterator[np.ndarray] = iter([self._rows[finalists]])
        else:
            blocks = (columns(at, candidates, self.forms)[0] for at, _ in self.fit.parts())
        gram = (
            sum(sample.dots(rows, rows) for rows in blocks)
            - self._overlap[:, finalists].T @ self._response[:, finalists]
        )
        np.fill_diagonal(gram, self._square[finalists])
        return gram

    def exchanges(self, needed: float, cramped: bool) -> Iterator[Move]:
        """One candidate in place of one term, best first. Unless `cramped`, only where to keep both looks worse."""
        quadratic, fit = self.quadratic, self.fit
        if not quadratic.terms:
            return
        curvature, miss = quadratic.constraints(quadratic.places, quadratic.inverse, quadratic.step)
        response, alone = self._response[quadratic.places], self._alignment / self._square  # [term, own, candidate]
        miss = miss[:, :, None] + response * alone
        pull, push = curvature @ miss, curvature @ response
        forces = pull - push * ((pull * response).sum(axis=1) / (self._square + (push * response).sum(axis=1)))[:, None]
        coefficients = alone - (response * forces).sum(axis=1) / self._square
        refunds = quadratic.refunds[:, None] - self._kept - (forces * miss).sum(axis=1) / fit.noise
        worths = refunds + alone * self._alignment / fit.noise - self._prices
        worths -= _prices.steepness_price(coefficients * self._units)
        allowed = self._usable & [site.opens is None for site, _ in self.candidates] & (cramped | (refunds > 0))
        worths = np.where(allowed, worths, -np.inf)
        for flat in np.argsort(-worths, axis=None)[:_EXCHANGES].tolist():
            term, index = divmod(flat, len(self.candidates))
            if not worths[term, index] > needed:
                return
            (name, _), product = self.candidates[index]
            step = quadratic.step - self._response[:, index] * coefficients[term, index]
            step += quadratic.inverse[:, quadratic.places[term]] @ forces[term, :, index]
            moved = fit.plan.moved(fit.parameters + step)
            product = tuple(moved.get((name, factor), factor) for factor in product)
            model = quadratic.moved(step, [quadratic.terms[term]])
            if self.room.holds(
                model := tidied(added(model, name, product, float(coefficients[term, index]), self.forms))
            ):
                yield Move(worths[term, index], model)
