"""Random compositions: their derivatives, and their compiled weights under the dense reference."""

import numpy as np
import pytest
import torch

from pipeline.core import Sizes
from pipeline.encoder.reference import dense_forward
from pipeline.splines import Composition, Evaluation, Hinge, Parent, Stage, Term, Variable, compile_weights, footprint


def random_model(seed):
    rng = np.random.default_rng(seed)
    l, d, n_stages = rng.integers([2, 1, 1], [5, 3, 4]).tolist()
    stages = []
    for index in range(n_stages):
        # Earlier stages are drawn often, or few models would have any depth.
        variables = [*range(l * d), *list(range(l * d, l * d + index)) * 4]
        terms = [Term(Variable(v), None, rng.normal()) for v in set(rng.choice(variables, rng.integers(3)).tolist())]
        for _ in range(rng.integers(6)):
            parents = [Parent(place) for place, term in enumerate(terms) if term.hinge]
            bases = [None, Variable(int(rng.choice(variables))), *parents]
            hinge = Hinge(int(rng.choice(variables)), int(rng.choice([-1, 1])), rng.normal(0, 0.5))
            terms.append(Term(bases[rng.integers(len(bases))], hinge, rng.normal()))
        stages.append(Stage(rng.normal(), tuple(terms)))
    return Composition(l, d, tuple(stages)), rng.normal(size=(40, l, d))


def evaluate(model, x):
    return Evaluation(model, x.reshape(len(x), -1).T)


def test_evaluation_by_hand():
    inner = Stage(1.0, (Term(None, Hinge(0, 1, 1.0), 2.0), Term(Parent(0), Hinge(1, -1, 4.0), 0.5)))
    outer = Stage(-1.0, (Term(Variable(2), None, 1.0), Term(Variable(1), Hinge(2, 1, 6.0), 3.0)))
    # inner = 1 + 2 * (3 - 1) + 0.5 * (3 - 1) * (4 + 2) = 11
    assert evaluate(Composition(2, 1, (inner, outer)), np.array([[[3.0], [-2.0]]])).output == -1 + 11 + 3 * -2 * 5


@pytest.mark.parametrize("seed", range(80))
@pytest.mark.parametrize("scale", [1, 1000])
def test_compiled_weights_compute_the_model_within_its_footprint(seed, scale):
    model, x = random_model(seed)
    sizes = footprint(model)
    weights = compile_weights(model, sizes if seed % 2 else Sizes(*(size + 2 for size in sizes)))
    dense = {name: torch.tensor(array) for name, array in weights.to_dense().items()}
    expected = evaluate(model, scale * x).output
    np.testing.assert_allclose(dense_forward(dense, torch.tensor(scale * x)), expected, rtol=1e-9, atol=1e-9)
    assert sum(tensor.count_nonzero() for tensor in dense.values()) == sizes.max_nonzeros


@pytest.mark.parametrize("name", Sizes._fields)
def test_sizes_that_are_too_small_are_refused(name):
    model, _ = random_model(0)
    sizes = footprint(model)
    with pytest.raises(ValueError, match="not within"):
        compile_weights(model, sizes._replace(**{name: getattr(sizes, name) - 1}))


@pytest.mark.parametrize("seed", range(30))
def test_jacobian_matches_finite_differences(seed):
    model, x = random_model(seed)
    parameters = model.parameters()
    differences = [
        evaluate(model.with_parameters(parameters + step), x).output
        - evaluate(model.with_parameters(parameters - step), x).output
        for step in 1e-6 * np.eye(len(parameters))
    ]
    np.testing.assert_allclose(evaluate(model, x).jacobian, np.array(differences) / 2e-6, rtol=1e-5, atol=1e-5)


def test_an_outer_stage_starts_as_the_identity():
    model, x = random_model(1)
    np.testing.assert_allclose(evaluate(model.with_outer_stage(0.3), x).output, evaluate(model, x).output)
