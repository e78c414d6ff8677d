"""`tfidf`: multinomial logistic regression on the commonest n-grams, eqs. (20)-(22)."""

import heapq
import re
import sys
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from pipeline.core import Dataset, Mode, Sizes, Texts
from pipeline.learners._base import LIBRARY_GIGABYTES, Cost, Monitor, Workload
from pipeline.learners._classifier import Classifier
from pipeline.learners._gpu_use import GpuUse, GpuWork
from pipeline.learners._text._base import TextClassifier, TextLearner, n_scored
from pipeline.schema import Count, Number

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # in Thai, Japanese and Chinese, a character stands for a word
_MARKS = "".join(mark for mark in map(chr, range(0x2000)) if unicodedata.category(mark)[0] == "M")  # as Hindi's vowels
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[{_MARKS}])+")
_MOST_ITERATIONS = 100

Words = list[str]
Gram = tuple[str, ...]


class Tfidf(TextLearner):
    """Logistic regression on the TF-IDF weights of a text's n-grams."""

    kind: Literal["tfidf"] = "tfidf"
    features: Count = 500_000
    """So many of the commonest n-grams are kept."""
    longest: Annotated[Count, Field(le=10)] = 5
    """The most words in an n-gram."""
    penalty: Annotated[Number, Field(gt=0)] = 0.01
    """scikit-learn's 1/C. The paper states none."""

    left_open: ClassVar[str] = "The paper names no penalty. Here the squared weights are penalised, as in scikit-learn."

    @property
    def rates(self) -> dict[str, float]:
        return {"penalty": self.penalty}

    def describe(self) -> str:
        return (
            f"tfidf: multinomial logistic regression on the TF-IDF of up to {self.features:,} n-grams, "
            f"of 1 to {self.longest} words."
        )

    def cost(self, workload: Workload, sizes: Sizes, mode: Mode) -> Cost:
        per_text = self.longest * workload.text_length / 6
        grams = workload.n_samples * per_text
        weights = min(self.features, grams) * workload.n_encoders
        seconds = 1 + 2e-6 * n_scored(workload) * per_text + 2e-6 * (weights + grams * workload.n_encoders / 4)
        return Cost(seconds, LIBRARY_GIGABYTES + 1e-7 * weights + 2e-8 * grams)

    def gpu_use(self, workload: Workload, sizes: Sizes, mode: Mode) -> GpuUse:
        return GpuUse(GpuWork.nothing)

    def fit(
        self,
        data: Dataset,
        sizes: Sizes,
        seed: int,
        device: str = "cpu",
        monitor: Monitor | None = None,
        mode: Mode = Mode.use_up,
    ) -> Classifier:
        # Imported late: a config names its learner, and checking a config should not wait for scikit-learn.
        from sklearn.dummy import DummyClassifier
        from sklearn.linear_model import LogisticRegression

        features = Features(data.x, self.features, self.longest)
        regression = LogisticRegression(C=1 / self.penalty, solver="newton-cg", tol=1e-5, max_iter=_MOST_ITERATIONS)
        with warnings.catch_warnings(action="ignore"):
            fitted = regression if np.ptp(data.y) else DummyClassifier()
            fitted.fit(features.of_training, data.y, sample_weight=data.weights)

        def probabilities(texts: Texts) -> np.ndarray:
            each = np.zeros((len(texts), data.n_classes))  # few training rows may lack a class
            each[:, fitted.classes_.astype(int)] = fitted.predict_proba(features(texts))
            return each

        if fitted is not regression:
            return TextClassifier(probabilities, 1)
        nnz = int(np.count_nonzero(fitted.coef_) + np.count_nonzero(fitted.intercept_))
        note = f"logistic regression did not converge in {_MOST_ITERATIONS} iterations"
        return TextClassifier(probabilities, nnz, note if fitted.n_iter_.max() >= _MOST_ITERATIONS else "")


class Features:
    """The vocabulary and the document frequencies are those of the training texts."""

    def __init__(self, texts: Texts, n_features: int, longest: int) -> None:
        from sklearn.feature_extraction.text import CountVectorizer

        worded = _worded(texts)
        vocabulary = commonest(worded, n_features, longest) or [("",)]
        self._counter = CountVectorizer(analyzer=partial(_grams, longest=longest), vocabulary=vocabulary, dtype=float)
        counts = self._counter.transform(worded)
        self._idf = np.log(len(texts) / counts.getnnz(axis=0).clip(min=1))
        self.of_training = self._weighted(counts)

    def __call__(self, texts: Texts) -> Any:
        return self._weighted(self._counter.transform(_worded(texts)))

    def _weighted(self, counts: Any) -> Any:
        """The denominator of (20) is a text's count of all terms in the vocabulary."""
        from sklearn.preprocessing import normalize

        return normalize(counts, "l1").multiply(self._idf).tocsr().astype(np.float32)


def commonest(texts: Sequence[Words], n_features: int, longest: int) -> list[Gram]:
    """Ties go to the shorter n-gram, and then by the alphabet.

    None is commoner than its parts. So only those whose parts are still in the running are counted, where counting
    all would take tens of gigabytes at the paper's sizes.
    """
    kept: dict[Gram, int] = {}
    for length in range(1, longest + 1):
        grams = (gram for words in texts for gram in _of_length(words, length))
        counts = Counter(gram for gram in grams if length == 1 or (gram[:-1] in kept and gram[1:] in kept))
        rivals = (kept | counts).items()
        kept = dict(heapq.nsmallest(n_features, rivals, key=lambda pair: (-pair[1], len(pair[0]), pair[0])))
    return list(kept)


def _worded(texts: Texts) -> list[Words]:
    return [list(map(sys.intern, _WORD.findall(unicodedata.normalize("NFC", text.lower())))) for text in texts]


def _grams(words: Words, longest: int) -> Iterator[Gram]:
    for length in range(1, longest + 1):
        yield from _of_length(words, length)


def _of_length(words: Words, length: int) -> Iterator[Gram]:
    return zip(*(words[start:] for start in range(length)), strict=False)
