from collections.abc import Callable
from typing import NamedTuple

from pipeline.trial import Curve, Finished, TrialSpec


class Work(NamedTuple):
    """What a cluster takes from a search, and what it gives back. All is called on the caller's thread."""

    start_next: Callable[[], TrialSpec | None]
    record: Callable[[Finished], None]
    on_curve: Callable[[TrialSpec, Curve], None]
    on_beat: Callable[[int], None]  # a few times a second, with the number of trials that can run at once
