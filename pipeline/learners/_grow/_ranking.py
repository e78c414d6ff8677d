"""Forward selection: which candidates to add to a model, or to put in the place of one of its terms.

A candidate's gain is what it takes off the loss beyond what the present parameters can, by Gauss-Newton.
"""

from collections.abc import Iterator

import numpy as np

from pipeline.learners._grow import _penalty
from pipeline.learners._grow._backend import Block, Rows
from pipeline.learners._grow._budget import SizeBudget
from pipeline.learners._grow._candidates import Candidate, Forms, added, columns_of, opened
from pipeline.learners._grow._fit import unit
from pipeline.learners._grow._quadratic import Move, Quadratic
from pipeline.splines import Composition, tidied

_FEWEST_ROWS = 8  # a hinge that touches fewer would only memorise them
_SHARE = 0.4  # of the best candidate's ratio of gain to penalty, which others need to be added with it
_FINALISTS = 32
_MOST_BUDGET_CHECKS = 12


class RankedCandidates:
    """A shortlist with each candidate's gain and penalty, from which the best moves within the budget are made."""

    def __init__(self, quadratic: Quadratic, candidates: list[Candidate], forms: Forms, budget: SizeBudget) -> None:
        self.quadratic, self.candidates, self.forms, self.budget = quadratic, candidates, forms, budget
        fit = self.fit = quadratic.fit
        self._overlap, alignment, square, touched, weights = self._sums()
        self._usable = touched >= min(_FEWEST_ROWS, fit.sample.n_rows // 4)
        self._response = quadratic.inverse @ self._overlap  # how the parameters give way to each candidate
        self._floor = 10 * fit.ridge * square + 1e-100  # below this, what is left of a candidate is rounding error
        self._square = np.maximum(square - (self._overlap * self._response).sum(axis=0), 0) + self._floor
        self._alignment = alignment - quadratic.step @ self._overlap
        self._units = weights * [unit(product, fit.spreads) for _, product in candidates]
        self._set_penalties()

    def _sums(self) -> tuple[np.ndarray, ...]:
        """Each column's dot products with the Jacobian, the residual and itself; its nonzeros; its typical weight."""
        fit, columns = self.fit, columns_of(self.fit.plan, self.candidates, self.forms)

        def add(block: Block, overlap: Rows, alignment: Rows, square: Rows, touched: Rows, typical: Rows) -> None:
            rows, weights = block.columns(columns)
            overlap += block.dots(block.jacobian, rows)
            alignment += block.alignments(rows)
            square += block.squares(rows)
            touched += block.nonzeros(rows, _FEWEST_ROWS)
            typical += block.typical(weights) / len(fit.sample.batches)

        overlap = np.zeros((len(fit.parameters), len(self.candidates)))
        *sums, typical = fit.sums(add, overlap, *np.zeros((3, len(self.candidates))), np.zeros(len(columns.weights)))
        return *sums, typical[columns.chosen]

    def _set_penalties(self) -> None:
        """Computes what each candidate would add to the penalty.

        `_still_needed[term, candidate]` is the part of a term's saving that is lost if that candidate replaces it.
        """
        structure, model = self.fit.structure, self.fit.model
        place = {term: index for index, term in enumerate(self.quadratic.terms)}
        self._penalties = np.zeros(len(self.candidates))
        self._still_needed = np.zeros((len(place), len(self.candidates)))
        for index, (site, product) in enumerate(self.candidates):
            total = _penalty.STAGE + _penalty.TERM + _penalty.READ if site.is_new else 0.0
            if product[-1].variable in self.forms:
                total += _penalty.STAGE + 2 * (_penalty.TERM + _penalty.READ)
            for element, penalty in structure.elements(site.name(model), product).items():
                if not (users := structure.users.get(element)):
                    total += penalty
                elif len(users) == 1 and users[0] in place:
                    self._still_needed[place[users[0]], index] += penalty
            self._penalties[index] = total

    def _gains_and_penalties(
        self, which: np.ndarray, alignment: np.ndarray, square: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        coefficients = alignment / np.maximum(square, self._floor[which])
        gains = np.where(self._usable[which] & (square > 2 * self._floor[which]), coefficients * alignment, -1.0)
        penalties = self._penalties[which] + _penalty.steepness_penalty(coefficients * self._units[which])
        return gains / self.fit.noise, penalties

    def additions(self, most: int, least: float) -> Move | None:
        """The move that adds up to `most` candidates within the budget.

        The first has the best ratio of gain to penalty. The others must gain at least `least` times their penalty.
        """
        gains, penalties = self._gains_and_penalties(np.arange(len(self.candidates)), self._alignment, self._square)
        ranked = [index for index in np.argsort(-gains / penalties).tolist() if gains[index] > 0]
        # If the budget allows none of the best, it may allow one of the simplest.
        simplest = sorted(ranked[_MOST_BUDGET_CHECKS:], key=lambda index: self._penalties[index])[:_MOST_BUDGET_CHECKS]
        for first in ranked[:_MOST_BUDGET_CHECKS] + simplest:
            if model := self._with(self.fit.model, first):
                cutoff = max(least, _SHARE * gains[first] / penalties[first])
                later = ranked[ranked.index(first) + 1 :]
                others = [i for i in later if gains[i] > cutoff * penalties[i] and self._goes_with(i, first)]
                move = Move(gains[first] - penalties[first], model)
                return self._widened(move, np.array([first, *others[:_FINALISTS]]), most, cutoff) if others else move
        return None

    def _goes_with(self, index: int, first: int) -> bool:
        """Whether one move can add both candidates.

        Opening a stage changes the model under all other sites, and centres the variable of an outer one.
        """
        site, its = self.candidates[index].site, self.candidates[first].site
        return site == its and not its.is_outer if its.is_new else not site.is_new

    def _widened(self, move: Move, finalists: np.ndarray, most: int, cutoff: float) -> Move:
        """Adds more finalists to a move that has the first. Each is judged by its gain beyond those before it."""
        gram, alignment = _eliminated(self._gram(finalists), self._alignment[finalists], 0)
        untried = np.arange(len(finalists)) > 0
        for _ in range(min(most, len(finalists)) - 1):
            gains, penalties = self._gains_and_penalties(finalists, alignment, gram.diagonal())
            best = int(np.argmax(ratios := np.where(untried, gains / penalties, -1)))
            if not ratios[best] > cutoff:
                break
            untried[best] = False
            if model := self._with(move.model, finalists[best]):
                move = Move(move.net_gain + gains[best] - penalties[best], model)
                gram, alignment = _eliminated(gram, alignment, best)
        return move

    def _with(self, model: Composition, index: int) -> Composition | None:
        site, product = self.candidates[index]
        if (name := site.name(self.fit.model)) in model.stages:
            model = added(model, name, product, 0.0, self.forms)
        else:
            model = opened(model, self.candidates[index], centre=float(self.fit.first.variables.stages[-1].mean()))
        return model if self.budget.allows(model) else None

    def _gram(self, finalists: np.ndarray) -> np.ndarray:
        columns = columns_of(self.fit.plan, [self.candidates[index] for index in finalists], self.forms)

        def add(block: Block, gram: Rows) -> None:
            rows, _ = block.columns(columns)
            gram += block.dots(rows, rows)

        (gram,) = self.fit.sums(add, -self._overlap[:, finalists].T @ self._response[:, finalists])
        np.fill_diagonal(gram, self._square[finalists])
        return gram

    def exchanges(self, needed: float, budget_is_full: bool) -> Iterator[Move]:
        """Moves that put one candidate in the place of one term and gain more than `needed`, best first.

        Unless the budget is full, it leaves out those where keeping both looks better.
        """
        quadratic, fit = self.quadratic, self.fit
        if not quadratic.terms:
            return
        costs, coefficients, multipliers = self._replacements()
        savings = quadratic.savings[:, None] - self._still_needed - costs / fit.noise
        net_gains = savings + self._alignment**2 / self._square / fit.noise - self._penalties
        net_gains -= _penalty.steepness_penalty(coefficients * self._units)
        allowed = self._usable & [not site.is_new for site, _ in self.candidates] & (budget_is_full | (savings > 0))
        net_gains = np.where(allowed, net_gains, -np.inf)
        for flat in np.argsort(-net_gains, axis=None)[:_MOST_BUDGET_CHECKS].tolist():
            term, index = divmod(flat, len(self.candidates))
            if not net_gains[term, index] > needed:
                return
            (name, _), product = self.candidates[index]
            coefficient = float(coefficients[term, index])
            step = quadratic.step - self._response[:, index] * coefficient
            step += quadratic.inverse[:, quadratic.places[term]] @ multipliers[term, :, index]
            moved = fit.plan.moved(fit.parameters + step)
            product = tuple(moved.get((name, factor), factor) for factor in product)
            model = tidied(
                added(quadratic.moved(step, [quadratic.terms[term]]), name, product, coefficient, self.forms)
            )
            if self.budget.allows(model):
                yield Move(net_gains[term, index], model)

    def _replacements(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """With each candidate added, what removing each term adds to the loss.

        Let u be the response of the term's own parameters to the candidate, d the candidate's square, H those
        parameters' block of the inverse, and v how far they are from removal. That cost is v . f for the Lagrange
        multipliers f = (H + u u' / d)^-1 v, found by Sherman-Morrison. Returns the cost and the candidate's
        coefficient, both [term, candidate], and f, [term, parameter, candidate].
        """
        quadratic, d = self.quadratic, self._square
        curvature, miss = quadratic.constraints(quadratic.places, quadratic.inverse, quadratic.step)
        u, coefficient_alone = self._response[quadratic.places], self._alignment / d
        v = miss[:, :, None] + u * coefficient_alone
        curved_v, curved_u = curvature @ v, curvature @ u
        f = curved_v - curved_u * ((curved_v * u).sum(axis=1) / (d + (curved_u * u).sum(axis=1)))[:, None]
        return (f * v).sum(axis=1), coefficient_alone - (u * f).sum(axis=1) / d, f


def _eliminated(gram: np.ndarray, alignment: np.ndarray, taken: int) -> tuple[np.ndarray, np.ndarray]:
    """The Gram matrix and the alignments with one column projected out of all."""
    share = gram[taken] / gram[taken, taken]
    return gram - np.outer(share, gram[taken]), alignment - share * alignment[taken]
