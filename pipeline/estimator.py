"""Private module of the public `SparseEncoderClassifier`."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from pipeline.core import Dataset, InputError, Scaling, Sizes
from pipeline.fit import Gradient, Grow, with_two_tokens

_TRAINERS: dict[str, Grow | Gradient] = {"grow": Grow(), "gradient": Gradient()}


class SparseEncoderClassifier(ClassifierMixin, BaseEstimator):
    """A sparse hard-attention encoder as a scikit-learn classifier, for two classes.

    X is [n, l, d], or [n, features] for a table, which is read as one token.

    Parameters
    ----------
    n_heads, n_copies, n_layers, max_nonzeros, d_ff : int or None
        The paper's h, I, N, L_n and d_ff. With all five set, the model grows until they are used up, as
        in a study. Otherwise those that are set are limits, and the trainer chooses the rest.
    trainer : "grow" or "gradient"
        `grow` is far more accurate. `gradient` is the control, in which no structure is designed in.
    device : "auto", "cpu", "cuda" or "cuda:1" and so on
        Where to train. "auto" is the GPU if PyTorch has one. The fitted encoder is on the CPU.
    random_state : int, RandomState or None
        The same integer gives the same model.

    Attributes
    ----------
    encoder_ : SparseEncoder
        Takes `encode(X)`. Its output, clipped to [0, 1], is the probability of `classes_[1]`.
    classes_ : the two labels, sorted.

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
        random_state: Any = None,
    ) -> None:
        self.n_heads = n_heads
        self.n_copies = n_copies
        self.n_layers = n_layers
        self.max_nonzeros = max_nonzeros
        self.d_ff = d_ff
        self.trainer = trainer
        self.device = device
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        trainer, device, given = self._checked_trainer(), self._checked_device(), self._checked_sizes()
        array, labels = validate_data(self, X, y, allow_nd=True, dtype=np.float64)
        check_classification_targets(labels)
        classes, is_second = np.unique(labels, return_inverse=True)
        if len(classes) != 2:
            count = "one class" if len(classes) == 1 else f"{len(classes)} classes"
            raise InputError(f"Only binary classification is supported. y has {count}; give it exactly two.")
        tokens = _as_tokens(array)
        scaling = Scaling.fit(tokens)
        data = Dataset(scaling(tokens), is_second.astype(np.float64))
        seed = int(check_random_state(self.random_state).randint(2**31))
        if len(given) == len(Sizes._fields):
            classifier = trainer.fit(data, Sizes(**given), seed, device)
        else:
            classifier = trainer.fit_choosing_sizes(data, given, seed, device)
        if classifier.note:
            warnings.warn(classifier.note, UserWarning, stacklevel=2)
        self.classes_, self._scaling, self.encoder_ = classes, scaling, classifier.encoder.cpu()
        return self

    def encode(self, X: ArrayLike) -> torch.Tensor:
        """X as `encoder_` takes it: clipped and standardised as in training, and of two tokens or more."""
        check_is_fitted(self, "encoder_")
        tokens = _as_tokens(validate_data(self, X, allow_nd=True, dtype=np.float64, reset=False))
        if tokens.shape[1:] != (expected := self._scaling.centre.shape):
            raise InputError(f"X has samples of shape {tokens.shape[1:]}; give it the {expected} of the fit")
        return torch.from_numpy(with_two_tokens(self._scaling(tokens)))

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The probability of each of `classes_`, from f(x) clipped to [0, 1]."""
        tokens = self.encode(X)
        second = self.encoder_(tokens).numpy(force=True).clip(0, 1)
        return np.column_stack([1 - second, second])

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Rule (19): the second class where f(x) >= 1/2."""
        is_second = self.predict_proba(X)[:, 1] >= 0.5
        return self.classes_[is_second.astype(int)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.three_d_array = True
        return tags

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


def _as_tokens(X: np.ndarray) -> np.ndarray:
    if X.ndim > 3 or not X.size:
        raise InputError(f"X has shape {X.shape}; give [n, l, d] or [n, features], with no empty axis")
    return X if X.ndim == 3 else X[:, None, :]
