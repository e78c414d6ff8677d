"""Whether a model's compiled encoder stays within the five sizes."""

import math
from operator import add

from pipeline.core import NO_LIMIT, Sizes
from pipeline.splines import (
    FEWEST_KNOTS,
    MOST_KNOTS,
    STEP,
    Composition,
    Packing,
    Pooling,
    Stage,
    depth_of,
    footprint,
    spelled_out,
    with_wide_stages_copied,
)

MOST_STAGES = 24  # where I does not limit them

_NONZEROS_PER_KNOT = 12  # so that one step takes about half of L_n at most


class SizeBudget:
    """Upper limits on h, I, N, L_n and d_ff, as tests that the search applies to models and moves.

    With `pooling`, even one without terms, the layout is packed. Its weights are then taken off the limits.
    Without `has_units` it is the heads layout, which d_ff does not limit.
    """

    def __init__(
        self, limits: Sizes, pooling: Pooling | None = None, has_units: bool = True, has_steps: bool = True
    ) -> None:
        self.limits = limits if has_units else limits._replace(d_ff=NO_LIMIT)
        self.pooling, self.has_units = pooling, has_units
        self.packing = Packing(pooling, limits.n_heads, has_units) if pooling else None
        self._publishing = 0 if has_units else 1  # the layers between two stages
        self._most_terms, self._most_stages = (NO_LIMIT, MOST_STAGES) if pooling else (limits.n_heads, limits.n_copies)
        self._taken = footprint(Composition.constant(1, 1, 0.0), self.packing) if pooling else None
        most_hinges = min(self._most_terms, limits.d_ff) if has_units else limits.n_heads
        n_knots = min(MOST_KNOTS, most_hinges, limits.max_nonzeros // _NONZEROS_PER_KNOT)
        self.n_knots = n_knots if has_steps and n_knots >= FEWEST_KNOTS else 0
        """The hinges in which a step is spelled out, or 0 if there are no steps, as where the sizes are too small."""

    def encodable(self, model: Composition) -> Composition:
        """The model as the compiler takes it, with each logistic spelled out in hinges."""
        return spelled_out(model, self.n_knots)

    def allows(self, model: Composition) -> bool:
        if not self.n_knots and _n_steps(model):
            return False
        return self._bound(model).within(self.limits) or self._holds(self.encodable(model))

    def _holds(self, encodable: Composition) -> bool:
        return footprint(encodable, self.packing).within(self.limits)

    def _bound(self, model: Composition) -> Sizes:
        """An upper bound on the footprint, which is far quicker to compute."""
        steps = _n_steps(model)
        factors = 1 + steps * self.n_knots + sum(sum(map(depth_of, stage)) for stage in model.stages.values())
        stages = len(model.stages) + steps
        layers = sum(map(_depth, model.stages.values())) + steps + self._publishing * (stages - 1)
        width = min(model.seq_len, factors)
        if self.pooling:
            width = max([width, *map(len, self.pooling.forms.values())])
        bound = Sizes(factors, stages, layers, factors * (2 * width + 5) + stages * (2 * width + 1), factors)
        if not (taken := self._taken):
            return bound
        copies = math.ceil((factors + stages * width) / self.limits.n_heads / 2) + 1
        return Sizes(*map(add, bound._replace(n_copies=copies), taken))

    # Quick necessary conditions, which keep hopeless candidates off the shortlist.

    def allows_term(self, model: Composition, name: int) -> bool:
        return len(model.stages[name]) <= self._most_terms

    def allows_stage(self, model: Composition) -> bool:
        return len(model.stages) + model.logistic < self._most_stages and self._spare_layers(model) > self._publishing

    def depths(self, model: Composition) -> dict[int, int]:
        """The most layers that a product of each stage may take."""
        spare = self._spare_layers(model)
        return {name: _depth(stage) + spare for name, stage in model.stages.items()}

    def _spare_layers(self, model: Composition) -> int:
        pooled = self.pooling.last_layer if self.pooling else 0
        between = self._publishing * (len(model.stages) + model.logistic - 1)
        return self.limits.n_layers - pooled - between - model.logistic - sum(map(_depth, model.stages.values()))


class FinalSizeBudget(SizeBudget):
    """The budget of a finished model, which may use one more stage and layer if that saves nonzeros."""

    def encodable(self, model: Composition) -> Composition:
        lean = super().encodable(with_wide_stages_copied(model))
        return lean if self._holds(lean) else super().encodable(model)


def _depth(stage: Stage) -> int:
    return max(1, *map(depth_of, stage))


def _n_steps(model: Composition) -> int:
    shapes = [factor.shape for stage in model.stages.values() for product in stage for factor in product]
    return shapes.count(STEP) + model.logistic
