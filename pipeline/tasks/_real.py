"""Tasks of real data, whose posterior is unknown: a user's file, and scikit-learn's digits."""

from pathlib import Path
from typing import ClassVar, Literal

from pipeline.core import InputError
from pipeline.data import TableSource, TextSource
from pipeline.files import KEYS, Layout, Reading, Samples, read_pair, read_samples
from pipeline.pretrained import Embedding, GivenEmbedding
from pipeline.schema import Schema
from pipeline.theory import Constraint


class InAFile(Schema):
    """As a later base, it puts these keys before those of `Reading` in config.yaml."""

    kind: str
    path: Path
    """The data file."""


class RealTask(Schema):
    kind: str

    scaled: ClassVar[bool] = True
    exact: ClassVar[bool] = False
    control: ClassVar[bool] = False
    sets_its_rate: ClassVar[bool] = False
    within_constraint: ClassVar[bool] = True  # by assumption

    @property
    def constraint(self) -> Constraint:
        """Unknown for real data. Twice-differentiable functions of pairs is the assumption made."""
        return Constraint(((2, 2),))

    def function_id(self, n_samples: int, replicate: int) -> str:
        return self.kind

    def hierarchy(self, n_samples: int, replicate: int) -> None:
        """The posterior is unknown."""


class FileTask(Reading, InAFile, RealTask):
    """Your own data: a table, or a set of sequences or texts."""

    kind: Literal["file"]
    test: Path | None = None
    """A second file, which is then the test set."""
    embedding: GivenEmbedding | None = None
    """For texts: how a pretrained model turns them into numbers."""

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


class DigitsTask(RealTask):
    """Images of handwritten digits, which need no download.

    A token is a row of pixels. The columns have the names that `load_digits(as_frame=True)` gives them.
    """

    kind: Literal["digits"]

    def open(self, seed: int) -> TableSource:
        from sklearn.datasets import load_digits  # slow to import

        digits = load_digits()
        columns = tuple(digits.feature_names)
        layout = Layout(8, 8, columns, label="target", all_columns=(*columns, "target"))
        samples = Samples(layout, digits.images, digits.target, tuple(digits.target_names.tolist()))
        return TableSource(samples, "scikit-learn's digits", seed)
