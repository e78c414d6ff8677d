"""Logistic or multinomial regression in which each group of coefficients has a normal prior of its own variance.

The variances are those of the largest marginal likelihood, by MacKay's updates under Laplace's approximation. So the
data shrink a useless group hard and a strong one little, with nothing to tune. Two classes have one column of log-odds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from jaxtyping import Float, Int
from scipy.linalg import lapack, solve
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import expit, log_softmax, logit, softmax

Coefficients = Float[np.ndarray, "feature label"]
LogOdds = Float[np.ndarray, "sample label"]

_POOLING = 6.0  # the degrees of freedom with which a group's variance is drawn to that of its kind
_CONSTANT_PRECISION = 1e-2
_VARIANCES = 1e-8, 1e5
_NEWTON_STEPS = 12
_CONJUGATE_STEPS = 10
_HALVINGS = 12
_CONVERGED = 0.02  # the fall in the penalised deviance that a further step promises
_SETTLED = 0.03  # a change of the deviance in a round, over its root
_FOLDS = 8
_CLOSE = 2.0  # a difference of log-odds


def probabilities(log_odds: LogOdds) -> LogOdds:
    return expit(log_odds) if log_odds.shape[1] == 1 else softmax(log_odds, axis=1)


def deviance(log_odds: LogOdds, targets: LogOdds, weights: np.ndarray) -> float:
    if log_odds.shape[1] == 1:
        return 2 * float(weights @ (np.logaddexp(0, log_odds) - targets * log_odds)[:, 0])
    return -2 * float(weights @ (targets * log_softmax(log_odds, axis=1)).sum(axis=1))


@dataclass(frozen=True)
class Regression:
    """The data and the prior, with the present coefficients. The first feature is the constant, and in no group."""

    design: Float[np.ndarray, "sample feature"]
    targets: LogOdds  # 1 where the sample has that label
    weights: Float[np.ndarray, " sample"]
    groups: Int[np.ndarray, " feature-1"]
    kinds: Int[np.ndarray, " group"]
    variances: Float[np.ndarray, " group"]
    coefficients: Coefficients

    @classmethod
    def constant(cls, targets: LogOdds, weights: np.ndarray) -> "Regression":
        shares = (weights @ targets + 0.5) / (weights.sum() + 1)
        log_odds, none = np.log(shares) if shares[1:].size else logit(shares), np.zeros(0, int)
        return cls(np.ones((len(targets), 1)), targets, weights, none, none, np.zeros(0), log_odds[None])

    def with_groups(self, features: Sequence[np.ndarray], kinds: Sequence[int], variance: float) -> "Regression":
        """With further groups, each of these features and of this kind. Their coefficients start at 0."""
        sizes = [own.shape[1] for own in features]
        return replace(
            self,
            design=np.hstack([self.design, *features]),
            groups=np.append(self.groups, len(self.kinds) + np.repeat(np.arange(len(sizes)), sizes)),
            kinds=np.append(self.kinds, kinds),
            variances=np.append(self.variances, np.full(len(sizes), variance)),
            coefficients=np.pad(self.coefficients, [(0, sum(sizes)), (0, 0)]),
        )

    def only(self, groups: np.ndarray) -> "Regression":
        """With these groups alone, which are in rising order."""
        is_kept = np.append(True, np.isin(self.groups, groups))
        return replace(
            self,
            design=self.design[:, is_kept],
            groups=np.searchsorted(groups, self.groups[is_kept[1:]]),
            kinds=self.kinds[groups],
            variances=self.variances[groups],
            coefficients=self.coefficients[is_kept],
        )

    def centred(self) -> "Regression":
        """With one function taken off every class's log-odds, which leaves the probabilities as they are.

        It is a regression of the middle between the two largest, which counts most where they are close. So the
        likeliest class tends to lie above 0 and the others below, and the softmax needs the exponential only near 0.
        """
        if self.coefficients.shape[1] == 1:
            return self
        second, first = np.sort(self.log_odds, axis=1)[:, -2:].T
        weighted = self.design.T / np.square(1 + (first - second) / _CLOSE)
        gram = weighted @ self.design + np.diag(self._precisions[:, 0])
        common = solve(gram, weighted @ (first + second) / 2, assume_a="pos")
        return replace(self, coefficients=self.coefficients - common[:, None])

    def tuned(self, most_rounds: int) -> "Regression":
        """With the variances and the coefficients improved in turn, until the deviance has settled."""
        regression, changes = self, list[float]()
        while len(changes) < most_rounds and not (changes[1:] and max(changes[-2:]) < _SETTLED):
            before = regression.deviance
            regression = regression._with_new_variances(regression._optimum(regression._covariances, n_steps=2))
            changes.append(abs(regression.deviance - before) / math.sqrt(before + 1))
        return regression

    def solved(self, scale: float = 1.0) -> "Regression":
        """With the coefficients that are best for these variances, times `scale`."""
        return replace(self, coefficients=scale * self._optimum(self._covariances))

    @cached_property
    def log_odds(self) -> LogOdds:
        return self.design @ self.coefficients

    @property
    def deviance(self) -> float:
        return deviance(self.log_odds, self.targets, self.weights)

    def held_out_log_odds(self) -> LogOdds:
        """Each row's from a fit without its fold, with the same variances. The rows must be in random order."""
        log_odds, folds = np.empty_like(self.log_odds), np.arange(len(self.design)) % _FOLDS
        for fold in range(_FOLDS):
            others = replace(self, weights=self.weights * (folds != fold))
            log_odds[folds == fold] = self.design[folds == fold] @ others._optimum(self._covariances)
        return log_odds

    @cached_property
    def strengths(self) -> Float[np.ndarray, " group"]:
        """Roughly what the deviance would rise by, were a group's coefficients 0 and the others as they are."""
        p, ends = probabilities(self.log_odds), 1 + np.searchsorted(self.groups, np.arange(len(self.kinds) + 1))
        curvature = self.weights[:, None] * p * (1 - p)
        parts = (self.design[:, start:end] @ self.coefficients[start:end] for start, end in pairwise(ends))
        return np.array([np.vdot(curvature, np.square(part)) for part in parts])

    @cached_property
    def _precisions(self) -> Float[np.ndarray, "feature 1"]:
        return np.append(_CONSTANT_PRECISION, 1 / self.variances[self.groups])[:, None]

    @cached_property
    def _covariances(self) -> Float[np.ndarray, "label feature feature"]:
        """Of the posterior, for each class with the others held fixed. All at once would cost far more."""
        p, inverses = probabilities(self.log_odds), []
        for spread in np.sqrt(self.weights * (p * (1 - p)).T):
            scaled = self.design * spread[:, None]
            root, _ = lapack.dpotrf(scaled.T @ scaled + np.diag(self._precisions[:, 0]), lower=True)
            lower, _ = lapack.dpotri(root, lower=True)
            inverses.append(lower + np.tril(lower, -1).T)
        return np.array(inverses)

    def _with_new_variances(self, coefficients: Coefficients) -> "Regression":
        n_labels = coefficients.shape[1]
        # Adding the same to every class changes nothing, so one class's coefficients are not free.
        freedom = (1 - np.einsum("cii->ic", self._covariances) * self._precisions).mean(axis=1) * max(n_labels - 1, 1)
        degrees = np.bincount(self.groups, freedom[1:]).clip(min=1e-12)
        squares = np.bincount(self.groups, np.square(coefficients[1:]).sum(axis=1))
        of_kind = np.bincount(self.kinds, squares)[self.kinds] / np.bincount(self.kinds, degrees)[self.kinds]
        variances = (squares + _POOLING * of_kind) / (degrees + _POOLING)
        return replace(self, variances=variances.clip(*_VARIANCES), coefficients=coefficients)

    def _optimum(self, covariances: np.ndarray, n_steps: int = _NEWTON_STEPS) -> Coefficients:
        """By Newton's method, from the present coefficients."""

        def penalised(coefficients: Coefficients, log_odds: LogOdds) -> float:
            return deviance(log_odds, self.targets, self.weights) + float((self._precisions * coefficients**2).sum())

        coefficients, log_odds = self.coefficients, self.log_odds
        for _ in range(n_steps):
            p, before = probabilities(log_odds), penalised(coefficients, log_odds)
            gradient = self.design.T @ (self.weights[:, None] * (self.targets - p)) - self._precisions * coefficients
            step = self._newton_step(gradient, p, covariances)
            change, promised = self.design @ step, np.vdot(step, gradient)
            sizes = (0.5**halving for halving in range(_HALVINGS))
            size = next((s for s in sizes if penalised(coefficients + s * step, log_odds + s * change) < before), 0)
            coefficients, log_odds = coefficients + size * step, log_odds + size * change
            if promised < _CONVERGED or not size:
                break
        return coefficients

    def _newton_step(self, gradient: Coefficients, p: LogOdds, covariances: np.ndarray) -> Coefficients:
        """By conjugate gradients, with the covariances as preconditioner."""

        def curved(direction: np.ndarray) -> np.ndarray:
            change = self.design @ (direction := direction.reshape(gradient.shape))
            moved = self.weights[:, None] * p * (change - (p * change).sum(axis=1, keepdims=True))
            return self.design.T @ moved + self._precisions * direction

        def preconditioned(residual: np.ndarray) -> np.ndarray:
            return (covariances @ residual.reshape(gradient.shape).T[..., None])[..., 0].T

        hessian, inverse = (LinearOperator((gradient.size,) * 2, one, dtype=float) for one in (curved, preconditioned))
        step, _ = cg(hessian, gradient.ravel(), rtol=0.1, maxiter=_CONJUGATE_STEPS, M=inverse)
        return step.reshape(gradient.shape)
