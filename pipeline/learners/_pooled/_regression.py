"""The model in which pooled terms are sought: a logistic regression on them, on single inputs and on pairs of these."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from pipeline.learners._pooled import _edits
from pipeline.learners._pooled._series import Evaluated, Series
from pipeline.splines import Pool, Pooled, Tap

Variable = Evaluated | Tap
"""A pooled term, or the input at a fixed position, which is then the tap's offset."""

Monomial = tuple[int, ...]
"""The numbers of no, one or two variables."""

Columns = Float[Tensor, "sample column"]

INPUT = 12.0  # complexity penalties, as in `_edits`
PAIR = 14.0

_DAMPINGS = (1e-5, 1e-2, 0.3, 5.0)
_CONVERGED = 0.3  # of deviance
_BOLD_FROM = 1.3  # times the predicted gain: then a step twice as long is tried
_WIDTHS = 0.1 * 0.5 ** np.arange(7)  # of the steps in a key's weight, relative to it


class Labels(NamedTuple):
    y: Float[Tensor, " sample"]
    weights: Float[Tensor, " sample"]


class Regression:
    def __init__(
        self, series: Series, labels: Labels, variables: Sequence[Variable], coefficients: dict[Monomial, float]
    ) -> None:
        self.series, self.labels, self.variables, self.coefficients = series, labels, variables, coefficients
        self.y, self._weights = labels
        self.values = [one.values if isinstance(one, Evaluated) else series.x[one[1], :, one[0]] for one in variables]
        self._design = torch.stack([self._product(monomial) for monomial in coefficients], dim=1)
        self._log_odds = self._design @ self.y.new_tensor(list(coefficients.values()))
        self.deviance = 2 * float(binary_cross_entropy_with_logits(self._log_odds, *labels, reduction="sum"))

    @property
    def terms(self) -> dict[int, Evaluated]:
        return {place: one for place, one in enumerate(self.variables) if isinstance(one, Evaluated)}

    @property
    def has_ties(self) -> bool:
        return any(one.rounding_decides for one in self.terms.values())

    @cached_property
    def score(self) -> float:
        terms = [one.term for one in self.terms.values()]
        pairs = sum(len(monomial) == 2 for monomial in self.coefficients)
        return self.deviance + sum(map(_edits.penalty, terms)) + INPUT * (len(self.values) - len(terms)) + PAIR * pairs

    @cached_property
    def residual(self) -> Tensor:
        return self._weights * (self.y - self._log_odds.sigmoid())

    @cached_property
    def variance(self) -> Tensor:
        return self._weights * (self._log_odds.sigmoid() * (-self._log_odds).sigmoid() + 1e-6)

    def sensitivity(self, place: int) -> Float[Tensor, "sample 1"]:
        """The derivative of the log-odds by a variable."""
        total = torch.zeros_like(self.y)
        for monomial, coefficient in self.coefficients.items():
            for at in (at for at, one in enumerate(monomial) if one == place):
                total += coefficient * self._product(monomial[:at] + monomial[at + 1 :])
        return total[:, None]

    def gains(self, columns: Columns) -> tuple[np.ndarray, np.ndarray]:
        """For each further column of the Jacobian, the fall in deviance that Newton predicts, and its coefficient."""
        basis, residual = self._orthonormal
        weighted = (columns - columns.mean(dim=0)) * self.variance.sqrt().float()[:, None]
        whole = weighted.square().sum(dim=0)
        left = (whole - (basis.T @ weighted).square().sum(dim=0)).maximum(1e-3 * whole) + 1e-20
        fit = residual @ weighted
        return (fit.square() / left).numpy(force=True), (fit / left).numpy(force=True)

    def losses(self) -> dict[Monomial | tuple[int, _edits.Place], float]:
        """For each parameter, the rise in deviance that Newton predicts if it is set to 0."""
        gram, _, scales = self._normal_equations
        variances = np.linalg.inv(gram + 1e-7 * np.eye(len(gram))).diagonal() / scales**2
        return dict(zip(self._parameters, np.square(list(self._parameters.values())) / variances, strict=True))

    def refined(self, steps: int) -> "Regression":
        """By Levenberg-Marquardt, on the coefficients and all filters together."""
        fit = self
        for _ in range(steps):
            before, fit = fit.deviance, fit._stepped()
            if before - fit.deviance < _CONVERGED:
                break
        return fit

    def sharpened(self) -> "Regression":
        """With the selections' keys searched on the hard deviance. Its steps tell far more than a softmax's slope."""
        fit = self
        for place in (place for place, one in self.terms.items() if one.term.pool is Pool.select):
            term, value = fit.terms[place].term, len(list(fit.terms[place].term.filters())) - 1
            keys = [key for key in _edits.parameters(term) if key[0] != value]
            for width, key in product(_WIDTHS, keys):
                term = fit.terms[place].term
                now = _edits.parameters(term).get(key)
                nearby = [] if now is None else now + width * max(abs(now), 0.3) * np.array([-1, -0.5, 0.5, 1])
                others = (fit.with_term(place, _edits.with_values(term, {key: float(one)})) for one in nearby)
                fit = min([fit, *others], key=lambda one: one.deviance)
        return fit

    def with_term(self, place: int, term: Pooled) -> "Regression":
        variables = [*self.variables[:place], Evaluated(term, self.series), *self.variables[place + 1 :]]
        return Regression(self.series, self.labels, variables, self.coefficients)

    def with_monomial(self, *factors: Variable) -> "Regression":
        """With each factor by itself too, so that the model does not depend on where their zeros lie."""
        variables = list(dict.fromkeys([*self.variables, *factors]))
        places = tuple(sorted(map(variables.index, factors)))
        new = dict.fromkeys([*((place,) for place in places), places], 0.0)
        return Regression(self.series, self.labels, variables, self.coefficients | (new | self.coefficients))

    def without(self, monomial: Monomial) -> "Regression":
        """A single variable must be in no pair. The other coefficients have yet to make up for it."""
        kept = [place for place in range(len(self.variables)) if (place,) != monomial]
        coefficients = {tuple(map(kept.index, m)): c for m, c in self.coefficients.items() if m != monomial}
        coefficients[()] += self.coefficients[monomial] * float(self._product(monomial).mean())
        return Regression(self.series, self.labels, [self.variables[place] for place in kept], coefficients)

    def _product(self, monomial: Monomial) -> Tensor:
        product = torch.ones_like(self.y)
        for place in monomial:
            product = product * self.values[place]
        return product

    @cached_property
    def _parameters(self) -> dict:
        own = {(at, key): value for at, one in self.terms.items() for key, value in _edits.parameters(one.term).items()}
        return self.coefficients | own

    @cached_property
    def _weighted_jacobian(self) -> Columns:
        blocks = [self._design]
        for place, one in self.terms.items():
            if keys := _edits.parameters(one.term):
                columns = [one.taps.index(tap) if tap else -1 for _, tap in keys]
                blocks.append(one.derivatives[:, [number for number, _ in keys], columns] * self.sensitivity(place))
        return torch.cat(blocks, dim=1) * self.variance.sqrt()[:, None]

    @cached_property
    def _normal_equations(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """With the parameters scaled so that the diagonal is 1, and those scales."""
        jacobian = self._weighted_jacobian
        gram = (jacobian.T @ jacobian).numpy(force=True)
        gradient = (self.residual / self.variance.sqrt() @ jacobian).numpy(force=True)
        scales = np.sqrt(gram.diagonal()) + 1e-12
        return gram / scales / scales[:, None], gradient / scales, scales

    @cached_property
    def _orthonormal(self) -> tuple[Columns, Tensor]:
        """A basis of the weighted Jacobian's columns, and the part of the weighted residual that it leaves."""
        gram, _, scales = self._normal_equations
        whitening = np.linalg.inv(np.linalg.cholesky(gram + 1e-7 * np.eye(len(gram)))).T / scales[:, None]
        basis, residual = self._weighted_jacobian @ self.y.new_tensor(whitening), self.residual / self.variance.sqrt()
        return basis.float(), (residual - basis @ (residual @ basis)).float()

    def _stepped(self) -> "Regression":
        gram, gradient, scales = self._normal_equations
        for damping in _DAMPINGS:
            step = np.linalg.solve(gram + damping * np.eye(len(gram)), gradient)
            if (predicted := step @ gradient) < _CONVERGED:
                break
            if (moved := self._moved(step / scales)).deviance < self.deviance:
                # The curvature by a selection's key is overrated, as is that of a logistic on its way to being steep.
                while self.deviance - moved.deviance > _BOLD_FROM * predicted:
                    step, predicted = 2 * step, 1.5 * predicted
                    if not (further := self._moved(step / scales)).deviance < moved.deviance:
                        break
                    moved = further
                return moved
        return self

    def _moved(self, step: np.ndarray) -> "Regression":
        values = [(key, value + by) for (key, value), by in zip(self._parameters.items(), step.tolist(), strict=True)]
        coefficients, variables = dict(values[: len(self.coefficients)]), list(self.variables)
        for place, one in self.terms.items():
            if own := {key: value for (at, key), value in values[len(coefficients) :] if at == place}:
                variables[place] = Evaluated(_edits.with_values(one.term, own), self.series)
        return Regression(self.series, self.labels, variables, coefficients)
