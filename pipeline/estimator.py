"""Private module of the public `SparseEncoderClassifier`."""

import warnings
from dataclasses import replace
from io import StringIO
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
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, validate_data

from pipeline.core import OPEN_SIZES, InputError, Mode, Sizes, write_atomically
from pipeline.engine import SparseEncoder, Together
from pipeline.files import Layout, Samples, as_texts, class_order, from_array, from_frame, from_symbols, is_frame
from pipeline.learners import TRAINERS, Learner, probabilities, with_two_tokens
from pipeline.model import (
    Decision,
    Model,
    Preprocessor,
    UserDataset,
    choose_device,
    class_weights,
    fit_model,
    on_uneven_weights,
    warn_of_ranges,
    weighted,
)
from pipeline.pretrained import Embedder, Embedding, anchored

_CHECKS: dict[str, Any] = {"allow_nd": True, "dtype": np.float64, "ensure_all_finite": "allow-nan"}


class SparseEncoderClassifier(ClassifierMixin, BaseEstimator):
    """A sparse hard-attention encoder as a scikit-learn classifier.

    X is [n, l, d], or [n, features] for a table, which is read as one token. Values may be missing. A DataFrame, of
    pandas or Polars, is read as a file is, and may have categories and dates. X may also be n strings, which are
    embedded. More than two classes get an encoder each.

    The first five parameters are the sizes of each encoder. Those that are set are upper limits, and the trainer
    chooses the rest. With all five set, the model grows until they are used up, as in a study of the theorem.

    Parameters
    ----------
    n_heads : int or None
        The paper's h: attention heads in a layer.
    n_copies : int or None
        The paper's I: copies of the input for each head, which are its room for intermediate values.
    n_layers : int or None
        The paper's N: layers.
    max_nonzeros : int or None
        The paper's L_n: nonzero weights. A small number gives a short formula.
    d_ff : int or None
        Hidden units in a layer.
    trainer : "grow" or "gradient"
        `grow` is far more accurate. `gradient` is the control, in which no structure is designed in.
    layout : "packed", "proof" or None
        For `grow`. Packed, `n_heads` and `d_ff` limit real heads and hidden units. In the proof's layout `n_heads`
        counts spline terms. None is packed, unless `n_heads`, `n_copies` or `d_ff` is set.
    pooling : bool or None
        For `grow` on sequences: whether it also looks for sums, maxima and selections over the positions. None is
        wherever the layout is packed.
    device : "auto", "cpu", "cuda" or "cuda:1" and so on
        Where to train. "auto" is the GPU if PyTorch has one and the fit is large. The fitted encoder is on the CPU.
    embedding : str, dict or None
        For texts: a Hugging Face model's name or folder, or the keys of a config's `task.embedding`.
    symbols : True, str, list of str or None
        Read strings, such as DNA, with a token for each character. True if X is n strings, or else a DataFrame's
        columns that hold them.
    class_weight : "balanced", dict or None
        How much a row of each class counts in training, by label. Balanced, all classes count the same in all. The
        probabilities are then those of a population with the classes in these proportions.
    pos_label : a label or None
        The class that `threshold` is for. Of two classes, None is `classes_[1]`.
    threshold : float or None
        `predict` says `pos_label` from this probability on, and otherwise the likeliest of the other classes. None is
        the likeliest of all. It may be changed after the fit.
    random_state : int, RandomState or None
        The same integer gives the same model, which is also that of `hardmax fit --seed` on the same rows.

    Attributes
    ----------
    encoder_ : SparseEncoder
        For two classes. Takes `encode(X)`. Its output, clipped to [0, 1], is the probability of `classes_[1]`.
    encoders_ : list of SparseEncoder
        That one, or one for each of more classes.
    classes_ : array
        The labels, sorted.
    feature_importances_ : array
        For each column of a table, or each of the d of a sequence: how far the probabilities move when it takes
        another training row's value. They add up to 1.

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
        layout: str | None = None,
        pooling: bool | None = None,
        device: str = "auto",
        embedding: str | PathLike[str] | dict[str, Any] | None = None,
        symbols: bool | str | list[str] | None = None,
        class_weight: str | dict[Any, float] | None = None,
        pos_label: Any = None,
        threshold: float | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_heads = n_heads
        self.n_copies = n_copies
        self.n_layers = n_layers
        self.max_nonzeros = max_nonzeros
        self.d_ff = d_ff
        self.trainer = trainer
        self.layout = layout
        self.pooling = pooling
        self.device = device
        self.embedding = embedding
        self.symbols = symbols
        self.class_weight = class_weight
        self.pos_label = pos_label
        self.threshold = threshold
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit, and return this classifier.

        Parameters
        ----------
        X : array, DataFrame or strings
            The samples.
        y : array of shape [n]
            Their labels.
        sample_weight : array of shape [n] or None
            How much each sample counts. Only the ratios matter, so weights add no evidence: to say that a row was seen
            many times, repeat it.
        """
        learner, device, sizes = self._checked_trainer(), choose_device(self.device, "device"), self._checked_sizes()
        samples, labels, embedder = self._read_training(X, y, device)
        check_classification_targets(labels)
        classes, places = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise InputError("y has one class; give it two or more")
        order = class_order(classes.tolist())  # as from a file, or of two classes the other might be fitted
        samples = replace(samples, labels=np.argsort(order)[places], classes=tuple(classes[order].tolist()))
        samples = replace(samples, weights=_checked_weights(sample_weight, len(labels)))
        by_class = class_weights(self.class_weight, samples.classes, "class_weight")
        training = weighted(UserDataset.of(samples, np.arange(len(samples)), embedder), by_class)
        self._decision(classes)  # so that a mistake in it costs no fit
        mode = Mode.at_most if None in (getattr(self, name) for name in Sizes._fields) else Mode.use_up
        model = fit_model(training, learner, sizes, mode, self._seed(), device)
        for note in filter(None, [on_uneven_weights(training), model.preprocessor.note, model.classifier.note]):
            warnings.warn(note, UserWarning, stacklevel=2)
        return self._holding(model.with_effects(training), classes[order])

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model to a safetensors file, which `load`, `hardmax predict` and `hardmax explain` take.

        Parameters
        ----------
        path : str or path
            Such as "model.safetensors". It is written whole or not at all.
        """
        check_is_fitted(self, "encoders_")
        classes = tuple(label.item() if isinstance(label, np.generic) else label for label in self.classes_)
        if self.classes_.dtype.kind in "mM" or not all(isinstance(label, str | int | float) for label in classes):
            raise InputError(f"a file cannot hold labels such as {self.classes_[0]!r}; fit on texts or numbers")
        preprocessor = replace(self._preprocessor, layout=self._layout)
        model = Model.of_encoders((encoder._current() for encoder in self.encoders_), preprocessor, classes)
        model = replace(model, effects=self._effects, decision=self._decision(self.classes_))
        write_atomically(Path(path), model.serialize())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a fitted classifier. A file holds `pos_label` and `threshold`; other parameters have their defaults.

        Parameters
        ----------
        path : str or path
            A file from `save` or from `hardmax fit`, or a study's folder for its winner.
        """
        from pipeline.analysis import load_model  # slow, and of no use in fitting

        model = load_model(Path(path), "path")
        labels, layout, (positive, threshold) = _as_labels(model), model.layout, model.decision
        pos_label = None if positive is None else labels.tolist()[positive]
        classifier = cls(pos_label=pos_label, threshold=threshold)._holding(model, labels)
        if not layout.text:
            n_unnamed = layout.seq_len if layout.seq_len > 1 else layout.n_cells
            classifier.n_features_in_ = len(layout.columns) or n_unnamed
        if layout.columns and not layout.text:
            classifier.feature_names_in_ = np.array(layout.columns, dtype=object)
        return classifier

    @property
    def encoder_(self) -> SparseEncoder:
        if len(self.encoders_) > 1:
            raise AttributeError("encoder_ is for two classes; encoders_ has one for each class")
        return self.encoders_[0]

    @encoder_.setter
    def encoder_(self, encoder: SparseEncoder) -> None:
        self.encoders_ = [encoder]

    @property
    def feature_importances_(self) -> np.ndarray:
        check_is_fitted(self, "encoders_")
        if not self._effects:
            raise AttributeError("feature_importances_ is not for texts, nor for a model of release 0.5.0 or earlier")
        importances = np.zeros(self._preprocessor.layout.n_cells)
        for column in self._effects.columns:
            importances[column.cell] = column.importance
        return importances / (importances.sum() or 1)

    def encode(self, X: ArrayLike) -> torch.Tensor:
        """X as the encoders take it: prepared as in training, and of two tokens or more.

        Parameters
        ----------
        X : array, DataFrame or strings
            The samples, in a form that `fit` takes. A DataFrame's columns are matched by name.
        """
        check_is_fitted(self, "encoders_")
        samples = self._read(X)
        return torch.from_numpy(with_two_tokens(self._preprocessor(samples.cells, samples.layout, samples.lengths)))

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The probability of each of `classes_`: f(x) clipped to [0, 1], and of several divided by their sum.

        Parameters
        ----------
        X : array, DataFrame or strings
            The samples, in a form that `fit` takes. A DataFrame's columns are matched by name.
        """
        check_is_fitted(self, "encoders_")
        warn_of_ranges(self._preprocessor, samples := self._read(X))
        batches = self._preprocessor.in_batches(samples.cells, samples.layout, samples.lengths)
        f = np.concatenate([self._together(self.encoders_, torch.from_numpy(with_two_tokens(x))) for x in batches])
        return probabilities(f if self.encoders_[1:] else f[:, 0])

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The likeliest class, unless there is a `threshold`. Of two, that is rule (19): the second if f(x) >= 1/2.

        Parameters
        ----------
        X : array, DataFrame or strings
            The samples, in a form that `fit` takes. A DataFrame's columns are matched by name.
        """
        each = self.predict_proba(X)
        return self.classes_[self._decision(self.classes_)(each)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        if scaling := state.pop("_scaling", None):  # up to 0.3.0: one encoder, and no missing values
            state["encoders_"] = [state.pop("encoder_")]
            state["_preprocessor"] = Preprocessor(Layout(*scaling.centre.shape), scaling.centre, (), scaling)
        if "_preparation" in state:  # its name up to 0.5.0
            state["_preprocessor"] = state.pop("_preparation")
        newer = ["layout", "pooling", "embedding", "symbols", "class_weight", "pos_label", "threshold", "_effects"]
        super().__setstate__(dict.fromkeys(newer) | state | {"_together": Together()})

    def _read_training(self, X: ArrayLike, y: ArrayLike, device: str) -> tuple[Samples, np.ndarray, Embedder | None]:
        y = _plain_labels(y)
        has_symbols = self.symbols is not None and self.symbols is not False
        if has_symbols and self.embedding is not None:
            raise InputError("symbols and embedding are two ways to read strings; give one of the two")
        if not has_symbols and (texts := as_texts(X, is_wanted=self.embedding is not None)) is not None:
            check_consistent_length(texts, labels := validate_data(self, y=y))
            embedder = Embedder.of(self._checked_embedding(), "embedding")
            return Samples(Layout(1, 0, text=True), embedder(texts, device)), labels, embedder
        if not has_symbols and (not is_frame(X) or _is_a_bare_array(X)):
            _refuse_words(X)
            array, labels = validate_data(self, X, y, **_CHECKS)
            return from_array(array), labels, None
        samples, labels = from_symbols(X, self.symbols) if has_symbols else from_frame(X), validate_data(self, y=y)
        check_consistent_length(validate_data(self, X, skip_check_array=True), labels)
        return samples, labels, None

    def _read(self, X: ArrayLike) -> Samples:
        layout = self._layout
        if reduction := self._preprocessor.reduction:
            texts = from_frame(X, layout).texts if is_frame(X) and np.shape(X)[1] > 1 else as_texts(X, is_wanted=True)
            assert texts is not None
            return Samples(layout, reduction.embedder(texts, "auto"))
        if is_frame(X):
            return from_frame(X, layout)
        if layout.symbols and layout.n_cells == 1:
            return from_symbols(X, True, layout)
        if layout.levels:
            raise InputError("the fit had categorical columns; give X as a DataFrame with the same columns")
        if layout.columns or getattr(X, "ndim", 2) == 3:  # of sequences, our own message says more
            return from_array(check_array(X, **_CHECKS), layout)
        return from_array(validate_data(self, X, reset=False, **_CHECKS), layout)

    @property
    def _layout(self) -> Layout:
        """Earlier releases kept the names of a frame of numbers only where scikit-learn does."""
        layout = self._preprocessor.layout
        if layout.columns or layout.text or not hasattr(self, "feature_names_in_"):
            return layout
        names = tuple(name.strip() for name in self.feature_names_in_)
        return replace(layout, columns=names, all_columns=names)

    def _holding(self, model: Model, classes: np.ndarray) -> Self:
        """The encoders are kept as modules, which a user may train further. scikit-learn needs the classes sorted."""
        order = np.argsort(classes).tolist()
        if model.encoders[1:]:
            encoders = [model.encoders[place] for place in order]
        else:
            encoders = [model.encoders[0].complement() if order[0] else model.encoders[0]]
        self.classes_, self._preprocessor = classes[order], model.preprocessor
        self._effects = model.effects and model.effects.with_classes(order)
        self.encoders_, self._together = [SparseEncoder(weights) for weights in encoders], Together()
        return self

    def _decision(self, classes: np.ndarray) -> Decision:
        return Decision().given(self.pos_label, self.threshold, classes.tolist(), ("pos_label", "threshold"))

    def _seed(self) -> int:
        generator = check_random_state(self.random_state)
        return int(self.random_state if isinstance(self.random_state, Integral) else generator.randint(2**31))

    def _checked_trainer(self) -> Learner:
        if self.trainer not in list(TRAINERS):
            raise InputError(f"trainer is {self.trainer!r}; choose from {', '.join(map(repr, TRAINERS))}")
        given = {name: value for name in ("layout", "pooling") if (value := getattr(self, name)) is not None}
        if given and self.trainer != "grow":
            raise InputError(f"{next(iter(given))} is for the trainer 'grow'; leave it out")
        if self.layout not in (None, "packed", "proof") or self.pooling not in (None, True, False):
            raise InputError("layout is 'packed', 'proof' or None, and pooling True, False or None; give one of those")
        if self.pooling and self.layout == "proof":
            raise InputError("the proof's layout has no pooled terms; set layout to 'packed', or pooling to False")
        return TRAINERS[self.trainer].model_copy(update=given)

    def _checked_embedding(self) -> Embedding:
        given = {"model": self.embedding} if isinstance(self.embedding, str | PathLike) else self.embedding or {}
        if isinstance(given, dict) and isinstance(name := given.get("model"), str | PathLike):
            given = given | {"model": anchored(fspath(name), Path())}
        try:
            return Embedding.model_validate(given)
        except ValidationError as error:
            problem = error.errors()[0]
            key = " ".join(map(str, problem["loc"]))
            raise InputError(f"embedding is {self.embedding!r}; {key}: {problem['msg']}") from None

    def _checked_sizes(self) -> Sizes:
        given = {name: getattr(self, name) for name in Sizes._fields if getattr(self, name) is not None}
        for name, size in given.items():
            if not isinstance(size, Integral) or isinstance(size, bool) or int(size) < 1:
                raise InputError(f"{name} is {size!r}; give a whole number from 1 up, or None to have it chosen")
        return OPEN_SIZES._replace(**{name: int(size) for name, size in given.items()})


def _refuse_words(X: Any) -> None:
    if isinstance(X, np.ndarray) and X.dtype.kind in "OU":
        try:
            X.astype(np.float64)
        except ValueError as error:
            raise InputError(f"X is an array that has words ({error}); give a DataFrame for categories") from error


def _plain_labels(y: Any) -> Any:
    """scikit-learn would make floats of pandas' own types, and not know numbers that are held as objects."""
    if is_frame(y) and y.shape[1] == 1:
        return _plain_labels(y[y.columns[0]])[:, None]
    if not hasattr(y, "to_numpy"):
        return y
    if (missing := pd.isna(labels := np.asarray(y))).any():
        raise InputError(f"y has no label in row {np.argwhere(missing)[0, 0]}; fill it in, or remove the row")
    if labels.size and isinstance(labels.flat[0], pd.Interval):
        raise InputError("y has intervals; give y.astype(str), or name them with the labels of pandas.cut")
    return pd.Series(labels).infer_objects().to_numpy() if labels.ndim == 1 else labels


def _checked_weights(given: ArrayLike | None, n: int) -> np.ndarray | None:
    if given is None:
        return None
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n,):
        raise InputError(f"sample_weight has shape {weights.shape}; give one number for each of the {n:,} samples")
    if weights.min() < 0 or not weights.any():
        raise InputError("sample_weight has negative numbers, or only zeros; give weights from 0 up, and some above 0")
    return weights


def _as_labels(model: Model) -> np.ndarray:
    """A text file's labels are stored as they were written. They come back as pandas would read them."""
    labels = np.array(model.classes)
    if model.layout.label and labels.dtype.kind == "U":
        column = StringIO(pd.Series(labels).to_csv(index=False))
        if (read := pd.read_csv(column, na_filter=False).iloc[:, 0]).is_unique and read.dtype.kind in "bif":
            return read.to_numpy()
    return labels


def _is_a_bare_array(frame: Any) -> bool:
    """As `DataFrame(array)` is. To scikit-learn its columns have no names."""
    is_unnamed = not any(isinstance(name, str) for name in frame.columns)
    return is_unnamed and all(dtype.kind in "biuf" for dtype in frame.dtypes)
