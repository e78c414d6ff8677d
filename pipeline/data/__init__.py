"""Private. Tasks: where training, validation and test data come from.

A new task is one file and one member of `Task`.
"""

from typing import Annotated

from pydantic import Field

from pipeline.data._composition import CompositionTask
from pipeline.data._digits import DigitsTask
from pipeline.data._file import FileTask
from pipeline.data._formulas import FormulaTask
from pipeline.data._python import PythonTask
from pipeline.data._rough import RoughTask, TwoLevelTask
from pipeline.data._semi_synthetic import SemiSyntheticTask
from pipeline.data._smooth import SmoothTask
from pipeline.data._source import HELD_AT, Facts, Source
from pipeline.data._splitting import split, split_at
from pipeline.data._table_source import TableSource, describe
from pipeline.data._text_source import TextSource
from pipeline.data._uncertainty import error_interval, n_independent
from pipeline.data._worst_case import WorstCaseTask

Task = Annotated[
    RoughTask
    | TwoLevelTask
    | SmoothTask
    | WorstCaseTask
    | CompositionTask
    | FormulaTask
    | PythonTask
    | FileTask
    | DigitsTask
    | SemiSyntheticTask,
    Field(discriminator="kind"),
]

__all__ = [
    "HELD_AT",
    "Facts",
    "FileTask",
    "Source",
    "TableSource",
    "Task",
    "TextSource",
    "describe",
    "error_interval",
    "n_independent",
    "split",
    "split_at",
]
