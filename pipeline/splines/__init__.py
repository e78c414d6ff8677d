"""Private. The functions that the proof builds, stages of hinge products, and their exact encoder weights."""

from pipeline.splines._compiler import Packing, compile_weights, footprint
from pipeline.splines._evaluation import Columns, Evaluation, Plan
from pipeline.splines._kernels import allowed_threads
from pipeline.splines._model import (
    FALL,
    LINE,
    RISE,
    STEP,
    Composition,
    Factor,
    Product,
    Stage,
    depth_of,
    factors_of,
    rewritten,
    summed,
    tensor_shape,
)
from pipeline.splines._pooled import MASK, Filter, Pool, Pooled, Tap
from pipeline.splines._pooling import Pooling
from pipeline.splines._rewrites import averaged, tidied, with_inner_stage, with_link_as_stage, with_outer_stage
from pipeline.splines._steps import (
    EXPONENTIAL_RANGE,
    EXPONENTIAL_STEP,
    FEWEST_KNOTS,
    MOST_KNOTS,
    exponential_line,
    polyline,
    spelled_out,
    with_exponential,
    with_wide_stages_copied,
)
from pipeline.splines._unpooling import unpooled

__all__ = [
    "EXPONENTIAL_RANGE",
    "EXPONENTIAL_STEP",
    "FALL",
    "FEWEST_KNOTS",
    "LINE",
    "MASK",
    "MOST_KNOTS",
    "RISE",
    "STEP",
    "Columns",
    "Composition",
    "Evaluation",
    "Factor",
    "Filter",
    "Packing",
    "Plan",
    "Pool",
    "Pooled",
    "Pooling",
    "Product",
    "Stage",
    "Tap",
    "allowed_threads",
    "averaged",
    "compile_weights",
    "depth_of",
    "exponential_line",
    "factors_of",
    "footprint",
    "polyline",
    "rewritten",
    "spelled_out",
    "summed",
    "tensor_shape",
    "tidied",
    "unpooled",
    "with_exponential",
    "with_inner_stage",
    "with_link_as_stage",
    "with_outer_stage",
    "with_wide_stages_copied",
]
