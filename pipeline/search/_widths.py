"""How many slots a long fit gets, and whether it should wait for them.

More CPUs shorten a fit less than in proportion. So it gets the fewest with which it holds nothing up.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from pipeline.study import Vacancy

_LEAST_SECONDS = 15  # of a fit in several slots, since a worker has to be started for it
_LEAST_GAIN = 1.25  # from twice the CPUs


class Demand(NamedTuple):
    """Of some fits that are alike, and that what follows needs all of."""

    seconds: float  # of each, in one slot
    path: float  # likewise, from its start to the study's end
    speed_up: Callable[[int], float]  # by the number of slots
    n_waiting: int
    n_in_all: int
    can_wait: bool


class Width(NamedTuple):
    slots: int = 1
    wait: float = 0.0  # seconds until they are expected to be free


class Occupancy:
    """The long fits that are running. Short ones are taken to end at once."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._running: dict[str, tuple[float, int]] = {}  # the expected end, and the slots

    def add(self, key: str, seconds: float, slots: int) -> None:
        self._running[key] = self._clock() + seconds, slots

    def discard(self, key: str) -> None:
        self._running.pop(key, None)

    def seconds_left(self) -> float:
        """Summed over their slots."""
        now = self._clock()
        return sum(max(end - now, 0.0) * slots for end, slots in self._running.values())

    def until_all_end(self, keys: Iterable[str]) -> float:
        return max([0.0, *(self._running[key][0] - self._clock() for key in keys if key in self._running)])

    def width(self, demand: Demand, vacancy: Vacancy, horizon: float) -> Width:
        """Doubled until the path ends within the horizon, as far as that pays and leaves the other fits as many."""
        if demand.seconds < _LEAST_SECONDS:
            return Width()
        most = min(vacancy.on_largest_node, vacancy.slots // demand.n_in_all)
        slots, wait = 1, self._until_free(demand.n_waiting, vacancy)
        while 2 * slots <= most and wait + demand.path / demand.speed_up(slots) > horizon:
            seconds, shorter = (demand.seconds / demand.speed_up(count) for count in (slots, 2 * slots))
            later = self._until_free(2 * slots * demand.n_waiting, vacancy)
            pays = _LEAST_SECONDS <= shorter <= seconds / _LEAST_GAIN and later + shorter < wait + seconds
            # Slots that are overdue, or that are free but scattered over the nodes, are not waited for.
            if not pays or (2 * slots > vacancy.free_on_one_node and not (demand.can_wait and later)):
                break
            slots, wait = 2 * slots, later
        return Width(slots, wait if slots > vacancy.free_on_one_node else 0.0)

    def _until_free(self, slots: int, vacancy: Vacancy) -> float:
        lacking, now = slots + sum(taken for _, taken in self._running.values()) - vacancy.slots, self._clock()
        for end, taken in sorted(self._running.values()) if lacking > 0 else ():
            if (lacking := lacking - taken) <= 0:
                return max(end - now, 0.0)
        return 0.0
