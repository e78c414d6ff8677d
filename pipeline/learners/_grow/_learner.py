import math
from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

from pydantic import Field, PrivateAttr, StrictBool, model_validator

from pipeline.core import Dataset, Mode, Setting, Sizes
from pipeline.learners._base import (
    NONZEROS_PER_TERM,
    Cost,
    EncoderLearner,
    Monitor,
    TwoClassLearner,
    Workload,
    joined,
)
from pipeline.learners._classifier import Classifier, EncoderClassifier
from pipeline.learners._gpu_use import GpuUse
from pipeline.learners._grow._backend import ROWS_AT_ONCE
from pipeline.schema import Count

if TYPE_CHECKING:
    from pipeline.learners._grow._fitting import Fitting

_USUAL_TERMS = 6  # times the cube root of n: about as costly as a search that is not made to fill its sizes
_FEWEST_POOLED = 3  # tokens
_PER_POWER = 1.5  # the time that the search for each power above the first adds, over that with plain hinges
_BETWEEN_POOLINGS = 0.3  # the seconds in which a search for pooled terms lists its moves and solves its equations

_LAYOUTS = {
    "heads": "Every hinge is an attention head. h limits the heads of a layer, and no hidden unit has weights.",
    "packed": "They are packed, so h and d_ff limit the heads and the hidden units that a layer really has.",
    "proof": "h is the number of terms in a stage, as in the proof, whether or not they take a head.",
}


class Grow(TwoClassLearner, EncoderLearner):
    """The default: searches for sums of products of hinges, as in the proof, and compiles them into weights."""

    kind: Literal["grow"] = "grow"
    layout: Literal["heads", "packed", "proof"] | None = None
    """What the sizes count. With `packed`, h and d_ff limit real heads and hidden units. `heads` is that without hidden
    units. With `proof`, h counts terms. A study's default is `packed` for real data and pooled tasks, and else `proof`.
    """
    pooling: StrictBool | None = None
    """Whether it looks for sums, maxima and selections over a sequence. By default wherever the layout is packed."""
    hinge_power: Annotated[Count, Field(le=3)] | None = None
    """The highest power of a hinge that counts as one factor: 1, 2 or 3. By default 1."""
    hinges_only: StrictBool | None = None
    """Whether a fit that uses its sizes up has no logistic. One takes up to 16 of its terms, for three parameters. By
    default false.
    """

    _penalty_scale: float = PrivateAttr(1.0)  # a trial's, and so no key of the learner

    chooses_sizes: ClassVar[bool] = True
    open_penalties: ClassVar[tuple[float, ...]] = (0.6, 0.35)

    @model_validator(mode="after")
    def _pools_only_when_packed(self) -> Self:
        if self.pooling and self.layout == "proof":
            raise ValueError("the proof's layout has no pooled terms; set layout to packed, or pooling to false")
        if self.pooling and self.layout == "heads":
            raise ValueError("the heads layout has no pooled terms; set layout to packed, or pooling to false")
        return self

    @model_validator(mode="after")
    def _has_powers_only_in_the_proofs_layout(self) -> Self:
        if self._has_powers and self.layout in ("heads", "packed"):
            raise ValueError(
                f"the {self.layout} layout has no powers of hinges; set layout to proof, or hinge_power to 1"
            )
        if self._has_powers and self.pooling:
            raise ValueError("powers of hinges cannot go with pooled terms; set pooling to false, or hinge_power to 1")
        return self

    @property
    def _has_powers(self) -> bool:
        return self.hinge_power not in (None, 1)

    @property
    def h_counts(self) -> Literal["head", "term"]:
        return "head" if self.layout in ("heads", "packed") else "term"

    def for_study(self, tests_the_proof: bool, seq_len: int) -> Self:
        layout = self.layout or ("proof" if self._has_powers or (tests_the_proof and not self.pooling) else "packed")
        pooling = layout == "packed" and seq_len >= _FEWEST_POOLED if self.pooling is None else self.pooling
        return self.model_copy(update={"layout": layout, "pooling": pooling})

    def shares_weights(self, sizes: Sizes, seq_len: int) -> bool:
        return self.pooling is not False and self._layout(sizes) == "packed" and seq_len >= _FEWEST_POOLED

    def _layout(self, sizes: Sizes) -> Literal["heads", "packed", "proof"]:
        is_open = not sizes.given.keys() & {"n_heads", "n_copies", "d_ff"}
        return self.layout or ("packed" if (is_open and not self._has_powers) or self.pooling else "proof")

    def with_setting(self, setting: Setting) -> Self:
        learner = self.model_copy()
        learner._penalty_scale = setting.penalty or 1.0
        return learner

    def describe(self) -> str:
        pooled = ", which may read sums, maxima and selections over the positions" * bool(self.pooling)
        powers = f" with hinges up to the power {self.hinge_power}" * self._has_powers
        layout = _LAYOUTS[self.layout or "proof"] + " It fills its sizes with no logistic." * bool(self.hinges_only)
        return (
            f"grow: stages of hinge products{powers}{pooled}, compiled into encoder weights, "
            f"with no early stopping. {layout}"
        )

    def deviations(self) -> Iterator[str]:
        yield from super().deviations()
        yield "Terms become weights by an exact construction that takes fewer nonzeros and layers than the lemmas do."

    def fit(
        self,
        data: Dataset,
        sizes: Sizes,
        seed: int,
        device: str = "cpu",
        monitor: Monitor | None = None,
        mode: Mode = Mode.use_up,
    ) -> Classifier:
        if self.shares_weights(sizes, data.x.shape[1]):
            return joined(self._fitting(sizes, seed, device, mode).of_sequences(data))
        if data.n_classes > 2 and mode is Mode.at_most:
            return joined(self._fitting(sizes, seed, device, mode).of_several_classes(data))
        return super().fit(data, sizes, seed, device, monitor, mode)

    def _fit_two_classes(self, data: Dataset, sizes: Sizes, seed: int, device: str, mode: Mode) -> EncoderClassifier:
        return self._fitting(sizes, seed, device, mode).grown(data).members[0]

    def _fitting(self, sizes: Sizes, seed: int, device: str, mode: Mode) -> "Fitting":
        # Imported late: a config names its learner, and checking a config should not wait for Numba.
        from pipeline.learners._grow._fitting import Fitting

        layout, has_steps = self._layout(sizes), not (self.hinges_only and mode is Mode.use_up)
        return Fitting(sizes, mode, layout, self.hinge_power or 1, has_steps, self._penalty_scale, seed, device)

    def warm_up(self, device: str) -> None:
        super().warm_up(device)
        if self.pooling:
            import_module("pipeline.learners._pooled")

    def gpu_use(self, workload: Workload, sizes: Sizes, mode: Mode) -> GpuUse:
        """A card takes the passes over the rows. Launching their operations takes the host as long as all the rest."""
        terms = self._expected_terms(workload, sizes, mode)
        overhead, per_row = 2 * _between_passes(terms), _per_row(workload, terms)
        overhead, per_row = self._slowdown * overhead, self._slowdown * per_row
        if self.shares_weights(sizes, workload.seq_len):
            overhead, per_row = overhead + 2 * _BETWEEN_POOLINGS, per_row + _pooling(workload) / workload.n_samples
        return GpuUse.of_sample(workload.n_samples, overhead, per_row)

    def parallel_share(self, workload: Workload, sizes: Sizes, mode: Mode) -> float:
        """The passes over the rows, less one batch and the time with the GIL. benchmarks/threads.py checks it."""
        terms = self._expected_terms(workload, sizes, mode)
        passes, n_batches = workload.n_samples * _per_row(workload, terms), math.ceil(workload.n_samples / ROWS_AT_ONCE)
        with_the_gil = 16 / (terms + 60)
        return passes / (passes + _between_passes(terms)) * (1 - 1 / n_batches) * (1 - with_the_gil)

    def _cost_of_two_classes(self, workload: Workload, sizes: Sizes, mode: Mode) -> Cost:
        """A round scans the rows, sums their Gram matrix and solves that."""
        n_samples, terms = workload.n_samples, self._expected_terms(workload, sizes, mode)
        seconds = 0.04 + 2.7e-3 * terms + 3.7e-8 * terms**3 + n_samples * _per_row(workload, terms)
        seconds *= self._slowdown
        seconds += _BETWEEN_POOLINGS + _pooling(workload) if self.pooling else 0
        derivatives = min(6e-8 * n_samples * terms, 0.4)  # beyond that they are computed again, not kept
        return Cost(seconds, (self.hinge_power or 1) * derivatives + 3e-7 * terms**2)

    @property
    def _slowdown(self) -> float:
        return 1 + _PER_POWER * ((self.hinge_power or 1) - 1)

    def _expected_terms(self, workload: Workload, sizes: Sizes, mode: Mode) -> float:
        room = sizes.n_heads * min(sizes.n_copies, sizes.n_layers)
        if self.layout == "packed":
            room = sizes.n_layers * (sizes.n_heads + sizes.d_ff)
        if self.layout == "heads":  # each head writes one of the 2 h I slots
            room = sizes.n_heads * min(sizes.n_layers, 2 * sizes.n_copies)
        terms = min(room, sizes.max_nonzeros / NONZEROS_PER_TERM)
        return min(terms, _USUAL_TERMS * workload.n_samples ** (1 / 3)) if mode is Mode.at_most else terms


def _per_row(workload: Workload, terms: float) -> float:
    """Seconds on one core, over all passes of a fit."""
    return 6e-7 * workload.n_inputs + 1.1e-6 * terms + 2e-9 * terms**2


def _pooling(workload: Workload) -> float:
    """Seconds on one core, over all tokens that a search for pooled terms reads."""
    return 1e-5 * min(workload.n_samples * workload.seq_len, 2**19)


def _between_passes(terms: float) -> float:
    """The seconds in which a fit of many rows proposes terms, checks its budget and solves its equations."""
    return 0.4 + 0.011 * terms + 3.7e-8 * terms**3
