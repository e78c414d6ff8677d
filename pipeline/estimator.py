"""Private module of the public `SparseEncoderClassifier`."""

import warnings
from numbers import Integral
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from pydantic import ValidationError
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from pipeline.core import Dataset, InputError, Sizes
from pipeline.engine import SparseEncoder
from pipeline.files import Layout, Samples, from_frame
from pipeline.learners import (
    EncoderClassifier,
    Gradient,
    Grow,
    OneAgainstRest,
    likeliest,
    probabilities,
    with_two_tokens,
)
from pipeline.model import MOST_LEVELS, Preprocessor
from pipeline.pretrained import Embedder, Embedding, anchored

_TRAINERS: dict[str, Grow | Gradient] = {"grow": Grow(), "gradient": Gradient()}
_CHECKS: dict[str, Any] = {"allow_nd": True, "dtype": np.float64, "ensure_all_finite": "allow-nan"}


class SparseEncoderClassifier(ClassifierMixin, BaseEstimator):
    """A sparse hard-attention encoder as a scikit-learn classifier.

    X is [n, l, d], or [n, features] for a table, which is read as one token. Values may be missing, and a DataFrame
    may have categorical columns. X may also be n strings, which are embedded. More than two classes get an encoder
    each, against the rest.

    Parameters
    ----------
    n_heads, n_copies, n_layers, max_nonzeros, d_ff : int or None
        The paper's h, I, N, L_n and d_ff, of each encoder. With all five set, the model grows until they are used up,
        as in a study. Otherwise those that are set are limits, and the trainer chooses the rest.
    trainer : "grow" or "gradient"
        `grow` is far more accurate. `gradient` is the control, in which no structure is designed in.
    device : "auto", "cpu", "cuda" or "cuda:1" and so on
        Where to train. "auto" is the GPU if PyTorch has one. The fitted encoder is on the CPU.
    embedding : str, dict or None
        For texts: a Hugging Face model's name or folder, or the keys of a config's `task.embedding`.
    random_state : int, RandomState or None
        The same integer gives the same model.

    Attributes
    ----------
    encoder_ : SparseEncoder
        For two classes. Takes `encode(X)`. Its output, clipped to [0, 1], is the probability of `classes_[1]`.
    encoders_ : list of SparseEncoder
        That one, or one for each of more classes.
    classes_ : the labels, sorted.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(-1, 1, (2000, 4, 2))
    >>> y = X[:, 0, 0] * X[:, 2, 1] > 0
    >>> model = SparseEncoderClassifier(max_nonzeros=100, random_state=0).fit(X, y)
    >>> model.encoder_.nnz <= 100 and model.score(X, y) > 0.95
    True
    """

    def __init__(
        self,
        *,
        n_heads: int | None = None,
        n_copies: int | None = None,
        n_layers: int | None = None,
        max_nonzeros: int | None = None,
        d_ff: int | None = None,
        trainer: str = "grow",
        device: str = "auto",
        embedding: str | PathLike[str] | dict[str, Any] | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_heads = n_heads
        self.n_copies = n_copies
        self.n_layers = n_layers
        self.max_nonzeros = max_nonzeros
        self.d_ff = d_ff
        self.trainer = trainer
        self.device = device
        self.embedding = embedding
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        trainer, device, given = self._checked_trainer(), self._checked_device(), self._checked_sizes()
        embedder = None
        if (texts := _as_texts(X, is_wanted=self.embedding is not None)) is not None:
            check_consistent_length(texts, labels := validate_data(self, y=y))
            embedder = Embedder.of(self._checked_embedding(), "embedding")
            samples = Samples(Layout(1, 0, text=True), embedder(texts, device))
        elif isinstance(X, pd.DataFrame) and _has_categories(X):
            samples, labels = from_frame(X), validate_data(self, y=y)
            check_consistent_length(validate_data(self, X, skip_check_array=True), labels)
            if X.shape[1] == 1 and X.iloc[:, 0].nunique() > max(MOST_LEVELS, len(X) / 2):
                warnings.warn("X is read as categories; if it is texts, give the column as a Series", stacklevel=2)
        else:
            array, labels = validate_data(self, X, y, **_CHECKS)
            samples = _as_samples(array)
        check_classification_targets(labels)
        classes, places = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise InputError("y has one class; give it two or more")
        preprocessor = Preprocessor.fit(samples.cells, samples.layout, embedder)
        seed = int(check_random_state(self.random_state).randint(2**31))

        def fit_one(data: Dataset) -> EncoderClassifier:
            if len(given) == len(Sizes._fields):
                return trainer.fit(data, Sizes(**given), seed, device)
            return trainer.fit_choosing_sizes(data, given, seed, device)

        data = Dataset(preprocessor(samples.cells, samples.layout), places.astype(np.float64))
        classifier = OneAgainstRest.fit(data, len(classes), fit_one)
        if classifier.note:
            warnings.warn(classifier.note, UserWarning, stacklevel=2)
        self.classes_, self._preparation = classes, preprocessor
        self.encoders_ = [SparseEncoder(weights) for weights in classifier.encoders]
        return self

    @property
    def encoder_(self) -> SparseEncoder:
        if len(self.encoders_) > 1:
            raise AttributeError("encoder_ is for two classes; encoders_ has one for each class")
        return self.encoders_[0]

    @encoder_.setter
    def encoder_(self, encoder: SparseEncoder) -> None:
        self.encoders_ = [encoder]

    def encode(self, X: ArrayLike) -> torch.Tensor:
        """X as the encoders take it: prepared as in training, and of two tokens or more."""
        check_is_fitted(self, "encoders_")
        layout = self._preparation.layout
        if reduction := self._preparation.reduction:
            texts = _as_texts(X, is_wanted=True)
            return torch.from_numpy(with_two_tokens(self._preparation(reduction.embedder(texts), layout)))
        if not layout.columns:
            if isinstance(X, pd.DataFrame) and "O" in {dtype.kind for dtype in X.dtypes}:
                X = X.mask(X.isna(), np.nan)  # pandas.NA is no float
            samples = _as_samples(validate_data(self, X, reset=False, **_CHECKS))
        elif isinstance(X, pd.DataFrame):
            samples = from_frame(X, layout)
        else:
            raise InputError("the fit had categorical columns; give X as a DataFrame with the same columns")
        if (shape := samples.cells.shape[1:]) != (expected := (layout.seq_len, layout.n_cells)):
            raise InputError(f"X has samples of shape {shape}; give it the {expected} of the fit")
        return torch.from_numpy(with_two_tokens(self._preparation(samples.cells, samples.layout)))

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The probability of each of `classes_`: f(x) clipped to [0, 1], and of several divided by their sum."""
        tokens = self.encode(X)
        each = [encoder(tokens).numpy(force=True) for encoder in self.encoders_]
        return probabilities(np.column_stack(each) if each[1:] else each[0])

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The likeliest class. Of two, that is rule (19): the second where f(x) >= 1/2."""
        places = likeliest(self.predict_proba(X))
        return self.classes_[places]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        if scaling := state.pop("_scaling", None):  # up to 0.3.0: one encoder, and no missing values
            state["encoders_"] = [state.pop("encoder_")]
            state["_preparation"] = Preprocessor(Layout(*scaling.centre.shape), scaling.centre, (), scaling)
        super().__setstate__({"embedding": None} | state)  # up to 0.4.0 there was none

    def _checked_trainer(self) -> Grow | Gradient:
        return _TRAINERS[_chosen("trainer", self.trainer, list(_TRAINERS))]

    def _checked_device(self) -> str:
        gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
        device = str(self.device) if isinstance(self.device, torch.device) else self.device
        if not gpus and str(device).startswith("cuda"):
            raise InputError(f"device is {device!r}, but PyTorch finds no GPU; choose 'cpu', or install a CUDA build")
        if _chosen("device", device, ["auto", "cpu", "cuda", *gpus]) == "auto":
            return "cuda" if torch.cuda.is_available() else "cpu"
        return device

    def _checked_embedding(self) -> Embedding:
        given = {"model": self.embedding} if isinstance(self.embedding, str | PathLike) else self.embedding or {}
        if isinstance(given, dict) and isinstance(name := given.get("model"), str | PathLike):
            given = given | {"model": anchored(fspath(name), Path())}
        try:
            return Embedding.model_validate(given)
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(
                f"embedding is {self.embedding!r}; {' '.join(map(str, problem['loc']))}: {problem['msg']}"
            ) from None

    def _checked_sizes(self) -> dict[str, int]:
        """Those that are set."""
        given = {name: getattr(self, name) for name in Sizes._fields if getattr(self, name) is not None}
        for name, size in given.items():
            if not isinstance(size, Integral) or isinstance(size, bool) or int(size) < 1:
                raise InputError(f"{name} is {size!r}; give a whole number from 1 up, or None to have it chosen")
        return {name: int(size) for name, size in given.items()}


def _chosen(name: str, given: str, choices: list[str]) -> str:
    if given not in choices:
        raise InputError(f"{name} is {given!r}; choose from {', '.join(map(repr, choices))}")
    return given


def _as_texts(X: ArrayLike, is_wanted: bool) -> Any:
    """A column counts as texts only if they are wanted, since it may as well be categories."""
    if not is_wanted and not (isinstance(X, list | tuple) or getattr(X, "ndim", 0) == 1):
        return None
    if is_wanted or any(isinstance(one, str) for one in X):  # type: ignore[union-attr]
        cells = np.asarray(X, dtype=object)
        texts = np.where(pd.isna(cells), "", cells).ravel()
        if cells.shape in ((len(texts),), (len(texts), 1)) and len(texts) and all(isinstance(t, str) for t in texts):
            return texts
    if is_wanted:
        raise InputError("X has to be texts for an embedding; give a list, a Series or one column of strings")
    return None


def _has_categories(frame: pd.DataFrame) -> bool:
    try:
        frame.astype(np.float64)
    except (TypeError, ValueError):
        return True
    return not frame.select_dtypes("category").columns.empty


def _as_samples(X: np.ndarray) -> Samples:
    if X.ndim > 3 or not X.size:
        raise InputError(f"X has shape {X.shape}; give [n, l, d] or [n, features], with no empty axis")
    cells = X if X.ndim == 3 else X[:, None, :]
    return Samples(Layout(*cells.shape[1:]), cells)
