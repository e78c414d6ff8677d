"""The worst case over a family of posteriors: which member it is, and whether the constant would pass as well."""

from collections.abc import Sequence

from pydantic import BaseModel

from pipeline.analysis._bootstrap import Interval
from pipeline.analysis._evidence import Evidence


class WorstCase(BaseModel):
    n_bumps: dict[int, int]
    """By n, the member on which the best setting does worst. The refits are of that member."""
    members: dict[int, dict[int, float]]
    """By n and number of bumps, the best setting's mean excess risk on the profiles' seeds."""
    rival_slopes: dict[str, Interval]
    """Of the worst excess risk of `theorem` and of each baseline."""


def worst_case(evidence: Sequence[Evidence], rival_slopes: dict[str, Interval]) -> WorstCase:
    chosen = {one.n_samples: one.profiles.chosen for one in evidence if one.profiles and not one.profiles.owed}
    return WorstCase(
        n_bumps={n: rung.n_bumps or 0 for n, rung in chosen.items()},
        members={n: {one.n_bumps or 0: one.risk for one in rung.members} for n, rung in chosen.items()},
        rival_slopes=rival_slopes,
    )
