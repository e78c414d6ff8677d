"""Private. What the encoder is compared with. A baseline that has a size to choose does so on validation data."""

from pipeline.baselines._baselines import (
    ON_CELLS,
    STANDARD,
    Baseline,
    baseline_seconds,
    fit_baseline,
    fit_on_cells,
    most_test_samples,
    obstacle,
)
from pipeline.baselines._by_labels import BY_LABELS, fit_by_labels
from pipeline.baselines._tuned import tuned_boosting, tuned_mlp

__all__ = [
    "BY_LABELS",
    "ON_CELLS",
    "STANDARD",
    "Baseline",
    "baseline_seconds",
    "fit_baseline",
    "fit_by_labels",
    "fit_on_cells",
    "most_test_samples",
    "obstacle",
    "tuned_boosting",
    "tuned_mlp",
]
