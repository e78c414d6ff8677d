"""Private. Tasks: the `task` section of a config, which opens as a source of data.

A new task is one file and one member of `Task`.
"""

from typing import Annotated

from pydantic import Field

from pipeline.tasks._composition import CompositionTask
from pipeline.tasks._formulas import FormulaTask
from pipeline.tasks._known import KnownSource
from pipeline.tasks._pooled import PooledTask
from pipeline.tasks._python import PythonTask
from pipeline.tasks._real import DigitsTask, FileTask
from pipeline.tasks._rough import RoughTask, SmoothTask, TwoLevelTask
from pipeline.tasks._semi_synthetic import SemiSyntheticTask
from pipeline.tasks._worst_case import MOST_BUMPS, BumpsTask, WorstCaseTask, bump_ladder

Task = Annotated[
    RoughTask
    | TwoLevelTask
    | SmoothTask
    | BumpsTask
    | WorstCaseTask
    | CompositionTask
    | FormulaTask
    | PooledTask
    | PythonTask
    | FileTask
    | DigitsTask
    | SemiSyntheticTask,
    Field(discriminator="kind"),
]

__all__ = ["MOST_BUMPS", "BumpsTask", "FileTask", "KnownSource", "Task", "bump_ladder"]
