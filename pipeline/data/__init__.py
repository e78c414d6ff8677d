"""Private. Tasks: where training, validation and test data come from.

A new task is one file and one member of `Task`.
"""

from typing import Annotated

from pydantic import Field

from pipeline.data._file import FileTask
from pipeline.data._formulas import FormulaTask
from pipeline.data._rough import RoughTask, TwoLevelTask
from pipeline.data._source import Facts, Source

Task = Annotated[RoughTask | TwoLevelTask | FormulaTask | FileTask, Field(discriminator="kind")]

__all__ = ["Facts", "FileTask", "Source", "Task"]
