"""A user's rows, split for training, validation and testing."""

from collections.abc import Callable, Hashable, Iterator
from copy import copy
from dataclasses import replace
from hashlib import sha256
from itertools import islice
from statistics import fmean, median_low
from typing import Any, Self, TypeVar

import numpy as np

from pipeline.core import Dataset, InputError, Texts, derive_seed
from pipeline.data._source import Facts
from pipeline.data._splitting import folds, set_aside, split_at, split_into
from pipeline.data._uncertainty import n_independent
from pipeline.files import KEYS, Samples
from pipeline.model import Preprocessor, UserDataset
from pipeline.pretrained import Embedder, Embedding, States

TEST_SHARE = 0.2
N_FOLDS = 8
"""Of the rows outside the test part, so that one fold is as large as a draw's validation rows."""

_VALIDATION_SHARE = 0.1
_FEWEST_TRAINING_ROWS = 10
_PROBES = 5  # draws that show how many training rows whole groups leave
_CLASSES_NAMED = 4
_MOST_KEPT = 16  # splits, each of 8 bytes a row

_Value = TypeVar("_Value")


class TableSource:
    """The test rows are set aside once. Each draw splits the others afresh into training and validation rows.

    So draws differ even when n is all the training rows. Its x are cells, which a `Preprocessor` has yet to turn into
    an encoder's inputs.
    """

    embedder: Embedder | None = None  # whose states its cells are

    def __init__(self, samples: Samples, file_name: str, seed: int, test: tuple[str, int] | None = None) -> None:
        """`test` is the name of a test file, and the place at which its rows begin."""
        self.layout = samples.layout
        self._samples = samples
        self._seed = seed
        self._recent: dict[Hashable, Any] = {}
        if test:
            self._rest, self._test = split_at(samples, *test, seed, KEYS)
            self._n_validation = round(_VALIDATION_SHARE / (1 - TEST_SHARE) * len(self._rest))
        else:
            self._rest, self._test = split_into(3, samples, TEST_SHARE, seed, KEYS)
            self._n_validation = round(_VALIDATION_SHARE * len(samples))
        layout = samples.layout
        d_token, merged_levels = Preprocessor.preview(samples, self._rest)
        self.facts = Facts(
            describe(samples, file_name, test),
            seq_len=layout.seq_len,
            d_token=d_token,
            max_samples=self._usual_training_rows(file_name),
            n_test=len(self._test),
            fingerprint=_fingerprint(samples, test[1] if test else None),
            names={"columns": list(layout.columns), "label": layout.label, "classes": list(samples.classes)},
            test_file=test[0] if test else None,
            independent_test_rows=None if samples.groups is None else n_independent(samples, self._test),
            n_outside_test=len(self._rest),
            merged_levels=merged_levels,
        )

    def at(self, n_samples: int, replicate: int) -> "TableSource":
        return self

    def training(self, n_samples: int, draw: int) -> Dataset:
        """There are fewer than asked for if this draw's validation groups are large."""
        return self._take(self._split(draw)[0][:n_samples])

    def validation(self, draw: int, most: int | None = None) -> Dataset:
        return self._take(self._thinned(self._split(draw)[1], most))

    def test(self) -> Dataset:
        return self._recall("test", lambda: self._take(self._test))

    def folds(
        self, n_samples: int, draw: int, count: int, most: int | None = None
    ) -> Iterator[tuple[Dataset, Dataset]]:
        """The training and the validation data of this many of the `N_FOLDS`. No two validate on the same row."""
        each = folds(self._samples, self._rest, N_FOLDS, derive_seed(self._seed, "folds", draw))
        for kept, aside in self._recall(("folds", draw, count), lambda: list(islice(each, count))):
            yield self._take(kept[:n_samples]), self._take(self._thinned(aside, most))

    def outside_test(self) -> Dataset:
        """All other rows, in the order in which `hardmax fit` takes them."""
        return self._take(self._rest)

    def _split(self, draw: int) -> tuple[np.ndarray, np.ndarray]:
        seed = derive_seed(self._seed, "split", draw)
        return self._recall(("split", draw), lambda: set_aside(self._samples, self._rest, self._n_validation, seed))

    def _thinned(self, rows: np.ndarray, most: int | None) -> np.ndarray:
        """Drawn from all of them, as the first rows may be those of a few groups."""
        if not most or most >= len(rows):
            return rows
        rng = np.random.default_rng(derive_seed(self._seed, "thinned"))
        return rows[self._recall((len(rows), most), lambda: np.sort(rng.choice(len(rows), most, replace=False)))]

    def _recall(self, key: Hashable, compute: Callable[[], _Value]) -> _Value:
        """Splitting a large table takes far longer than a small fit, so a worker keeps what it used last."""
        self._recent[key] = value = self._recent.pop(key) if key in self._recent else compute()
        if len(self._recent) > _MOST_KEPT:
            del self._recent[next(iter(self._recent))]
        return value

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_recent": {}}

    def _take(self, rows: np.ndarray) -> Dataset:
        return replace(UserDataset.of(self._samples, rows, self.embedder), n_rows=len(self._rest))

    def _usual_training_rows(self, file_name: str) -> int:
        if self._samples.groups is None:
            return len(self._rest) - self._n_validation
        if (usual := median_low(len(self._split(draw)[0]) for draw in range(_PROBES))) < _FEWEST_TRAINING_ROWS:
            raise InputError(
                f"task.group: whole groups of {file_name} for testing and validation leave only {usual} training rows, "
                f"and a study needs {_FEWEST_TRAINING_ROWS}; add rows, or name a column with more groups"
            )
        return usual


def describe(samples: Samples, file_name: str, test: tuple[str, int] | None) -> str:
    layout, classes = samples.layout, samples.classes
    n_rows, n_words = test[1] if test else len(samples), len(layout.levels)
    kinds = {"number": layout.n_cells - n_words, "categorical column": n_words}
    cells = " and ".join(f"{count:,} {noun}{'s' * (count > 1)}" for noun, count in kinds.items() if count)
    noun = f"sequences of {layout.seq_len:,} tokens" if layout.seq_len > 1 else "rows"
    what = "texts" if layout.text else f"{noun} of {cells}"
    groups = "" if samples.groups is None else f" in {len(np.unique(samples.groups[:n_rows])):,} groups"
    named = f"the classes {', '.join(map(str, classes[:-1]))} and {classes[-1]}"
    return (
        f"{file_name}: {n_rows:,} {what}{groups}, "
        f"and {f'{len(classes)} classes' if classes[_CLASSES_NAMED:] else named}"
        + (f" in column {layout.label!r}" if layout.label else "")
        + (f"; tested on the {len(samples) - n_rows:,} of {test[0]}" if test else "")
    )


def _fingerprint(samples: Samples, n_training: int | None) -> str:
    """Stored studies have that of a plain table: its numbers and labels, and nothing else."""
    assert samples.labels is not None
    cells, layout = samples.cells, samples.layout
    checksum = sha256(np.where(np.isnan(cells), np.nan, cells).tobytes())  # NaN has many bit patterns
    checksum.update(samples.labels.astype(np.float64).tobytes())
    if layout.seq_len > 1 or layout.levels or n_training:
        checksum.update(repr((layout.seq_len, sorted(layout.levels.items()), n_training)).encode())
    if samples.groups is not None:
        checksum.update(samples.groups.astype(np.int64).tobytes())
    for text in () if samples.texts is None else samples.texts:
        checksum.update(text.encode() + b"\0")
    return checksum.hexdigest()[:16]


class TextSource(TableSource):
    """Its x are the texts themselves, until it is given their states for an encoder."""

    def __init__(
        self, samples: Samples, file_name: str, seed: int, test: tuple[str, int] | None, embedding: Embedding
    ) -> None:
        super().__init__(samples, file_name, seed, test)
        length = round(fmean(map(len, self.texts)), 1)
        self.facts = replace(self.facts, seq_len=embedding.seq_len, d_token=embedding.d_token, text_length=length)

    @property
    def texts(self) -> Texts:
        assert self._samples.texts is not None
        return self._samples.texts

    def embedded(self, embedder: Embedder, states: States) -> Self:
        source = copy(self)
        source.embedder, source._samples = embedder, replace(self._samples, cells=states, texts=None)
        return source

    def _take(self, rows: np.ndarray) -> Dataset:
        data = super()._take(rows)
        return data if self.embedder else Dataset(self.texts[rows], data.y, n_classes=data.n_classes)
