"""The part of `hardmax plan` that says whether a design can decide."""

import math
from collections.abc import Iterator, Sequence

from pipeline.analysis import PHASES, shortfall
from pipeline.core import InputError, did_you_mean
from pipeline.planning import LEAST_OPTIMUM, LEAST_SIGNAL, Power, Weakness
from pipeline.wording import phrases

_NAMES = {"h": "best h", "L_n": "sufficient L_n"} | phrases.ERRORS


def wanted_half_widths(flags: Sequence[str]) -> dict[str, float]:
    wanted = {}
    for flag in flags:
        name, _, text = flag.partition("=")
        try:
            wanted[name] = float(text)
        except ValueError:
            raise InputError(f"--half-width {flag}: write NAME=VALUE, such as root_l2=0.02") from None
        if name not in PHASES:
            raise InputError(f"--half-width {flag}: {name} has no slope; {did_you_mean(name, PHASES)}")
        if not 0 < wanted[name] < 10:
            raise InputError(f"--half-width {flag}: give a number above 0 and below 10, such as 0.02")
    return wanted


def width_table(power: Power) -> tuple[str, list[str], list[list[str]]]:
    """Its title, header and rows."""
    source = "from the pilot" if power.has_pilot else "guessed from a rough function of one input; --pilot measures it"
    rows = [
        [_NAMES[name], "none" if one.half_width is None else f"±{one.half_width:.3f}", f"±{one.tolerance}"]
        for name, one in power.slopes.items()
    ]
    return f"The slopes' expected 95% intervals. The noise is {source}.", ["slope of", "interval", "tolerance"], rows


def advice(power: Power) -> Iterator[tuple[str, float | None]]:
    """For each wanted half-width: the seeds that it needs, and the seconds of one core that they add."""
    for name, one in power.slopes.items():
        if one.wanted:
            key = "profile.seeds" if PHASES[name] == "profile" else "seeds"
            fix = (
                f"{key}: {one.seeds_needed}"
                if one.seeds_needed
                else "a wider range of n, as no number of seeds would do"
            )
            yield f"{_NAMES[name]} within ±{one.wanted:g} needs {fix}", one.added_core_seconds


def warnings(power: Power, sizes: Sequence[int]) -> Iterator[str]:
    if Weakness.too_small in power.weaknesses:
        yield f"there will be no verdict, as the design has {shortfall(sizes, 0)}"
    if Weakness.too_wide in power.weaknesses:
        yield (
            "an interval is expected to be wider than its tolerance, so that slope cannot be found to match; "
            "give it more seeds, or a wider range of n"
        )
    if Weakness.weak_signal in power.weaknesses and power.signal:
        yield (
            f"at n = {sizes[0]:,} the posterior's strongest mode has {power.signal:.0f} times the variance of its "
            f"estimate, and little is learnt below {LEAST_SIGNAL}; "
            f"start at n = {math.ceil(LEAST_SIGNAL * sizes[0] / power.signal):,} or above"
        )
    if Weakness.small_optimum in power.weaknesses:
        yield (
            f"the pilot's best h is under {LEAST_OPTIMUM} at its smallest n, where whole terms are too coarse to "
            "follow a power; start at a larger n"
        )
