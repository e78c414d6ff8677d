"""Where the nonzeros are: a random start, then drop by size and regrow by gradient."""

from collections.abc import Callable, Iterable
from itertools import product
from random import Random

from pipeline.encoder import Architecture, Coordinate
from pipeline.learners._gradient._candidates import Candidates, sample_candidates
from pipeline.learners._gradient._wiring import BIAS, Entries, block_of, connected

_GATE_SIZE = 0.03
_POOL = 400  # tries, beyond one for each place to fill
_DRAWS_IN_VAIN = 4


def filled(shape: Architecture, start: Entries, budget: int, rng: Random) -> Entries:
    """With random candidates added until there are `budget` weights, or the architecture is nearly full."""
    entries, in_vain = dict(start), 0
    while len(entries) < budget and in_vain < _DRAWS_IN_VAIN:
        # The support grows by half at most, so that the next draw can build on this one.
        room = min(budget - len(entries), 8 + len(entries) // 2)
        candidates = sample_candidates(shape, entries, 64 + 2 * room, rng)
        taken = _take(candidates, candidates, room, rng)
        entries |= taken
        in_vain += 16 * len(taken) < room
    return entries


def rewired(
    shape: Architecture, entries: Entries, share: float, gradient: Callable[[Entries], Entries], rng: Random
) -> Entries:
    """The smallest `share` of the weights, and whatever hung on them, give way to the steepest candidates."""
    by_size = sorted(entries, key=lambda coordinate: abs(entries[coordinate]))
    survivors = dict.fromkeys([BIAS, *by_size[round(share * len(entries)) :]])
    kept = {coordinate: entries[coordinate] for coordinate in connected(shape, survivors)}
    if not (room := len(entries) - len(kept)):
        return entries

    candidates = sample_candidates(shape, kept, _POOL + room, rng)
    # Among a thousand inputs, random draws would seldom try the few that matter.
    linear = (("w", index) for index in product(range(shape.seq_len), range(block_of(shape).d_token)))
    candidates |= {gate: {} for gate in linear if gate not in kept}
    pool = kept | dict.fromkeys(candidates, 0.0)
    for scaffold in candidates.values():
        pool |= scaffold
    slope = gradient(pool)
    steepest = sorted(candidates, key=lambda gate: -abs(slope[gate]))
    return filled(shape, kept | _take(candidates, steepest, room, rng), len(entries), rng)


def _take(candidates: Candidates, order: Iterable[Coordinate], room: int, rng: Random) -> Entries:
    """The first gates that fit into `room` weights with their scaffolds, barely open."""
    taken: Entries = {}
    for gate in order:
        if len(taken) + 1 + sum(coordinate not in taken for coordinate in candidates[gate]) <= room:
            taken |= candidates[gate] | {gate: rng.gauss(0, _GATE_SIZE)}
    return taken
