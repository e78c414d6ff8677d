"""`grow`: the proof run as an algorithm.

It fits stages of hinge products by greedy least squares, then compiles them into encoder weights.
docs/encoder.md describes the method and what each size limits.
"""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Literal

import numpy as np
from threadpoolctl import ThreadpoolController

from pipeline.core import Dataset, Schema, Sizes
from pipeline.fit._classifier import EncoderClassifier, Monitor, with_two_tokens
from pipeline.fit._least_squares import Fit
from pipeline.fit._proposals import propose
from pipeline.splines import Composition, Evaluation, Stage, Term, compile_weights, footprint, term_price

_STEPS_PER_ROUND = 3
_FINAL_STEPS = 10
_BATCH_GROWTH = 0.1  # a round adds one term, and this share of the terms so far
_FEWEST_ROWS = 8  # a term that touches fewer would only memorise them
_EXACT_FIT = 1e-10
_SHORTLISTS = 4  # they are random, so one with nothing usable does not end the growth

# Gains are ranked per nonzero, but a term also takes a head, and a new stage has to be published.
_HEAD_PRICE = 4
_STAGE_PRICE = 4

# For sizes that the user leaves open.
_OPEN_SIZES = Sizes(n_heads=128, n_copies=3, n_layers=12, max_nonzeros=10**9, d_ff=128)
_PATIENCE = 6  # rounds
_SUREST = 0.01  # the least probability that a fit is credited with, or charged for

# On products this small more BLAS threads are slower, and their rounding would lead to another model.
_on_one_thread = ThreadpoolController().wrap(limits=1, user_api="blas")


class Grow(Schema):
    kind: Literal["grow"] = "grow"

    @_on_one_thread
    def fit(
        self, data: Dataset, sizes: Sizes, seed: int, device: str = "cpu", monitor: Monitor | None = None
    ) -> EncoderClassifier:
        """Grow until the sizes admit no further term. There is no early stopping."""
        (last,) = deque(_path(data, sizes, seed), maxlen=1)
        return _compiled(last, sizes, sizes)

    @_on_one_thread
    def fit_choosing_sizes(self, data: Dataset, given: Mapping[str, int], seed: int) -> EncoderClassifier:
        """Take the point of the growth path that an information criterion prefers, within the given sizes."""
        limits = _OPEN_SIZES._replace(**given)
        penalty = _penalty(n_inputs=data.x[0].size)
        best, best_score, best_round = None, math.inf, 0
        for round_, fit in enumerate(_path(data, limits, seed)):
            score = _deviance(fit) + penalty * len(fit.model.parameters())
            if score < best_score:
                best, best_score, best_round = fit, score, round_
            elif round_ - best_round >= _PATIENCE:
                break
        assert best
        return _compiled(best, footprint(best.model)._replace(**given), limits)


def _deviance(fit: Fit) -> float:
    """Of the labels. The logarithm of the squared error would reward memorising a rare class without bound."""
    p = fit.at.output.clip(_SUREST, 1 - _SUREST)
    return -2 * float(fit.y @ np.log(p) + (1 - fit.y) @ np.log1p(-p))


def _penalty(n_inputs: int) -> float:
    """Per parameter, where AIC has 2. The best of m useless terms gains about 2 log m, and has two parameters.

    A term is chosen among pairs of inputs and some 16 knots; the model's own terms count as eight inputs.
    """
    return math.log(16 * max(n_inputs, 8) ** 2)


def _compiled(fit: Fit, sizes: Sizes, limits: Sizes) -> EncoderClassifier:
    model = fit.refined(_FINAL_STEPS).model
    note = ""
    if not model.n_terms:
        no_room = limits.max_nonzeros <= footprint(model).max_nonzeros
        reason = f"L_n = {limits.max_nonzeros} is too small for any term" if no_room else "no term is worth adding"
        note = f"constant classifier: {reason}"
    classifier = EncoderClassifier(compile_weights(model, sizes), footprint(model).n_heads, note)
    assert classifier.nnz <= sizes.max_nonzeros
    return classifier


def _path(data: Dataset, limits: Sizes, seed: int) -> Iterator[Fit]:
    """The fit after each round, starting with the constant."""
    x = with_two_tokens(data.x)
    inputs = np.ascontiguousarray(x.reshape(len(x), -1).T, dtype=np.float64)
    rng = np.random.default_rng(seed)
    yield (fit := Fit(Composition(x.shape[1], x.shape[2], (Stage(float(data.y.mean())),)), inputs, data.y))
    in_vain = 0
    while fit.loss > _EXACT_FIT and in_vain < _SHORTLISTS:
        if model := _extend(fit, limits, rng):
            fit, in_vain = fit.of(model).refined(_STEPS_PER_ROUND), 0
            yield fit
        else:
            in_vain += 1


def _extend(fit: Fit, limits: Sizes, rng: np.random.Generator) -> Composition | None:
    """The model with the best new terms that the limits admit, or None if there are none.

    The gain of a term is the Gauss-Newton one: what it removes from the loss beyond what the present
    parameters, and the terms already taken in this round, can remove.
    """
    model = fit.model
    if not (candidates := list(_candidates(fit, limits, rng))):
        return None
    stages, terms, columns = zip(*candidates, strict=True)
    gram, alignment, rounding = fit.project_out(np.array(columns))
    prices = np.array([_HEAD_PRICE + term_price(model, term) for term in terms])
    prices += _STAGE_PRICE * (np.array(stages) == len(model.stages))

    untried = np.ones(len(terms), dtype=bool)
    wanted = model.n_terms + 1 + int(model.n_terms * _BATCH_GROWTH)
    while model.n_terms < wanted and (usable := untried & (gram.diagonal() > rounding)).any():
        gains = np.divide(alignment**2, gram.diagonal(), out=np.full(len(terms), -1.0), where=usable)
        best = int(np.argmax(gains / prices))
        untried[best] = False
        host = _with_outer_stage(model, fit) if stages[best] == len(model.stages) else model
        if footprint(extended := host.with_term(stages[best], terms[best])).within(limits):
            model = extended
            share = gram[best] / gram[best, best]
            gram, alignment = gram - np.outer(share, gram[best]), alignment - share * alignment[best]
    return None if model is fit.model else model


def _candidates(fit: Fit, limits: Sizes, rng: np.random.Generator) -> Iterator[tuple[int, Term, np.ndarray]]:
    """A stage, a term for it, and that term's effect on the output. The stage may be one that is yet to open."""
    at = fit.at
    hosts = [(at, at.sensitivity(index)) for index in range(len(fit.model.stages))]
    outer = _with_outer_stage(fit.model, fit)
    if fit.model.n_terms and footprint(outer).within(limits):
        hosts.append((Evaluation(outer, at.inputs), np.ones(len(fit.y))))
    for index, (host, weight) in enumerate(hosts):
        stage = host.model.stages[index]
        if len(stage.terms) == limits.n_heads:
            continue
        room = limits._replace(n_layers=limits.n_layers - footprint(host.model).n_layers + stage.depth)
        for term in propose(host, index, weight, fit.residual, room, rng):
            column = weight * host.term(index, term)
            if np.count_nonzero(column) >= min(_FEWEST_ROWS, len(column) // 4):
                yield index, term, column


def _with_outer_stage(model: Composition, fit: Fit) -> Composition:
    return model.with_outer_stage(centre=float(fit.y.mean()))
