"""Private. The paper's assumptions, and what its theorems prescribe and promise."""

from pipeline.theory._constraint import Constraint, log_covering_bound, vc_bound
from pipeline.theory._hierarchy import Input, Node

__all__ = ["Constraint", "Input", "Node", "log_covering_bound", "vc_bound"]
