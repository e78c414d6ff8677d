"""A joint model of several classes ends in an exponential, spelled out in hinges. This writes them as one factor."""

import math

import numpy as np

from pipeline.explain._algebra import EXPONENTIAL, Formula
from pipeline.splines import EXPONENTIAL_RANGE, EXPONENTIAL_STEP, RISE, Factor, exponential_line

_ROUNDING = 1e-9

EXPONENTIAL_HELPER = f'''
def exponential(t):
    """exp(t), or up to 5% more, for t from {-EXPONENTIAL_RANGE:g} to 0: a line that bends every {EXPONENTIAL_STEP}."""
    t = max(t, {-EXPONENTIAL_RANGE:g})
    left = min(t // {EXPONENTIAL_STEP}, -1) * {EXPONENTIAL_STEP}
    return {math.e:.12g} ** left * (1 + {math.expm1(EXPONENTIAL_STEP) / EXPONENTIAL_STEP:.12g} * (t - left))
'''.strip()


def with_exponential(formula: Formula) -> Formula:
    """As it is, unless its output is exactly such a line."""
    (name, output), (least, knots, bends) = max(formula.items()), exponential_line()
    if not isinstance(output, dict) or sorted(map(len, output)) != [0] + [1] * len(knots):
        return formula
    hinges = sorted(product[0] for product in output if product)
    read = hinges[0].variable
    if {(hinge.variable, hinge.shape) for hinge in hinges} != {(read, RISE)} or read not in formula:
        return formula
    weights = [output[()], *(output[hinge,] for hinge in hinges)]
    lie_right = np.allclose([hinge.knot for hinge in hinges], knots, rtol=0, atol=_ROUNDING)
    if not (lie_right and np.allclose(weights, [least, *bends], rtol=_ROUNDING, atol=0)):
        return formula
    return formula | {name: {(Factor(read, EXPONENTIAL),): 1.0}}
