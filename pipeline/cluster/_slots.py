"""How many trials fit on some nodes. Ray would wait for ever on a request that it cannot meet."""

import heapq
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pipeline.core import InputError
from pipeline.study import Resources, Vacancy

_LEAST_SHARE = {"cpus": 0.1, "gpus": 0.01}


class NodeResources(NamedTuple):
    cpus: float
    gpus: float
    id: str = ""


class Capacity(NamedTuple):
    """Of a cluster, in slots: the resources of one trial."""

    on_nodes: Mapping[str, int]
    wanted: int  # to be asked for; an autoscaler sees only what must wait

    @property
    def slots(self) -> int:
        return min(sum(self.on_nodes.values()), self.wanted)

    def vacancy(self, taken: Sequence[tuple[str | None, int]]) -> Vacancy:
        """Given the node and the slots of each batch. One whose node is not known may be on the emptiest."""
        left = Counter(self.on_nodes)
        for node, slots in taken:
            if node:
                left[node] -= slots
        heap = sorted(-slots for slots in left.values()) or [0]
        for slots in (slots for node, slots in taken if not node):
            heapq.heapreplace(heap, heap[0] + slots)
        free = max(self.wanted - sum(slots for _, slots in taken), 0)
        return Vacancy(self.wanted, free, max(1, min(free, -heap[0])), max(self.on_nodes.values(), default=1))


def slots_on(nodes: Sequence[NodeResources], wanted: Resources) -> int:
    return sum(min(_how_many(wanted.cpus, within=node.cpus), _on_cards(wanted.gpus, node.gpus)) for node in nodes)


def refuse_odd_shares(wanted: Resources) -> None:
    for name, amount in wanted:
        if amount and (amount < _LEAST_SHARE[name] or (amount > 1 and not amount.is_integer())):
            fix = f"give a whole number, or a fraction from {_LEAST_SHARE[name]} to 1"
            raise InputError(f"resources.{name}: got {amount:g}; {fix}")


def refuse_unmet(wanted: Resources, nodes: Sequence[NodeResources], holder: str, other_fix: str = "") -> None:
    if slots_on(nodes, wanted):
        return
    for name, amount in wanted:
        if amount > (most := max((getattr(node, name) for node in nodes), default=0)):
            fix = f"lower it to {most:g}" if most or name == "gpus" else "start a worker node"
            raise InputError(f"resources.{name}: a trial asks for {amount:g}, but {holder} {most:g}; {fix}{other_fix}")
    asked = f"a trial asks for {wanted.cpus:g} CPUs and {wanted.gpus:g} GPUs"
    raise InputError(f"resources: {asked}, and no node has both; lower one of them{other_fix}")


def _on_cards(share: float, cards: float) -> int:
    if not share:
        return 2**31
    # A share cannot be pieced together from what two cards have left.
    return int(cards) * _how_many(share, within=1) if share < 1 else _how_many(share, within=cards)


def _how_many(share: float, within: float) -> int:
    return math.floor(round(within / share, 9))  # 7 / 0.14 comes out a hair below 50
