"""How a fit's steps fall into rounds, and what changes from one round to the next."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

_MILESTONES = 27
_ROUND_LENGTH = 27  # steps
_FIRST_SHARE = 0.4
_DECAY = 0.25
_THRESHOLD = 1.0
_RELEVANCE = 20


class Round(NamedTuple):
    """One rewiring and the steps after it. Decay and threshold are in standard errors of a weight's gradient."""

    start: int
    stop: int
    is_milestone: bool
    is_last: bool
    share: float  # of the weights to drop
    pace: float  # of the learning rate
    decay: float  # the pull on a weight of size 1
    threshold: float  # the further pull on a weight near 0
    relevance: float  # what an input has to explain to be left alone, in units of what one weight fits of noise


def rounds(steps: int, penalty: float) -> Iterator[Round]:
    milestones = _cuts(steps, _MILESTONES)
    n_rounds = _MILESTONES * max(1, round(steps / (_MILESTONES * _ROUND_LENGTH)))
    for start, stop in pairwise(_cuts(steps, n_rounds)):
        progress = (start + stop) / (2 * steps)
        yield Round(
            start,
            stop,
            is_milestone=stop in milestones,
            is_last=stop == steps,
            share=_FIRST_SHARE * (1 - _ramp(progress, 0, 0.75)) if start else 0,
            pace=1 - _ramp(progress, 0.75, 1),
            decay=penalty * _DECAY,
            # These come in late, because a new path or input starts small whether or not it will be of use.
            threshold=penalty * _THRESHOLD * _ramp(progress, 0.45, 0.75),
            relevance=penalty * _RELEVANCE * _ramp(progress, 0.3, 0.5),
        )


def _cuts(steps: int, parts: int) -> list[int]:
    return sorted({-(-steps * part // parts) for part in range(parts + 1)})


def _ramp(progress: float, start: float, stop: float) -> float:
    return min(1, max(0, (progress - start) / (stop - start)))
