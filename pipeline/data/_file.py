"""A user's data as a task."""

from pathlib import Path
from typing import ClassVar, Literal

from pipeline.core import InputError
from pipeline.data._table_source import TableSource
from pipeline.data._text_source import TextSource
from pipeline.files import KEYS, Reading, read_pair, read_samples
from pipeline.pretrained import Embedding, GivenEmbedding
from pipeline.schema import Schema
from pipeline.theory import Constraint


class InAFile(Schema):
    """As a later base, it puts these keys before those of `Reading` in config.yaml."""

    kind: str
    path: Path


class RealTask(Schema):
    kind: str

    scaled: ClassVar[bool] = True
    exact: ClassVar[bool] = False
    control: ClassVar[bool] = False

    @property
    def constraint(self) -> Constraint:
        """Unknown for real data. Twice-differentiable functions of pairs is the assumption made."""
        return Constraint(((2, 2),))

    def function_id(self, n_samples: int, replicate: int) -> str:
        return self.kind

    def hierarchy(self, n_samples: int, replicate: int) -> None:
        """The posterior is unknown."""


class FileTask(Reading, InAFile, RealTask):
    kind: Literal["file"]
    test: Path | None = None
    embedding: GivenEmbedding | None = None  # by which an encoder reads texts

    def open(self, seed: int) -> TableSource:
        if self.test:
            samples, n_training = read_pair(self.path, self.test, self, KEYS)
            test = self.test.name, n_training
        else:
            samples, test = read_samples(self.path, self, KEYS), None
        if samples.layout.text:
            return TextSource(samples, self.path.name, seed, test, self.embedding or Embedding())
        if self.embedding:
            raise InputError(
                f"task.embedding: {self.path.name} was not found to hold texts; name them in task.text, or remove this"
            )
        return TableSource(samples, self.path.name, seed, test)
