"""From `search.sampler` to whatever chooses the settings of one sample size."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pipeline.core import Setting
from pipeline.search._own_sampler import OwnSampler
from pipeline.search._sampling import History, choose
from pipeline.study import SamplerClass, Study

_log = logging.getLogger(__name__)

Chooser = Callable[[History, int], Setting]
"""Gives a setting that is not in the history. The number is a seed, which differs from call to call."""

Choosers = Callable[[Study, int], Chooser]
"""Gives the chooser of one sample size."""


def chooser(
    study: Study, n_samples: int, objects: Sequence[Any] = (), warn: Callable[[str], None] = _log.warning
) -> Chooser:
    """`objects` are the samplers that were given from Python."""
    if isinstance(sampler := study.config.search.sampler, SamplerClass):
        return OwnSampler(study, n_samples, objects, warn)
    return partial(choose, study.space_at(n_samples), sampler, study.objective)


def check_sampler(study: Study, objects: Sequence[Any] = ()) -> None:
    if isinstance(study.config.search.sampler, SamplerClass):
        OwnSampler(study, study.sample_sizes[0], objects, _log.warning).rehearse()
