"""Real inputs with a known posterior: the rows of a user's table, and labels drawn from a composition."""

from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import BeforeValidator, Discriminator, Tag

from pipeline.core import Dataset, InputError, Tokens, derive_seed, did_you_mean
from pipeline.data import TableSource
from pipeline.files import KEYS, Reading, Samples, read_samples
from pipeline.schema import Text
from pipeline.tasks._composition import Component, refuse_large_trees, tag
from pipeline.tasks._known import REFERENCE_SIZE, KnownSource, Probabilities, Unlabelled
from pipeline.tasks._real import InAFile
from pipeline.tasks._synthetic import Draws, mention_draws
from pipeline.theory import Constraint, Input


def _refuse_lists(given: object) -> object:
    if isinstance(given, list | tuple):
        raise ValueError("a table's inputs are its columns; name them, as in `of: [width, depth]`")
    return given


_Column = Annotated[Text, BeforeValidator(_refuse_lists), Tag("<leaf>")]


class ColumnComponent(Component):
    of: tuple[Annotated[_Column | Annotated["ColumnComponent", Tag("<component>")], Discriminator(tag)], ...]
    """Its arguments: names of columns, or further components."""


class SemiSyntheticTask(Reading, InAFile):
    """A table's real rows, with labels that are drawn from a known function of its columns."""

    kind: Literal["semi_synthetic"]
    tree: Annotated[ColumnComponent, BeforeValidator(refuse_large_trees)]
    """The function's outermost component."""
    draws: Draws | None = None
    """How many such functions there are, which differ in their random signs. The seeds take them in turn. By default 1.
    """

    scaled: ClassVar[bool] = False
    """The inputs are in [-1, 1] already. Clipping them again would hide a part of the posterior from the learner."""

    exact: ClassVar[bool] = False
    """Real inputs may be discrete or crowd into a corner, where the posterior is easier than its pairs say."""

    control: ClassVar[bool] = False
    sets_its_rate: ClassVar[bool] = False
    within_constraint: ClassVar[bool] = True

    @property
    def constraint(self) -> Constraint:
        return self.tree.constraint

    def function_id(self, n_samples: int, replicate: int) -> str:
        return f"{self.kind}-{replicate % (self.draws or 1)}"

    def hierarchy(self, n_samples: int, replicate: int) -> None:
        """Where the columns lie is not known without the file."""

    def open(self, seed: int) -> KnownSource:
        samples = read_samples(self.path, self, KEYS)
        self._refuse_all_but_numbers(samples)
        places = {name: self._find(name, samples) for name in self.tree.leaves()}
        cells = np.apply_along_axis(_onto_interval, 0, samples.cells)
        rows = TableSource(replace(samples, cells=cells), self.path.name, seed)
        return KnownSource(_Posteriors(self, places, (len(cells), cells[0].size)), _Rows(rows, places, seed))

    def _refuse_all_but_numbers(self, samples: Samples) -> None:
        if samples.layout.text:
            raise InputError(f"task.path: {self.path.name} holds texts, and this task needs numbers; give a table")
        is_unfit = np.isnan(samples.cells).any(axis=0)
        is_unfit[:, list(samples.layout.levels)] = True
        if is_unfit.any():
            raise InputError(
                f"task.path: column {samples.layout.name(*np.argwhere(is_unfit)[0])!r} of {self.path.name} has "
                "categories or missing values, which a semi-synthetic task cannot use; list it in task.ignore"
            )

    def _find(self, name: str, samples: Samples) -> Input:
        layout = samples.layout
        inputs = {layout.name(*place): Input(*place) for place in np.ndindex(layout.seq_len, layout.n_cells)}
        if name == layout.label:
            raise InputError(f"task.tree: {name!r} is the label of {self.path.name}, which is left out; choose another")
        if name not in inputs:
            raise InputError(f"task.tree: {self.path.name} has no column {name!r}; {did_you_mean(name, inputs)}")
        if np.ptp(samples.cells[:, *inputs[name]]) == 0:
            raise InputError(f"task.tree: column {name!r} of {self.path.name} is constant; choose another")
        return inputs[name]


def _onto_interval(column: np.ndarray) -> np.ndarray:
    """Linear, so that skew and dependence remain. The outer 1% go to each end, lest they squeeze the rest."""
    for share in (0.01, 0):
        low, high = np.quantile(column, [share, 1 - share], method="nearest")
        if low < high:
            return np.interp(column, [low, high], [-1, 1])
    return np.zeros_like(column)


@dataclass(frozen=True)
class _Posteriors:
    task: SemiSyntheticTask
    places: dict[str, Input]
    shape: tuple[int, ...]

    @property
    def n_draws(self) -> int:
        return self.task.draws or 1

    @property
    def active_inputs(self) -> list[Input]:
        return list(self.places.values())

    def function_id(self, n_samples: int, replicate: int) -> str:
        return self.task.function_id(n_samples, replicate)

    def posterior(self, x: Tokens, n_samples: int = REFERENCE_SIZE, replicate: int = 0) -> Probabilities:
        return self.task.tree.hierarchy(self.places.__getitem__, replicate % self.n_draws)(x)

    def describe(self) -> str:
        return (
            f"{self.task.path.name}: {self.shape[0]:,} rows of {self.shape[1]} numbers, "
            f"with synthetic labels from a {self.task.tree.describe()}{mention_draws(self.n_draws)}"
        )

    def formula(self) -> str:
        return self.task.tree.formula(str) + "; each column is mapped linearly into [-1, 1]"


class _Rows:
    """The splits of the `file` task. Each draw has new noise, so a row that comes again has a new label."""

    def __init__(self, table: TableSource, places: dict[str, Input], seed: int) -> None:
        self._table = table
        self._seed = seed
        # Swapping two names in the header changes the posterior, though no number changes.
        columns = [token * table.layout.n_cells + column for token, column in places.values()]
        fingerprint = sha256(f"{table.facts.fingerprint} {columns}".encode())
        # Without names, since the models take the mapped columns and do not predict the table's classes.
        self.facts = replace(table.facts, fingerprint=fingerprint.hexdigest()[:16], names={})

    def training(self, n_samples: int, draw: int) -> Unlabelled:
        return self._with_noise(self._table.training(n_samples, draw), "training", n_samples, draw)

    def validation(self, draw: int) -> Unlabelled:
        return self._with_noise(self._table.validation(draw), "validation", draw)

    def test(self) -> Unlabelled:
        return self._test

    @cached_property
    def _test(self) -> Unlabelled:
        return self._with_noise(self._table.test(), "test")

    def _with_noise(self, rows: Dataset, *purpose: str | int) -> Unlabelled:
        return Unlabelled(rows.x, np.random.default_rng(derive_seed(self._seed, "labels", *purpose)).random(len(rows)))
