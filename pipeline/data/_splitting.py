"""Setting rows aside: in the classes' proportions, and with each group on one side."""

from collections.abc import Iterator

import numpy as np

from pipeline.core import InputError, derive_seed
from pipeline.files import Samples, Spelling

_FEWEST_OF_TWO = 10  # rows in each class
_FEWEST_OF_SEVERAL = 5  # as graded labels have rare ends


def split(samples: Samples, test_share: float, seed: int, spelling: Spelling) -> tuple[np.ndarray, np.ndarray]:
    """The training rows and the test rows. Both are shuffled, and every class is among the first."""
    return split_into(2, samples, test_share, seed, spelling)


def split_into(
    n_parts: int, samples: Samples, test_share: float, seed: int, spelling: Spelling
) -> tuple[np.ndarray, np.ndarray]:
    """As `split`, where the rows that are not for testing have to make up all the other parts."""
    rows = np.arange(len(samples))
    _refuse_scarce(samples, rows, n_parts, spelling)
    return set_aside(samples, rows, round(test_share * len(rows)), derive_seed(seed, "test"), n_parts - 1)


def split_in_folds(
    samples: Samples, n_folds: int, seed: int, spelling: Spelling
) -> list[tuple[np.ndarray, np.ndarray]]:
    """As `split`, for each fold of a cross-validation."""
    rows = np.arange(len(samples))
    _refuse_scarce(samples, rows, 2, spelling)
    if len(splits := cross_validation(samples, rows, n_folds, seed, spelling)) < n_folds:
        raise InputError(f"{spelling('folds')}: there are only {len(splits)} groups; give at most that many folds")
    return splits


def cross_validation(
    samples: Samples, rows: np.ndarray, n_folds: int, seed: int, spelling: Spelling
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The kept and the held-out rows of each fold. Folds have equally many groups, or one each if there are too few."""
    assert samples.labels is not None
    groups = rows if samples.groups is None else samples.groups[rows]
    places = _places_of_groups(samples.labels[rows], groups, np.random.default_rng(derive_seed(seed, "folds")))
    if not places.any():
        raise InputError(f"{spelling('group')}: the training rows are all one group; name a column with more groups")
    fold_of = places * n_folds // (places.max() + 1)
    return [(rows[fold_of != fold], rows[fold_of == fold]) for fold in np.unique(fold_of)]


def split_at(
    samples: Samples, test_name: str, n_training: int, seed: int, spelling: Spelling
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the training file, and those of the test file, which may have been sorted."""
    rest, test = np.split(np.arange(len(samples)), [n_training])
    _refuse_scarce(samples, rest, 2, spelling)
    if samples.groups is not None and (shared := np.isin(samples.groups[test], samples.groups[rest])).any():
        raise InputError(
            f"{spelling('group')}: {test_name} shares a group with the training file in {shared.sum():,} of its "
            f"samples, first in number {shared.argmax() + 1}; keep each group in one file, or name the column in "
            f"{spelling('ignore')} instead"
        )
    return rest, _shuffled(samples, test, derive_seed(seed, "test"))


def _refuse_scarce(samples: Samples, rows: np.ndarray, n_parts: int, spelling: Spelling) -> None:
    """Each class needs some rows, and a group for each part."""
    assert samples.labels is not None
    fewest = _FEWEST_OF_TWO if len(samples.classes) == 2 else _FEWEST_OF_SEVERAL
    labels, where = samples.labels[rows], " in the training file" * (len(rows) < len(samples))
    for label, name in enumerate(samples.classes):
        own = rows[labels == label]
        if len(own) < fewest:
            raise InputError(
                f"{spelling('label')}: class {name!r} has only {len(own)} row{'s' * (len(own) != 1)}{where}, and a "
                f"split needs at least {fewest} of each class; add rows, or remove or merge that class"
            )
        if samples.groups is not None and (count := len(np.unique(samples.groups[own]))) < n_parts:
            raise InputError(
                f"{spelling('group')}: class {name!r} is in only {count} group{'s' * (count != 1)}{where}, and a split "
                f"needs at least {n_parts} for each class; name a column with more groups"
            )


def set_aside(
    samples: Samples, rows: np.ndarray, n_rows: int, seed: int, n_kept: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Those of `rows` that are kept, and about `n_rows` others. Each class keeps at least `n_kept` groups."""
    assert samples.labels is not None
    rng = np.random.default_rng(seed)
    order = rows[_stratified_order(samples.labels[rows], rng)]
    if samples.groups is None:
        lasts = np.zeros(len(samples.classes), int)
        np.maximum.at(lasts, labels := samples.labels[order], np.arange(len(order)))
        n_rows = min(max(n_rows, 1), lasts[np.flatnonzero(np.bincount(labels))].min())
        return order[n_rows:], order[:n_rows]
    places = _places_of_groups(samples.labels[order], samples.groups[order], rng)
    is_aside = _chosen_groups(samples.labels[order], places, n_rows, n_kept)[places]
    kept, aside = order[~is_aside], order[is_aside]
    return kept[_stratified_order(samples.labels[kept], rng)], aside[np.argsort(places[is_aside], kind="stable")]


def folds(samples: Samples, rows: np.ndarray, n_folds: int, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A study's folds, of about equally many rows, in an order whose beginning stands for all. There may be fewer."""
    assert samples.labels is not None
    order, rng = _shuffled(samples, rows, seed), np.random.default_rng(seed)
    places = np.arange(len(order))
    if samples.groups is not None:  # a group goes where its first row does
        _, firsts, groups = np.unique(samples.groups[order], return_index=True, return_inverse=True)
        places = firsts[groups]
    fold_of = places * n_folds // len(order)
    if not np.ptp(fold_of):  # one group is nearly all rows
        yield set_aside(samples, rows, len(rows) // n_folds, seed)
        return
    for fold in np.unique(fold_of):
        kept = order[fold_of != fold]
        yield kept[_stratified_order(samples.labels[kept], rng)], order[fold_of == fold]


def _shuffled(samples: Samples, rows: np.ndarray, seed: int) -> np.ndarray:
    """In an order like that of rows set aside: any run of them stands for all, and a group's rows are together."""
    assert samples.labels is not None
    labels, rng = samples.labels[rows], np.random.default_rng(seed)
    if samples.groups is None:
        return rows[_stratified_order(labels, rng)]
    return rows[np.argsort(_places_of_groups(labels, samples.groups[rows], rng), kind="stable")]


def _stratified_order(strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random order in which every run of rows has the strata in their overall proportions."""
    keys = []
    for stratum in np.flatnonzero(np.bincount(strata)):
        rows = np.flatnonzero(strata == stratum)
        rows[rng.permutation(len(rows))] = rows.copy()
        keys.append((np.arange(len(rows)) + 0.5) / len(rows) + 1j * rows)
    # Complex numbers sort by their real part and then the other. Each stratum is in order, so this only merges them.
    return np.sort(np.concatenate(keys), kind="stable").imag.astype(np.intp)


def _places_of_groups(labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each row, its group's place in a stratified order. A group's stratum is the class that it most overholds."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    totals = np.bincount(labels)
    pairs, counts = np.unique(groups * len(totals) + labels, return_counts=True)
    owner, label = np.divmod(pairs, len(totals))
    ranked = np.lexsort((-counts / totals[label], owner))
    strata = label[ranked][np.unique(owner[ranked], return_index=True)[1]]
    share = np.empty(len(sizes))
    for stratum in np.unique(strata):
        members = rng.permutation(np.flatnonzero(strata == stratum))
        share[members] = (sizes[members].cumsum() - sizes[members] / 2) / sizes[members].sum()
    return np.lexsort((rng.random(len(share)), share)).argsort()[groups]


def _chosen_groups(labels: np.ndarray, places: np.ndarray, n_rows: int, n_kept: int) -> np.ndarray:
    """By place: the first groups, up to about `n_rows`, and then the next one of each class that those lack."""
    holders = [np.unique(places[labels == label]) for label in np.unique(labels)]
    sizes = np.bincount(places)
    is_free, is_chosen = np.ones(len(sizes), bool), np.zeros(len(sizes), bool)
    for groups in holders:
        is_free[groups[-n_kept:]] = False
    free = np.flatnonzero(is_free)
    is_chosen[free[: abs(sizes[free].cumsum() - n_rows).argmin() + 1]] = True
    for groups in holders:
        if not is_chosen[groups].any():
            is_chosen[groups[is_free[groups]][:1]] = True
    return is_chosen
