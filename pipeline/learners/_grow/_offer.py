"""Adding a candidate, or putting it in a term's place, judged by Gauss-Newton.

A candidate's gain is what it takes off the loss beyond what the present parameters can.
"""

from collections.abc import Iterator

import numpy as np

from pipeline.learners._grow import _prices
from pipeline.learners._grow._candidates import Candidate, Forms, added, columns, opened
from pipeline.learners._grow._fit import unit
from pipeline.learners._grow._least_squares import RIDGE
from pipeline.learners._grow._quadratic import Move, Quadratic
from pipeline.learners._grow._room import Room
from pipeline.splines import Composition, tidied

_FEWEST_ROWS = 8  # a hinge that touches fewer would only memorise them
_SHARE = 0.4  # of the best candidate's gain for its price, that others need to be added with it
_FINALISTS = 32
_TRIED_FOR_ROOM = 12


class Offer:
    def __init__(self, quadratic: Quadratic, candidates: list[Candidate], forms: Forms, room: Room) -> None:
        self.quadratic, self.candidates, self.forms, self.room = quadratic, candidates, forms, room
        fit = self.fit = quadratic.fit
        self._overlap = np.zeros((len(fit.parameters), len(candidates)))
        alignment, square, touched, weights = np.zeros((4, len(candidates)))
        for at, residual in fit.parts():
            rows, weight = columns(at, candidates, forms)
            self._overlap += fit.sample.dots(at.jacobian, rows)
            alignment += rows @ residual
            square += np.einsum("ij,ij->i", rows, rows)
            weights += weight / len(fit.sample.parts)
            if touched.min() < _FEWEST_ROWS:
                touched += [np.count_nonzero(row) for row in rows != 0]
        self._usable = touched >= min(_FEWEST_ROWS, fit.sample.n_rows // 4)
        self._response = quadratic.inverse @ self._overlap  # how the parameters give way to each candidate
        self._floor = 10 * RIDGE * square + 1e-100  # below this, what is left of a candidate is rounding error
        self._square = np.maximum(square - (self._overlap * self._response).sum(axis=0), 0) + self._floor
        self._alignment = alignment - quadratic.step @ self._overlap
        self._units = weights * [unit(product, fit.spreads) for _, product in candidates]
        self._set_prices()

    def _set_prices(self) -> None:
        """`_kept[term, candidate]` is the part of the term's refund that the candidate would still need."""
        ledger, model = self.fit.ledger, self.fit.model
        place = {term: index for index, term in enumerate(self.quadratic.terms)}
        self._prices, self._kept = np.zeros(len(self.candidates)), np.zeros((len(place), len(self.candidates)))
        for index, (site, product) in enumerate(self.candidates):
            total = _prices.STAGE + _prices.TERM + _prices.READ if site.is_new else 0.0
            if product[-1].variable in self.forms:
                total += _prices.STAGE + 2 * (_prices.TERM + _prices.READ)
            for item, price in ledger.items(site.name(model), product).items():
                if not (owners := ledger.owners.get(item)):
                    total += price
                elif len(owners) == 1 and owners[0] in place:
                    self._kept[place[owners[0]], index] += price
            self._prices[index] = total

    def _merits(self, which: np.ndarray, alignment: np.ndarray, square: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Gains and prices."""
        coefficients = alignment / np.maximum(square, self._floor[which])
        gains = np.where(self._usable[which] & (square > 2 * self._floor[which]), coefficients * alignment, -1.0)
        return gains / self.fit.noise, self._prices[which] + _prices.steepness_price(coefficients * self._units[which])

    def additions(self, most: int, least: float) -> Move | None:
        """The candidate with room that gains most for its price, and others that gain `least` times theirs."""
        gains, prices = self._merits(np.arange(len(self.candidates)), self._alignment, self._square)
        ranked = [index for index in np.argsort(-gains / prices).tolist() if gains[index] > 0]
        # If there is no room for the best, there may be some for the cheapest.
        cheapest = sorted(ranked[_TRIED_FOR_ROOM:], key=lambda index: self._prices[index])[:_TRIED_FOR_ROOM]
        for first in ranked[:_TRIED_FOR_ROOM] + cheapest:
            if model := self._with(self.fit.model, first):
                bar = max(least, _SHARE * gains[first] / prices[first])
                later = ranked[ranked.index(first) + 1 :]
                others = [i for i in later if gains[i] > bar * prices[i] and self._goes_with(i, first)]
                move = Move(gains[first] - prices[first], model)
                return self._widened(move, np.array([first, *others[:_FINALISTS]]), most, bar) if others else move
        return None

    def _goes_with(self, index: int, first: int) -> bool:
        """Opening a stage changes the model under all other sites, and centres the variable of an outer one."""
        site, its = self.candidates[index].site, self.candidates[first].site
        return site == its and not its.is_outer if its.is_new else not site.is_new

    def _widened(self, move: Move, finalists: np.ndarray, most: int, bar: float) -> Move:
        """The move has the first finalist. Each next is judged by what it gains beyond those before it."""
        gram, alignment = _eliminated(self._gram(finalists), self._alignment[finalists], 0)
        untried = np.arange(len(finalists)) > 0
        for _ in range(min(most, len(finalists)) - 1):
            gains, prices = self._merits(finalists, alignment, gram.diagonal())
            best = int(np.argmax(ratios := np.where(untried, gains / prices, -1)))
            if not ratios[best] > bar:
                break
            untried[best] = False
            if model := self._with(move.model, finalists[best]):
                move = Move(move.worth + gains[best] - prices[best], model)
                gram, alignment = _eliminated(gram, alignment, best)
        return move

    def _with(self, model: Composition, index: int) -> Composition | None:
        site, product = self.candidates[index]
        if (name := site.name(self.fit.model)) in model.stages:
            model = added(model, name, product, 0.0, self.forms)
        else:
            model = opened(model, self.candidates[index], centre=float(self.fit.first.variables.stages[-1].mean()))
        return model if self.room.holds(model) else None

    def _gram(self, finalists: np.ndarray) -> np.ndarray:
        gram = -self._overlap[:, finalists].T @ self._response[:, finalists]
        for at, _ in self.fit.parts():
            rows, _ = columns(at, [self.candidates[index] for index in finalists], self.forms)
            gram += self.fit.sample.dots(rows, rows)
        np.fill_diagonal(gram, self._square[finalists])
        return gram

    def exchanges(self, needed: float, cramped: bool) -> Iterator[Move]:
        """One candidate in place of one term, best first. Unless `cramped`, only where to keep both looks worse."""
        quadratic, fit = self.quadratic, self.fit
        if not quadratic.terms:
            return
        costs, coefficients, forces = self._replacements()
        refunds = quadratic.refunds[:, None] - self._kept - costs / fit.noise
        worths = refunds + self._alignment**2 / self._square / fit.noise - self._prices
        worths -= _prices.steepness_price(coefficients * self._units)
        allowed = self._usable & [not site.is_new for site, _ in self.candidates] & (cramped | (refunds > 0))
        worths = np.where(allowed, worths, -np.inf)
        for flat in np.argsort(-worths, axis=None)[:_TRIED_FOR_ROOM].tolist():
            term, index = divmod(flat, len(self.candidates))
            if not worths[term, index] > needed:
                return
            (name, _), product = self.candidates[index]
            coefficient = float(coefficients[term, index])
            step = quadratic.step - self._response[:, index] * coefficient
            step += quadratic.inverse[:, quadratic.places[term]] @ forces[term, :, index]
            moved = fit.plan.moved(fit.parameters + step)
            product = tuple(moved.get((name, factor), factor) for factor in product)
            model = tidied(
                added(quadratic.moved(step, [quadratic.terms[term]]), name, product, coefficient, self.forms)
            )
            if self.room.holds(model):
                yield Move(worths[term, index], model)

    def _replacements(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """With each candidate added, what it costs to remove each term.

        Let u be the response of the term's own parameters to the candidate, d the candidate's square, H those
        parameters' block of the inverse, and v how far they are from removal. The cost is v . f for the forces
        f = (H + u u' / d)^-1 v, found by Sherman-Morrison. Returns the cost and the candidate's coefficient,
        both [term, candidate], and f, [term, parameter, candidate].
        """
        quadratic, d = self.quadratic, self._square
        curvature, miss = quadratic.constraints(quadratic.places, quadratic.inverse, quadratic.step)
        u, coefficient_alone = self._response[quadratic.places], self._alignment / d
        v = miss[:, :, None] + u * coefficient_alone
        curved_v, curved_u = curvature @ v, curvature @ u
        f = curved_v - curved_u * ((curved_v * u).sum(axis=1) / (d + (curved_u * u).sum(axis=1)))[:, None]
        return (f * v).sum(axis=1), coefficient_alone - (u * f).sum(axis=1) / d, f


def _eliminated(gram: np.ndarray, alignment: np.ndarray, taken: int) -> tuple[np.ndarray, np.ndarray]:
    """With one column projected out of all."""
    share = gram[taken] / gram[taken, taken]
    return gram - np.outer(share, gram[taken]), alignment - share * alignment[taken]
