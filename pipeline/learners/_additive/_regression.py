"""Logistic or multinomial regression in which each group of coefficients has a normal prior of its own variance.

The variances are those of the largest marginal likelihood, by MacKay's updates under Laplace's approximation. So the
data shrink a useless group hard and a strong one little, with nothing to tune. Two classes have one column of log-odds.

Several classes have a coefficient for each contrast between them. The contrasts and their variances are found in the
same way, so classes that behave alike, such as neighbouring grades, learn from each other's rows.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from jaxtyping import Float, Int
from scipy.linalg import helmert, lapack, solve
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import expit, log_softmax, logit, softmax

Coefficients = Float[np.ndarray, "feature contrast"]
LogOdds = Float[np.ndarray, "sample label"]

_POOLING = 6.0  # the degrees of freedom with which a group's variance is drawn to that of its kind
_CONTRAST_POOLING = 0.5  # the same for a contrast's variance and that of all, for each contrast that there is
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
    contrasts: Float[np.ndarray, "contrast label"]  # orthonormal
    contrast_variances: Float[np.ndarray, " contrast"]  # factors of mean 1 on each group's variance
    coefficients: Coefficients

    @classmethod
    def constant(cls, targets: LogOdds, weights: np.ndarray) -> "Regression":
        shares = (weights @ targets + 0.5) / (weights.sum() + 1)
        log_odds, contrasts = (np.log(shares), helmert(len(shares))) if shares[1:].size else (logit(shares), np.eye(1))
        no_groups, ones = (np.zeros(0, int), np.zeros(0, int), np.zeros(0)), np.ones((len(targets), 1))
        return cls(ones, targets, weights, *no_groups, contrasts, np.ones(len(contrasts)), log_odds[None] @ contrasts.T)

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

    def centred_coefficients(self) -> Float[np.ndarray, "feature label"]:
        """Each class's, with one function taken off all their log-odds, which leaves the probabilities as they are.

        It is a regression of the middle between the two largest, which counts most where they are close. So the
        likeliest class tends to lie above 0 and the others below, and the softmax needs the exponential only near 0.
        """
        if (of_labels := self.coefficients @ self.contrasts).shape[1] == 1:
            return of_labels
        second, first = np.sort(self.log_odds, axis=1)[:, -2:].T
        weighted = self.design.T / np.square(1 + (first - second) / _CLOSE)
        gram = weighted @ self.design + np.diag(np.append(_CONSTANT_PRECISION, 1 / self.variances[self.groups]))
        common = solve(gram, weighted @ (first + second) / 2, assume_a="pos")
        return of_labels - common[:, None]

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
        return self.design @ self.coefficients @ self.contrasts

    @property
    def deviance(self) -> float:
        return deviance(self.log_odds, self.targets, self.weights)

    def held_out_log_odds(self) -> LogOdds:
        """Each row's from a fit without its fold, with the same variances. The rows must be in random order."""
        log_odds, folds = np.empty_like(self.log_odds), np.arange(len(self.design)) % _FOLDS
        for fold in range(_FOLDS):
            others = replace(self, weights=self.weights * (folds != fold))
            log_odds[folds == fold] = self.design[folds == fold] @ others._optimum(self._covariances) @ self.contrasts
        return log_odds

    @cached_property
    def strengths(self) -> Float[np.ndarray, " group"]:
        """Roughly what the deviance would rise by, were a group's coefficients 0 and the others as they are."""
        ends = 1 + np.searchsorted(self.groups, np.arange(len(self.kinds) + 1))
        parts = (self.design[:, start:end] @ self.coefficients[start:end] for start, end in pairwise(ends))
        return np.array([np.vdot(self._curvatures, np.square(part)) for part in parts])

    @cached_property
    def _curvatures(self) -> Float[np.ndarray, "sample contrast"]:
        """Of half the deviance, along each contrast."""
        p = probabilities(self.log_odds)
        return self.weights[:, None] * (p @ np.square(self.contrasts.T) - np.square(p @ self.contrasts.T)).clip(min=0)

    @cached_property
    def _precisions(self) -> Coefficients:
        of_groups = 1 / np.outer(self.variances[self.groups], self.contrast_variances)
        return np.pad(of_groups, [(1, 0), (0, 0)], constant_values=_CONSTANT_PRECISION)

    @cached_property
    def _covariances(self) -> Float[np.ndarray, "contrast feature feature"]:
        """Of the posterior, for each contrast with the others held fixed. All at once would cost far more."""
        inverses = []
        for spread, precisions in zip(np.sqrt(self._curvatures.T), self._precisions.T, strict=True):
            scaled = self.design * spread[:, None]
            root, _ = lapack.dpotrf(scaled.T @ scaled + np.diag(precisions), lower=True)
            lower, _ = lapack.dpotri(root, lower=True)
            inverses.append(lower + np.tril(lower, -1).T)
        return np.array(inverses)

    def _with_new_variances(self, coefficients: Coefficients) -> "Regression":
        freedom = (1 - np.einsum("cii->ic", self._covariances) * self._precisions)[1:]
        degrees = np.bincount(self.groups, freedom.sum(axis=1)).clip(min=1e-12)
        squares = np.bincount(self.groups, (np.square(coefficients[1:]) / self.contrast_variances).sum(axis=1))
        of_kind = np.bincount(self.kinds, squares)[self.kinds] / np.bincount(self.kinds, degrees)[self.kinds]
        variances = ((squares + _POOLING * of_kind) / (degrees + _POOLING)).clip(*_VARIANCES)
        regression = replace(self, variances=variances, coefficients=coefficients)
        return regression._with_new_contrasts(freedom.sum(axis=0)) if len(self.contrasts) > 1 else regression

    def _with_new_contrasts(self, degrees: Float[np.ndarray, " contrast"]) -> "Regression":
        """The principal axes of the coefficients, each with the variance along it. The log-odds stay as they are."""
        standard = self.coefficients[1:] / np.sqrt(self.variances[self.groups, None])
        squares, pooling = standard.T @ standard, _CONTRAST_POOLING * len(degrees)
        of_all = max(np.trace(squares) / max(degrees.sum(), 1e-12), _VARIANCES[0])
        roots = np.sqrt(degrees + pooling)
        along, axes = np.linalg.eigh((squares + pooling * of_all * np.eye(len(degrees))) / np.outer(roots, roots))
        return replace(
            self,
            variances=(self.variances * along.mean()).clip(*_VARIANCES),
            contrasts=axes.T @ self.contrasts,
            contrast_variances=along / along.mean(),
            coefficients=self.coefficients @ axes,
        )

    def _optimum(self, covariances: np.ndarray, n_steps: int = _NEWTON_STEPS) -> Coefficients:
        """By Newton's method, from the present coefficients."""

        def penalised(coefficients: Coefficients, log_odds: LogOdds) -> float:
            return deviance(log_odds, self.targets, self.weights) + float((self._precisions * coefficients**2).sum())

        coefficients, log_odds = self.coefficients, self.log_odds
        for _ in range(n_steps):
            p, before = probabilities(log_odds), penalised(coefficients, log_odds)
            gradient = self._summed(self.targets - p) - self._precisions * coefficients
            step = self._newton_step(gradient, p, covariances)
            change, promised = self.design @ step @ self.contrasts, np.vdot(step, gradient)
            sizes = (0.5**halving for halving in range(_HALVINGS))
            size = next((s for s in sizes if penalised(coefficients + s * step, log_odds + s * change) < before), 0)
            coefficients, log_odds = coefficients + size * step, log_odds + size * change
            if promised < _CONVERGED or not size:
                break
        return coefficients

    def _newton_step(self, gradient: Coefficients, p: LogOdds, covariances: np.ndarray) -> Coefficients:
        """By conjugate gradients, with the covariances as preconditioner."""

        def curved(direction: np.ndarray) -> np.ndarray:
            change = self.design @ (direction := direction.reshape(gradient.shape)) @ self.contrasts
            return self._summed(p * (change - (p * change).sum(axis=1, keepdims=True))) + self._precisions * direction

        def preconditioned(residual: np.ndarray) -> np.ndarray:
            return (covariances @ residual.reshape(gradient.shape).T[..., None])[..., 0].T

        hessian, inverse = (LinearOperator((gradient.size,) * 2, one, dtype=float) for one in (curved, preconditioned))
        step, _ = cg(hessian, gradient.ravel(), rtol=0.1, maxiter=_CONJUGATE_STEPS, M=inverse)
        return step.reshape(gradient.shape)

    def _summed(self, residuals: LogOdds) -> Coefficients:
        """Over the rows, with their weights, times each feature."""
        return self.design.T @ (self.weights[:, None] * residuals @ self.contrasts.T)
