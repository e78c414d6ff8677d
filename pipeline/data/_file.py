"""A user's table as a task."""

from hashlib import sha256
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
from pydantic import StrictBool

from pipeline.core import Dataset, InputError, derive_seed
from pipeline.data._source import Facts
from pipeline.data._table import Table, read_table
from pipeline.schema import Schema, Text
from pipeline.theory import Constraint

_TEST_SHARE = 0.2
_VALIDATION_SHARE = 0.1
_FEWEST_PER_CLASS = 10


class FileTask(Schema):
    kind: Literal["file"]
    path: Path
    label: Text | None = None
    header: StrictBool | None = None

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

    def open(self, seed: int) -> "TableSource":
        return TableSource(read_table(self.path, self.label, self.header), self.path.name, seed)


class TableSource:
    """The test rows are set aside once. Each draw splits the others afresh into training and validation rows.

    So draws differ even when n is all the training rows. Every split is stratified.
    """

    def __init__(self, table: Table, file_name: str, seed: int) -> None:
        for name, count in zip(table.classes, np.bincount(table.labels), strict=True):
            if count < _FEWEST_PER_CLASS:
                raise InputError(
                    f"task.path: class {name!r} has only {count} rows in {file_name}; "
                    f"a split needs at least {_FEWEST_PER_CLASS} of each class"
                )
        self._seed = seed
        rows = Dataset(table.features[:, None, :], table.labels.astype(np.float64))
        order = _stratified_order(rows.y, derive_seed(seed, "test"))
        n_test, self._n_validation = round(_TEST_SHARE * len(rows)), round(_VALIDATION_SHARE * len(rows))
        self._test, self._rest = rows.take(order[:n_test]), rows.take(order[n_test:])
        self.facts = Facts(
            f"{file_name}: {len(rows):,} rows of {len(table.columns)} numbers, "
            f"and the classes {table.classes[0]} and {table.classes[1]} in column {table.label!r}",
            seq_len=1,
            d_token=len(table.columns),
            max_samples=len(self._rest) - self._n_validation,
            n_test=n_test,
            fingerprint=sha256(rows.x.tobytes() + rows.y.tobytes()).hexdigest()[:16],
            names={"columns": table.columns, "label": table.label, "classes": table.classes},
        )

    def at(self, n_samples: int, replicate: int) -> "TableSource":
        return self

    def training(self, n_samples: int, draw: int) -> Dataset:
        return self._rest.take(self._order(draw)[self._n_validation :][:n_samples])

    def validation(self, draw: int) -> Dataset:
        return self._rest.take(self._order(draw)[: self._n_validation])

    def test(self) -> Dataset:
        return self._test

    def _order(self, draw: int) -> np.ndarray:
        return _stratified_order(self._rest.y, derive_seed(self._seed, "split", draw))


def _stratified_order(y: np.ndarray, seed: int) -> np.ndarray:
    """A random order in which every run of rows has the classes in their overall proportions."""
    rng = np.random.default_rng(seed)
    share = np.empty(len(y))
    for label in (0, 1):
        rows = np.flatnonzero(y == label)
        share[rows] = (rng.permutation(len(rows)) + 0.5) / len(rows)
    return np.argsort(share, kind="stable")
