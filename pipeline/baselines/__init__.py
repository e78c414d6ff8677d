"""Private. What the encoder is compared with. A baseline that has a size to choose does so on validation data."""

from pipeline.baselines._baselines import (
    STANDARD,
    Baseline,
    baseline_seconds,
    fit_baseline,
    fit_standard,
    most_test_samples,
    obstacle,
)

__all__ = ["STANDARD", "Baseline", "baseline_seconds", "fit_baseline", "fit_standard", "most_test_samples", "obstacle"]
