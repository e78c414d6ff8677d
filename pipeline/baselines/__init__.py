"""Private. What the encoder is compared with. Each baseline chooses its own size, on validation data."""

from pipeline.baselines._baselines import Baseline, fit_baseline, most_test_samples, obstacle

__all__ = ["Baseline", "fit_baseline", "most_test_samples", "obstacle"]
