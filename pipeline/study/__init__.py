"""Private. A study as data: its config, the rules by which trials count and win, and its folder."""

from pipeline.study._config import (
    BUILT_IN_SAMPLERS,
    MAX_SEEDS,
    Resources,
    Sampler,
    SamplerClass,
    SamplerName,
    StudyConfig,
)
from pipeline.study._copies import take_in
from pipeline.study._execution import Batch, Executor, InProcess, Vacancy, Work
from pipeline.study._folder import StudyFolder, usual_folder
from pipeline.study._idling import IdleGpu, idle_gpu
from pipeline.study._loading import Suite, load_config, load_suite
from pipeline.study._objective import Objective
from pipeline.study._profiles import SUFFICIENT, Profile, Profiles, Rung, usual_profile_trials
from pipeline.study._resolving import prepare
from pipeline.study._selection import NEAR_OPTIMAL, is_as_good, size_order
from pipeline.study._space import Dimension, Range, RateRange, Relative, Space
from pipeline.study._states import check_pretrained, with_states
from pipeline.study._study import Limit, Skip, Study

__all__ = [
    "BUILT_IN_SAMPLERS",
    "MAX_SEEDS",
    "NEAR_OPTIMAL",
    "SUFFICIENT",
    "Batch",
    "Dimension",
    "Executor",
    "IdleGpu",
    "InProcess",
    "Limit",
    "Objective",
    "Profile",
    "Profiles",
    "Range",
    "RateRange",
    "Relative",
    "Resources",
    "Rung",
    "Sampler",
    "SamplerClass",
    "SamplerName",
    "Skip",
    "Space",
    "Study",
    "StudyConfig",
    "StudyFolder",
    "Suite",
    "Vacancy",
    "Work",
    "check_pretrained",
    "idle_gpu",
    "is_as_good",
    "load_config",
    "load_suite",
    "prepare",
    "size_order",
    "take_in",
    "usual_folder",
    "usual_profile_trials",
    "with_states",
]
