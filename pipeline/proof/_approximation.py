"""Each function of a composition becomes a tensor spline, and each spline a stage of the encoder."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lstsq

from pipeline.core import InputError, Sizes
from pipeline.encoder import SparseWeights
from pipeline.proof._basis import Basis
from pipeline.splines import Composition, Stage, compile_weights, footprint, summed, tensor_shape
from pipeline.theory import Input, Node

_MOST_PER_ARGUMENT = 1024  # basis functions; the time to fit them grows with the cube


class Approximation(NamedTuple):
    weights: SparseWeights
    sizes: Sizes  # the smallest that hold it
    note: str


def approximate(target: Node, seq_len: int, d_token: int, n_heads: int) -> Approximation:
    """The encoder of Theorem 2 for inputs in [-1, 1], with at most h basis functions for each node."""
    if n_heads < 1:
        raise InputError(f"h is {n_heads}; give at least 1")
    variables: dict[Node | Input, int] = {}
    for token, column in target.inputs:
        if token not in range(seq_len) or column not in range(d_token):
            raise InputError(f"there is no input [{token}, {column}] with l = {seq_len} and d = {d_token}; raise them")
        variables[Input(token, column)] = token * d_token + column

    stages, note = {}, ""
    for name, node in enumerate(target.nodes(), start=seq_len * d_token):
        # Theorem 2's q. Definition 1's is one less at a whole p, and would leave only constants at p = 1.
        variables[node], degree = name, max(1, math.floor(node.smoothness))
        shape = tensor_shape(n_heads, len(node.arguments))
        if max(shape) > _MOST_PER_ARGUMENT:
            note = f"h = {n_heads} is not used up: a spline has at most {_MOST_PER_ARGUMENT} functions of one argument"
        if min(shape) == 1:
            note = f"h = {n_heads} is below 2^K for K = {len(shape)}, so a spline ignores some of its arguments"
        bases = [Basis(min(size, _MOST_PER_ARGUMENT), degree) for size in shape]
        coefficients = _projection(node.function, bases)
        if node is not target:
            # The proof widens the next spline's box, but a node's function need not exist beyond [-1, 1].
            # Shrinking this spline into the box moves it by no more than its own error.
            coefficients /= max(1, _largest(coefficients, bases))
        stages[name] = _stage(coefficients, bases, [variables[argument] for argument in node.arguments])

    model = Composition(seq_len, d_token, stages)
    sizes = footprint(model)
    return Approximation(compile_weights(model, sizes), sizes, note)


def _projection(function: Callable[..., np.ndarray], bases: Sequence[Basis]) -> np.ndarray:
    """The spline nearest in L2, whose sup error is within a constant of the least. It is found one axis at a time."""
    points, weights = zip(*(basis.quadrature(_points_per_cell(bases)) for basis in bases), strict=True)
    grid = np.meshgrid(*points, indexing="ij")
    values = np.reshape(function(*(axis.ravel() for axis in grid)), grid[0].shape)
    for basis, at, weight in zip(bases, points, weights, strict=True):
        # The basis is ill conditioned. Normal equations or an inverse would lose the digits that this solver keeps.
        scale = np.sqrt(weight)[:, None]
        solved = lstsq(scale * basis(at), scale * values.reshape(len(at), -1), lapack_driver="gelsy")[0]
        values = solved.T.reshape(*values.shape[1:], basis.size)
    return values


def _largest(coefficients: np.ndarray, bases: Sequence[Basis]) -> float:
    """The size of a spline on an even grid. Between the points it may be slightly larger, which does no harm."""
    for basis in bases:
        points = np.linspace(-1, 1, len(basis.quadrature(_points_per_cell(bases))[0]))
        coefficients = np.tensordot(coefficients, basis(points), axes=(0, 1))
    return float(abs(coefficients).max())


def _points_per_cell(bases: Sequence[Basis]) -> int:
    """Along each axis; about a hundred in all at most. Were it to change with h, so would the error's constant."""
    return min(6, int(100 ** (1 / len(bases))))


def _stage(coefficients: np.ndarray, bases: Sequence[Basis], variables: Sequence[int]) -> Stage:
    parts = itertools.product(*(basis.products(variable) for basis, variable in zip(bases, variables, strict=True)))
    return summed(zip((sum(part, ()) for part in parts), coefficients.ravel().tolist(), strict=True))
