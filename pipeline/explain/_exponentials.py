"""A joint model of several classes ends in an exponential, spelled out in hinges. This writes them as one factor."""

import math

import numpy as np

from pipeline.explain._algebra import EXPONENTIAL, Formula
from pipeline.splines import EXPONENTIAL_STEP, RISE, Factor, exponential_line

_ROUNDING = 1e-9
_FEWEST_KNOTS = 4

EXPONENTIAL_HELPER = f'''
def exponential(t, least):
    """exp(t), or up to 5% more, for t from `least` to 0. The encoder draws it with a bend every {EXPONENTIAL_STEP}."""
    t = max(t, least)
    left = min(t // {EXPONENTIAL_STEP}, -1) * {EXPONENTIAL_STEP}
    return {math.e:.12g} ** left * (1 + {math.expm1(EXPONENTIAL_STEP) / EXPONENTIAL_STEP:.12g} * (t - left))
'''.strip()


def with_exponential(formula: Formula) -> Formula:
    """As it is, unless its output is exactly such a line."""
    name, output = max(formula.items())
    if not isinstance(output, dict) or len(output) <= _FEWEST_KNOTS or any(len(product) > 1 for product in output):
        return formula
    hinges = sorted(product[0] for product in output if product)
    least, knots, bends = exponential_line(len(hinges))
    read = hinges[0].variable
    if {(hinge.variable, hinge.shape) for hinge in hinges} != {(read, RISE)} or read not in formula:
        return formula
    weights = [output.get((), 0.0), *(output[hinge,] for hinge in hinges)]
    lie_right = np.allclose([hinge.knot for hinge in hinges], knots, rtol=0, atol=_ROUNDING)
    if not (lie_right and np.allclose(weights, [least, *bends], rtol=_ROUNDING, atol=0)):
        return formula
    return formula | {name: {(Factor(read, EXPONENTIAL, 0.0, knots[0]),): 1.0}}
