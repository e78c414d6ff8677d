"""What `grow` foresees by shortcuts, against the same quantities computed the long way."""

import random

import numpy as np
import pytest
from compositions import direct, random_model

from pipeline.core import Dataset, Sizes
from pipeline.learners._grow._averaging import mallows_average
from pipeline.learners._grow._budget import SizeBudget
from pipeline.learners._grow._candidates import Candidate, Site, added, columns_of, inner_sites, opened
from pipeline.learners._grow._finish import in_hinges
from pipeline.learners._grow._fit import Fit
from pipeline.learners._grow._quadratic import Quadratic
from pipeline.learners._grow._ranking import RankedCandidates
from pipeline.learners._grow._sample import Sample
from pipeline.learners._grow._scan import BEND, Scan
from pipeline.splines import FALL, LINE, RISE, STEP, Composition, Factor, Pooling, footprint

BUDGET = SizeBudget(Sizes(99, 9, 99, 9999, 99))
X = [(Factor(variable),) for variable in range(4)]
SITE = Site(4)


def sample_of(formula, n=5000):
    """Two batches, and labels without noise."""
    x = np.random.default_rng(0).uniform(-1, 1, (n, 2, 2))
    return Sample.of(Dataset(x, formula(x.reshape(n, -1).T)), np.random.default_rng(0))


def fitted(products, sample):
    return Fit(Composition(2, 2, {4: dict.fromkeys([(), *products], 0.0)}), sample).refined(10)


def columns(fit, candidates):
    wanted = columns_of(fit.plan, candidates, {})
    return np.hstack([fit.sample.host.block(fit, place).columns(wanted)[0] for place in range(len(fit.sample.batches))])


def explained(rows, residual):
    return residual @ residual - np.linalg.lstsq(np.transpose(rows), residual)[1][0] if len(rows) else 0.0


@pytest.mark.parametrize("shape", [LINE, RISE, FALL, BEND])
def test_the_scan_gives_each_factors_gain(shape):
    fit = fitted([X[0]], sample_of(lambda x: 0.5 + 0.2 * x[0] * np.sin(2 * x[1] + 1) + 0.2 * x[2] * np.exp(x[1]) / 3))
    parents = [Candidate(SITE, X[0]), Candidate(SITE, X[2])]  # a term of the model, and none
    scan, residual = Scan(fit, parents, [1], {}, 0.5), fit.residual()
    for place, (_, base) in enumerate(parents):
        given = [base, (*base, Factor(1))] if shape == BEND else [base] * (place == 0)
        products = [*given, (*base, scan.factor(place, 0, shape, random.Random(0)))]
        rows = columns(fit, [Candidate(SITE, product) for product in products])
        expected = explained(rows, residual) - explained(rows[:-1], residual)
        assert scan.gains[place, 0, shape] == pytest.approx(expected, rel=0.05)


def test_the_scan_passes_over_a_form_that_is_rounding_error():
    fit = fitted([], sample_of(lambda x: 0.5 + 0.2 * x[0]))
    forms = {6: {(): 0.0, X[0]: 1e-15}, 7: {(): 0.0, X[0]: 1.0}}
    flat, real = Scan(fit, [Candidate(SITE, ())], [6, 7], forms, 0.5).gains[0].max(axis=1)
    assert flat == 0 < real


def test_spelling_out_is_repaired_where_a_later_stage_magnifies_its_error():
    x = np.random.default_rng(0).uniform(-1, 1, (2000, 2, 2))
    steps = {(): 0.5, (Factor(0, STEP, 0.0, 6.0),): 60.0, (Factor(0, STEP, 0.0, 5.9),): -60.0}
    model, budget = Composition(2, 2, {4: steps}), SizeBudget(Sizes(99, 9, 99, 96, 99))
    sample = Sample.of(Dataset(x, direct(model, x)), np.random.default_rng(0))
    assert Fit(in_hinges(model, sample, budget), sample).loss < 0.1 * Fit(budget.encodable(model), sample).loss


def test_additions_take_what_the_others_leave_and_not_its_echo():
    fit = fitted([X[0]], sample_of(lambda x: 0.5 + 0.1 * x[0] + 0.15 * x[1] + 0.14 * x[2]))
    echo = (Factor(1, RISE, -0.9),)
    ranked = RankedCandidates(Quadratic(fit), [Candidate(SITE, p) for p in (echo, X[1], X[2], X[3])], {}, BUDGET)
    assert set(ranked.additions(most=4, least=1).model.stages[4]) == {(), X[0], X[1], X[2]}


def test_a_linear_form_comes_before_every_stage_that_reads_it():
    model = Composition(2, 2, {4: {(): 0.0, X[0]: 1.0}, 5: {(): 0.0, (Factor(4), Factor(4)): 1.0}})
    forms, hinge = {7: {(): 0.0, X[1]: 1.0, X[2]: -1.0}}, (Factor(7, RISE),)
    assert list(added(added(model, 5, hinge, 1.0, forms), 4, hinge, 1.0, forms).stages) == [7, 4, 5]


def test_an_exchange_lands_on_the_least_squares_fit():
    sample = sample_of(lambda x: 0.5 + 0.2 * x[0] + 0.1 * x[1])
    fit = fitted([X[0] * 3, X[1]], sample)
    move = next(
        RankedCandidates(Quadratic(fit), [Candidate(SITE, X[0])], {}, BUDGET).exchanges(0, budget_is_full=False)
    )
    assert move.model.stages[4] == pytest.approx({(): 0.5, X[0]: 0.2, X[1]: 0.1}, abs=1e-6)


def test_pruning_drops_the_useless_terms_and_refits_the_rest():
    sample = sample_of(lambda x: 0.5 + 0.2 * x[0] + 0.01 * x[0] ** 3 + 0.002 * x[1])
    move = Quadratic(fitted([X[0], X[0] * 3, X[1]], sample)).pruned()
    assert move.model.stages[4] == pytest.approx(fitted([X[0]], sample).model.stages[4], abs=1e-6)


@pytest.mark.parametrize("seed", range(15))
def test_a_column_is_the_derivative_by_the_term_in_its_new_stage(seed):
    model, x = random_model(seed, steps=True)
    fit = Fit(model, Sample.of(Dataset(x, np.zeros(len(x))), np.random.default_rng(0)))
    x = fit.first.variables.inputs.T.reshape(x.shape)
    candidates = [Candidate(site, (Factor(0, RISE, -0.2),)) for site in inner_sites(model)]
    candidates.append(Candidate(Site(model.last, ()), (Factor(model.last, FALL, 0.4),)))
    for candidate, column in zip(candidates, columns(fit, candidates), strict=True):
        wider = opened(model, candidate, centre=0.3)
        nudged = wider.with_term(model.new_name, list(wider.stages[model.new_name])[-1], 1e-7)
        np.testing.assert_allclose((direct(nudged, x) - direct(model, x)) / 1e-7, column, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("seed", range(100))
@pytest.mark.parametrize("layout", ["proof", "heads", "proof with powers"])
def test_the_budget_allows_a_model_exactly_when_its_footprint_fits(seed, layout):
    model, _ = random_model(seed, steps=True, powers="powers" in layout)
    limits = Sizes(*np.random.default_rng(seed).integers([6, 1, 2, 72, 6], [90, 12, 16, 900, 90]).tolist())
    pooling = Pooling(model.seq_len, model.d_token) if layout == "heads" else None
    budget = SizeBudget(limits, pooling, has_units=layout != "heads")
    needed = footprint(budget.encodable(model), budget.packing)
    assert needed.within(budget._bound(model))
    assert budget.allows(model) == needed.within(budget.limits)


def test_level_fits_that_err_apart_are_averaged_and_a_poor_one_is_not():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (4000, 2, 2))
    y = rng.random(4000) < 0.5 + 0.2 * x[:, 0].sum(axis=1)
    sample = Sample.of(Dataset(x, y.astype(float)), rng)
    both, first, second = (fitted(products, sample) for products in (X[:2], X[:1], X[1:2]))
    first, second = sorted([first, second], key=lambda fit: fit.score)
    assert Fit(mallows_average([first, second], BUDGET), sample).loss < first.loss - 10
    assert mallows_average([first, both, second], BUDGET) is both.model
