"""A user's cells as logistic regression and boosting take them best, without the encoder's limits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

Table = Float[np.ndarray, "sample column"]
"""NaN where a value is missing. A category is a number that only names it."""

_MOST_CATEGORIES = 255  # that scikit-learn's trees take in one column
_FEWEST_ROWS = 10  # of a category; its splits send all rarer ones the same way
_RARE_SHARE = 0.05  # of the rows, from which those are worth telling apart
_FOLDS = 5
_LEAF = 20  # the fewest rows on one side of a split
_LEAST_PRESENT = 1e-4  # as a share; scikit-learn finds a column's bins on 200,000 rows


def for_a_linear_model(is_categorical: Bool[np.ndarray, " column"]) -> Any:
    """A transformer to standardised numbers, marks of the missing ones, and a sparse indicator for every level."""
    # Imported late: a config names its baselines, and checking a config should not wait for scikit-learn.
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

    imputer = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    numbers = make_pipeline(imputer, MaxAbsScaler(), StandardScaler())  # the first scaler keeps squares finite
    return make_column_transformer((numbers, ~is_categorical), (OneHotEncoder(handle_unknown="ignore"), is_categorical))


@dataclass(frozen=True)
class ForTrees:
    """The columns as they are, and after them each class's share by category where the trees' own splits fall short.

    That is in a column with too many levels, which is then left out, or with many rows in rare ones.
    """

    kept: Bool[np.ndarray, " column"]
    encoded: Sequence[int]
    encoders: Sequence[Any]
    categorical: list[int] | None  # places among the new columns

    @classmethod
    def fit(
        cls, x: Table, y: Float[np.ndarray, " sample"], is_categorical: Bool[np.ndarray, " column"], seed: int
    ) -> tuple["ForTrees", Table]:
        """Also gives the training rows' columns. A row's shares come from other rows, or would give its label away."""
        # scikit-learn fails on a column in which it finds no value. One with so few is of no use to it.
        x = np.where((~np.isnan(x)).sum(axis=0) < max(_LEAF, _LEAST_PRESENT * len(x)), 0, x)
        kept, encoded = np.ones(x.shape[1], bool), []
        for column in np.flatnonzero(is_categorical).tolist():
            counts = np.unique(x[~np.isnan(x[:, column]), column], return_counts=True)[1]
            kept[column] = len(counts) <= _MOST_CATEGORIES
            if not kept[column] or counts[counts < _FEWEST_ROWS].sum() >= _RARE_SHARE * len(x):
                encoded.append(column)
        categorical = np.flatnonzero(is_categorical[kept]).tolist() or None
        if not encoded:
            return cls(kept, (), (), categorical), x
        classes = np.unique(y)
        labels = (y[:, None] == (classes if len(classes) > 2 else classes[1:])).astype(float)

        def fitted_to(rows: np.ndarray) -> "ForTrees":
            from sklearn.preprocessing import TargetEncoder

            # Its own cross-fitting cannot be seeded in the same way in all supported releases.
            each = [TargetEncoder(target_type="continuous").fit(x[rows][:, encoded], one) for one in labels[rows].T]
            return cls(kept, encoded, each, categorical)

        fold_of = np.random.default_rng(seed).permutation(len(x)) % _FOLDS
        parts = [fitted_to(fold_of != fold)(x[fold_of == fold]) for fold in np.unique(fold_of)]
        return fitted_to(np.arange(len(x))), np.vstack(parts)[np.argsort(fold_of, kind="stable").argsort()]

    def __call__(self, x: Table) -> Table:
        if not self.encoded:
            return x
        return np.hstack([x[:, self.kept], *(encoder.transform(x[:, self.encoded]) for encoder in self.encoders)])
