"""Private. A study as data: its config, the rules by which trials count and win, and its folder."""

from pipeline.study._config import Resources, Sampler, StudyConfig
from pipeline.study._folder import StudyFolder
from pipeline.study._loading import load_config
from pipeline.study._space import Dimension, Range, RateRange, Space
from pipeline.study._study import Study, prepare

__all__ = [
    "Dimension",
    "Range",
    "RateRange",
    "Resources",
    "Sampler",
    "Space",
    "Study",
    "StudyConfig",
    "StudyFolder",
    "load_config",
    "prepare",
]
