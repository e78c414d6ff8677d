"""Private. The functions that the proof builds, stages of hinge products, and their exact encoder weights."""

from pipeline.splines._compiler import compile_weights, footprint, term_price
from pipeline.splines._evaluation import Evaluation
from pipeline.splines._model import Composition, Hinge, Parent, Stage, Term, Variable

__all__ = [
    "Composition",
    "Evaluation",
    "Hinge",
    "Parent",
    "Stage",
    "Term",
    "Variable",
    "compile_weights",
    "footprint",
    "term_price",
]
