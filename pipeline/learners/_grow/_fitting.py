"""One fit of `grow`, from the data to the encoder: pooled terms, if any, then the stages, then their weights."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from pipeline.core import NO_LIMIT, Dataset, Mode, Sizes, Tokens
from pipeline.learners._base import PROGRESS, against_the_rest, class_by_class
from pipeline.learners._classifier import EncoderClassifier, OneAgainstRest, probabilities
from pipeline.learners._grow._averaging import mallows_average
from pipeline.learners._grow._budget import MOST_STAGES, FinalSizeBudget, SizeBudget
from pipeline.learners._grow._finish import in_hinges, never_certain, tempered
from pipeline.learners._grow._powers import SearchWithPowers
from pipeline.learners._grow._sample import Sample
from pipeline.learners._grow._search import StructureSearch
from pipeline.learners._grow._shrinking import OPTIMISM_OF_A_CLASS, additive_rival, shrunken
from pipeline.learners._grow._threads import fitting_threads
from pipeline.splines import (
    STEP,
    Composition,
    Factor,
    Packing,
    Pooled,
    Pooling,
    allowed_threads,
    compile_weights,
    factors_of,
    footprint,
    summed,
)

if TYPE_CHECKING:
    from pipeline.learners._pooled import LogOdds

_OPEN_SIZES = Sizes(n_heads=256, n_copies=MOST_STAGES, n_layers=96, max_nonzeros=2000, d_ff=256)
_OPEN_SIZES_OF_A_RIDGE = Sizes(NO_LIMIT, NO_LIMIT, NO_LIMIT, max_nonzeros=10_000, d_ff=NO_LIMIT)
# Shares of the constant's deviance.
_DECISIVE = 0.5
_TELLING = 0.97  # a fit that explains less may have missed a faint start
_LARGE = 200  # nonzeros, from which a fit may be spelling out a pooled term position by position
_FLOOR = 5e-4  # of a ridge's probabilities


class Scored(NamedTuple):
    """The score is the deviance plus the complexity penalty, or else the leave-one-out deviance."""

    members: list[EncoderClassifier]
    score: float
    penalty: float = 0.0


@dataclass(frozen=True)
class Fitting:
    sizes: Sizes
    mode: Mode
    layout: Literal["heads", "packed", "proof"]
    hinge_power: int
    has_steps: bool
    penalty_scale: float
    seed: int
    device: str

    def of_several_classes(self, data: Dataset) -> list[EncoderClassifier]:
        """The better on new rows, by estimate, of a search for each and one joint additive model."""
        searched = [self.grown(one, may_shrink=False) for one in class_by_class(data)]
        members = [member for one in searched for member in one.members]
        PROGRESS.info("all classes together")
        budget = self._final(self._budget(data, ()))
        deviance = _deviance(members, data) + OPTIMISM_OF_A_CLASS * sum(one.penalty for one in searched)
        with fitting_threads(1):
            joint = shrunken(data, budget, self.seed, deviance)
        rivals = [self._compiled(model, budget) for model in joint.models] if joint else []
        return rivals if joint and _deviance(rivals, data) + joint.penalty < deviance else members

    def of_sequences(self, data: Dataset) -> list[EncoderClassifier]:
        """The better by its score of the search and of the ridge on random filters."""
        # Imported late: a fit without pooled terms needs no PyTorch.
        from pipeline.learners._pooled import has_few_rows

        ridge = self._shrunken(data)
        # With fewer rows than inputs, a search would take far longer, and seldom better a ridge that does well.
        if ridge and has_few_rows(data) and ridge.score < _DECISIVE * _deviance_of_constants(data):
            return ridge.members
        searched = [self._pooled(one) for one in class_by_class(data)]
        if ridge and ridge.score < sum(one.score for one in searched):
            return ridge.members
        return [member for one in searched for member in one.members]

    def _pooled(self, data: Dataset) -> Scored:
        """Of two classes. Unless pooled terms clearly matter most, the stages first try without them."""
        from pipeline.learners._pooled import Screening, find_terms

        _, l, d = data.x.shape
        limits, screening, fits = self._limits(n_positions=l), Screening(data, self.seed, self.device), []

        def allows(terms: Sequence[Pooled]) -> bool:
            return SizeBudget(limits, _pooling(terms, l, d)).allows(_linear([1.0] * len(terms), 1.0, l, d))

        if not screening.pooled_terms_lead():
            fits.append(plain := self.grown(data))
            is_telling = plain.score < _TELLING * _deviance_of_constants(data)
            (member,) = plain.members
            may_imitate = member.nnz > _LARGE and screening.gated_terms_lead()
            if is_telling and not (
                may_imitate or screening.finds_more_than(member.decision_function(screening.data.x))
            ):
                return plain
        if (terms := find_terms(data, allows, self.seed, self.device)) or not fits:
            fits.append(self.grown(data, terms))
        return min(fits, key=lambda fit: fit.score)

    def grown(self, data: Dataset, terms: Sequence[Pooled] = (), may_shrink: bool = True) -> Scored:
        """Of two classes. Keeps the terms that outweigh their penalty, or goes on until the sizes are used up."""
        budget, of_pooling = self._budget(data, terms), 0.0
        if terms:
            from pipeline.learners._pooled import penalty_of, pooled_values

            data = replace(data, x=_as_further_tokens(data.x, pooled_values(terms, data.x, self.device)))
            of_pooling = sum(map(penalty_of, terms))
        with fitting_threads(allowed_threads()) as threads:
            sample = Sample.of(data, np.random.default_rng(self.seed), self.device, threads)
            sample = replace(sample, penalty_scale=self.penalty_scale)
            search = self._search(sample, budget)
            best = search.best_penalized_fit()
            if self.mode is Mode.use_up:
                model, score = in_hinges(search.filled(best).model, sample, budget), best.score
            else:
                fits, budget = [tempered(one) for one in (best, *search.local_optima)], self._final(budget)
                best = min(fits, key=lambda one: one.score)
                fits += additive_rival(best, data, budget, self.seed) if may_shrink else []
                model = never_certain(mallows_average(fits, budget), sample, budget)
                score = min(one.score for one in fits)
        return Scored([self._compiled(model, budget)], score * self.penalty_scale + of_pooling, best.penalty)

    def _budget(self, data: Dataset, terms: Sequence[Pooled]) -> SizeBudget:
        _, l, d = data.x.shape
        pooling = None if self.layout == "proof" else _pooling(terms, l, d)
        return SizeBudget(self._limits(l if terms else 0), pooling, self.layout != "heads", self.has_steps)

    def _final(self, budget: SizeBudget) -> SizeBudget:
        """The additive model has terms for every input, so an open h or d_ff does not limit it."""
        open_sizes = {name: budget.limits.max_nonzeros for name in ("n_heads", "d_ff") if name not in self._given}
        return FinalSizeBudget(budget.limits._replace(**open_sizes), budget.pooling, budget.has_units)

    def _search(self, sample: Sample, budget: SizeBudget) -> StructureSearch:
        rng = random.Random(self.seed)
        if self.hinge_power == 1:
            return StructureSearch(sample, budget, rng)
        return SearchWithPowers(sample, budget, rng, self.hinge_power)

    def _shrunken(self, data: Dataset) -> Scored | None:
        """The ridge on random filters, for all classes. None where it is not worth trying or exceeds the sizes."""
        from pipeline.learners._pooled import PLACEHOLDER, fit_ridge, suits_a_ridge

        (_, l, d), limits = data.x.shape, _OPEN_SIZES_OF_A_RIDGE._replace(**self._given)
        tried: list[tuple[Composition, SizeBudget]] = []

        def encodable(member: "LogOdds") -> tuple[Composition, SizeBudget]:
            slopes, terms = zip(*member.terms, strict=True)
            model, budget = _linear(slopes, member.constant, l, d), SizeBudget(limits, _pooling(terms, l, d))
            if member.inputs:  # the stage then lies at every position, so the logistic's hinges read a copy of it
                inputs = summed(((Factor(variable),), slope) for variable, slope in enumerate(member.inputs))
                model = model.with_stage(model.last, {**model.stages[model.last], **inputs, (): member.constant})
                model = model.with_stage(model.new_name, {(): 0.0, (Factor(model.last),): 1.0})
            link = {(): _FLOOR, (Factor(model.last, STEP),): 1 - 2 * _FLOOR}
            return budget.encodable(model.with_stage(model.new_name, link)), budget

        def excess(member: "LogOdds") -> float:
            model, budget = encodable(member)
            tried.append((model, budget))
            needed = footprint(model, budget.packing)
            return math.inf if needed.n_layers > limits.n_layers else max(map(np.divide, needed, limits))

        if self.mode is Mode.use_up or not SizeBudget(limits, Pooling(l, d)).n_knots or not suits_a_ridge(data):
            return None
        if not (ridge := fit_ridge(data, excess, self.seed, self.device)):
            return None
        # A coefficient becomes weights unchanged, so one compilation serves all classes.
        form = self._compiled(*tried[-1])
        is_open = form.weights.values >= PLACEHOLDER
        values = np.tile(form.weights.values, (len(ridge.coefficients), 1))
        values[:, is_open] = ridge.coefficients[:, (form.weights.values[is_open] - PLACEHOLDER).astype(int)]
        return Scored([replace(form, weights=replace(form.weights, values=own)) for own in values], ridge.deviance)

    @property
    def _given(self) -> dict[str, int]:
        return self.sizes._asdict() if self.mode is Mode.use_up else self.sizes.given

    def _limits(self, n_positions: int) -> Sizes:
        """Packed, I only gives room for values. Windows and sums need two nonzeros for each position."""
        usual = _OPEN_SIZES if self.layout == "proof" else _OPEN_SIZES._replace(n_copies=NO_LIMIT)
        return usual._replace(max_nonzeros=usual.max_nonzeros + 2 * n_positions)._replace(**self._given)

    def _compiled(self, model: Composition, budget: SizeBudget) -> EncoderClassifier:
        """An open size is the least that holds the model."""
        limits, pooling, n_terms, note = budget.limits, budget.pooling, model.n_terms, ""
        if pooling:
            pooling = pooling.only({factor.variable for stage in model.stages.values() for factor in factors_of(stage)})
            n_terms += len(pooling.terms)

        def needed(n_heads: int) -> Sizes:
            return footprint(model, Packing(pooling, n_heads, budget.has_units) if pooling else None)

        used = needed(NO_LIMIT)
        sizes = used._replace(**self._given)
        while pooling and (n_copies := needed(sizes.n_heads).n_copies) > limits.n_copies:
            sizes = sizes._replace(n_heads=sizes.n_heads + 1)
        if pooling and "n_copies" not in self._given:
            sizes = sizes._replace(n_copies=n_copies)
        if not n_terms:
            is_full = limits.max_nonzeros <= used.max_nonzeros
            reason = f"L_n = {limits.max_nonzeros} is too small for any term" if is_full else "no term is worth adding"
            note = f"constant classifier: {reason}"
        weights = compile_weights(model, sizes, pooling, budget.has_units)
        return EncoderClassifier(weights, used.n_heads, note, self.device, n_terms)


def _deviance(members: list[EncoderClassifier], data: Dataset) -> float:
    each = probabilities(OneAgainstRest(tuple(members)).decision_function(data.x))
    return -2 * float(data.row_weights @ np.log(each[np.arange(len(data)), data.y.astype(int)]))


def _deviance_of_constants(data: Dataset) -> float:
    shares = np.array([one.mean_label for one in against_the_rest(data)]).clip(1e-9, 1 - 1e-9)
    return -2 * float(data.row_weights.sum()) * float(shares @ np.log(shares) + (1 - shares) @ np.log1p(-shares))


def _pooling(terms: Sequence[Pooled], seq_len: int, d_token: int) -> Pooling:
    return Pooling(seq_len, d_token, dict(enumerate(terms, start=seq_len * d_token)))


def _as_further_tokens(x: Tokens, values: np.ndarray) -> Tokens:
    """So the stages read pooled terms as they read inputs. What is left of the last token is constant."""
    n_rows, _, d_token = x.shape
    return np.hstack([x, np.pad(values, [(0, 0), (0, -values.shape[1] % d_token)]).reshape(n_rows, -1, d_token)])


def _linear(slopes: Sequence[float], constant: float, seq_len: int, d_token: int) -> Composition:
    """Of pooled terms."""
    model = Composition.constant(seq_len + math.ceil(len(slopes) / d_token), d_token, constant)
    terms = (((Factor(variable),), slope) for variable, slope in enumerate(slopes, start=seq_len * d_token))
    return model.with_stage(model.last, summed([((), constant), *terms]))
