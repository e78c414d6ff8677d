from collections.abc import Iterator
from dataclasses import replace
from random import Random
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from pipeline.core import Dataset, Mode, Sizes
from pipeline.encoder import Architecture, Block, SparseWeights
from pipeline.learners._base import NONZEROS_PER_TERM, PENALISED, Cost, Progression, SteppingLearner, Workload
from pipeline.learners._classifier import EncoderClassifier, with_two_tokens
from pipeline.learners._gpu_use import GpuUse
from pipeline.learners._gradient._rewiring import filled, rewired
from pipeline.learners._gradient._schedule import rounds
from pipeline.learners._gradient._wiring import BIAS, Entries
from pipeline.schema import Count, Number

_TOLERANCE = 0.1  # a round whose squared error is this far above the constant's has diverged
_SLOWDOWN = 4
_OVERHEAD = 1.4e-3  # seconds of a step that are Python, with its share of the rewiring


class Gradient(SteppingLearner):
    """Trains the sparse encoder by gradient descent, dropping and regrowing weights."""

    kind: Literal["gradient"] = "gradient"
    learning_rate: Annotated[Number, Field(gt=0)] = 0.04
    """Adam's, for the first 75% of the steps. Then it falls linearly to 0."""
    steps: Count = 2160
    """Mini-batch steps. A fit's time follows them and not n, so raise them for large n."""
    batch_size: Count = 384
    """Rows in a step, drawn with replacement."""
    penalty: Annotated[Number, Field(ge=0)] = 1.0
    """Scales the shrinkage of weights and inputs. With 0 the loss is the squared error alone."""

    chooses_sizes: ClassVar[bool] = True

    def describe(self) -> str:
        return (
            f"gradient: {self.steps:,} steps on batches of {self.batch_size:,}, from a random support. "
            "No structure is designed in, and the number of steps can hold a fit back as the five sizes do."
        )

    def deviations(self) -> Iterator[str]:
        yield from super().deviations()
        if self.penalty:
            yield PENALISED

    def _cost_of_two_classes(self, workload: Workload, sizes: Sizes, mode: Mode) -> Cost:
        """A step costs the same at any n."""
        weights, per_row = _arithmetic(workload, sizes, mode)
        return Cost(self.steps * (_OVERHEAD + self.batch_size * per_row), 2e-6 * weights)

    def gpu_use(self, workload: Workload, sizes: Sizes, mode: Mode) -> GpuUse:
        _, per_row = _arithmetic(workload, sizes, mode)
        return GpuUse.of_steps(self.batch_size, _OVERHEAD, per_row)

    def _curve(self, data: Dataset, sizes: Sizes, seed: int, device: str, mode: Mode) -> Progression:
        """The budget holds at every step."""
        # Imported late: a config names its learner, and checking a config should not wait for PyTorch.
        from pipeline.learners._gradient._descent import Descent

        data, sizes = replace(data, x=with_two_tokens(data.x)), _chosen(sizes, len(data), mode)
        shape, rng = Architecture.of(sizes, Block(*data.x.shape[1:])), Random(seed)
        entries = filled(shape, {BIAS: 0.0}, sizes.max_nonzeros, rng)
        # Adam moves every weight about as far, so the output is scaled down by the number that add up in it.
        gain = min(1, 1.2 / len(entries) ** 0.5)
        entries[BIAS] = data.mean_label / gain
        descent = Descent(shape, gain, data, self.batch_size, seed, device)

        # The random start is untested, so until a round succeeds the constant stands in for it.
        sound, constant_mse = {BIAS: entries[BIAS]}, data.mean_label * (1 - data.mean_label)
        mse, rate = constant_mse, self.learning_rate
        for round_ in rounds(self.steps, self.penalty):
            start = rewired(shape, entries, round_.share, descent.gradient, rng) if round_.share else entries
            end, end_mse = descent.descend(start, round_, rate)
            if end_mse <= constant_mse + _TOLERANCE:
                sound, entries, mse = end, end, end_mse
            else:
                rate /= _SLOWDOWN
            if round_.is_milestone:
                yield round_.stop, mse, _classifier(shape, sound, gain, self._note(sizes, sound, rate), device)

    def _note(self, sizes: Sizes, entries: Entries, rate: float) -> str:
        if sizes.max_nonzeros == 1:
            return "constant classifier: L_n = 1 leaves room for the bias alone"
        if len(entries) == 1:
            return "constant classifier: every round diverged; lower learning_rate or scale the inputs"
        return f"learning_rate was lowered to {rate:.2g} after diverging" if rate < self.learning_rate else ""


def _chosen(sizes: Sizes, n_samples: int, mode: Mode) -> Sizes:
    """An open budget follows the number of samples. The penalty keeps its spare weights near zero."""
    usual = Sizes(n_heads=8, n_copies=1, n_layers=3, max_nonzeros=round(5 * n_samples**0.5), d_ff=32)
    return sizes if mode is Mode.use_up else usual._replace(**sizes.given)


def _arithmetic(workload: Workload, sizes: Sizes, mode: Mode) -> tuple[int, float]:
    """The weights, and a step's seconds for each row. A weight acts at every position, and a head on every pair."""
    sizes, seq_len = _chosen(sizes, workload.n_samples, mode), max(workload.seq_len, 2)
    d_model = sizes.n_heads * sizes.n_copies * (workload.d_token + seq_len + 4)
    weights = min(sizes.max_nonzeros, sizes.n_layers * d_model * (d_model + 2 * sizes.d_ff))
    heads = min(sizes.n_heads * sizes.n_layers, weights / NONZEROS_PER_TERM)
    return weights, 7e-10 * weights * seq_len + 2e-9 * heads * seq_len**2


def _classifier(shape: Architecture, entries: Entries, gain: float, note: str, device: str) -> EncoderClassifier:
    scaled = {(name, index): value * (gain if name in ("w", "b") else 1) for (name, index), value in entries.items()}
    heads = {index[1] for name, index in entries if name == "W_V"}
    return EncoderClassifier(SparseWeights.from_entries(shape, scaled), len(heads), note, device)
