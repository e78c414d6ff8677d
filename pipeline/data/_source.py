from dataclasses import dataclass, field
from typing import Any, Protocol

from pipeline.core import Dataset
from pipeline.files import Label

HELD_AT = 0.5
"""The value of all other inputs in `Facts.section`. At 0, a product would be flat."""


@dataclass(frozen=True)
class Facts:
    """What a report says about a task. A study's folder keeps it, so that the data is not needed again."""

    description: str
    seq_len: int
    d_token: int
    bayes_risk: float | None = None  # this and the margin are means over the posterior's draws
    max_samples: int | None = None
    n_test: int | None = None
    fingerprint: str | None = None
    names: dict[str, Any] = field(default_factory=dict)  # a file's columns, label and classes
    # The rest is empty where the posterior is unknown, and in folders of formats 1 and 2.
    formula: str = ""
    active_inputs: list[list[int]] = field(default_factory=list)  # each a token and a column
    section: list[float] = field(default_factory=list)  # the first draw's m as the first active input goes from -1 to 1
    margin: list[float] = field(default_factory=list)  # P(|m - 1/2| <= t) at even steps of t from 0 to 1/2
    # Folders of format 3 lack these too.
    test_file: str | None = None
    independent_test_rows: float | None = None  # what the test rows are worth, where they come in groups
    # And those of format 4 this.
    text_length: float | None = None  # the mean, in characters, if the samples are texts
    # And those of format 5 this.
    n_outside_test: int | None = None  # the rows of real data that are not for testing
    # And those of format 6 this.
    merged_levels: str = ""  # the note on categories that a fit to all those rows does not tell apart

    @property
    def classes(self) -> tuple[Label, ...]:
        return tuple(self.names.get("classes", (0, 1)))

    @property
    def n_encoders(self) -> int:
        """In one model."""
        return len(self.classes) if self.classes[2:] else 1


class Source(Protocol):
    """A task, opened with the study's seed. Draws that differ in `draw` are different data."""

    @property
    def facts(self) -> Facts: ...

    def at(self, n_samples: int, replicate: int) -> "Source":
        """The source for one size and one numbered replicate, since the posterior may change with either."""
        ...

    def training(self, n_samples: int, draw: int) -> Dataset: ...

    def validation(self, draw: int) -> Dataset:
        """Shares no sample with the training data of the same draw, nor with the test data."""
        ...

    def test(self) -> Dataset:
        """Shares no sample with any other data."""
        ...
