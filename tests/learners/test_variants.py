"""The encoder's variants: their mathematics, their trainer, and their place in a study."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
import torch
from support import hardmax, play, result_of, tiny
from threadpoolctl import threadpool_limits

from pipeline.analysis import summarize, winning_model
from pipeline.core import NO_LIMIT, NO_SIZES, PAPER, VARIANTS, InputError, Setting, Sizes
from pipeline.encoder import Architecture, Block
from pipeline.encoder.reference import dense_forward, encode
from pipeline.encoder.variants import encoded, through_layers, variant_forward
from pipeline.files import Samples
from pipeline.learners import Dense
from pipeline.model import Model
from pipeline.search import Search
from pipeline.study import StudyFolder, load_suite, prepare
from pipeline.trial import Finished, TrialSpec

SIZES = Sizes(n_heads=3, n_copies=1, n_layers=2, max_nonzeros=60, d_ff=5)
SHAPE = Architecture.of(SIZES, Block(4, 2))
SPACE = {"h": 2, "I": 1, "N": 1, "L_n": 60, "d_ff": 4, "attention": ["softmax", "hard"], "norm": ["none", "layer"]}


def drawn(variant, seed=0):
    torch.manual_seed(seed)
    weights = {name: torch.randn(shape).double() / 3 for name, shape in SHAPE.shapes_of(variant).items()}
    return weights, torch.randn(6, 4, 2).double()


def dense_study(**changes):
    return tiny(
        **{"learner": {"kind": "dense", "steps": 30}, "space": SPACE, "sizes": [60], "theorem": False} | changes
    )


@pytest.fixture(autouse=True)
def _one_thread():
    """As in a worker. PyTorch's threads would spin while another test has the cores."""
    with threadpool_limits(1):
        yield


@pytest.mark.parametrize("seed", range(3))
def test_the_standard_variant_is_pytorchs_encoder(seed):
    variant, width = VARIANTS["standard"], SHAPE.d_model
    weights, x = drawn(variant, seed)
    layer = torch.nn.TransformerEncoderLayer(width, SIZES.n_heads, SIZES.d_ff, dropout=0, batch_first=True)
    theirs = torch.nn.TransformerEncoder(layer, SIZES.n_layers, enable_nested_tensor=False).double()
    for r, layer in enumerate(theirs.layers):
        layer.load_state_dict(
            {
                "self_attn.in_proj_weight": torch.cat([weights[f"W_{name}"][r].flatten(0, 1) for name in "QKV"]),
                "self_attn.in_proj_bias": torch.zeros(3 * width),
                "self_attn.out_proj.weight": torch.eye(width) + weights["W_O"][r],
                "self_attn.out_proj.bias": torch.zeros(width),
                **{f"linear{k}.weight": weights[f"W_{k}"][r] for k in (1, 2)},
                **{f"linear{k}.bias": weights[f"b_{k}"][r] for k in (1, 2)},
                **{f"norm{k}.weight": 1 + weights["gain"][r, k - 1] for k in (1, 2)},
                **{f"norm{k}.bias": weights["shift"][r, k - 1] for k in (1, 2)},
            }
        )
    z = encoded(variant, x, width)
    torch.testing.assert_close(through_layers(variant, weights, z), theirs(z))


def test_the_papers_variant_is_the_reference_and_every_other_differs():
    weights, x = drawn(PAPER)
    torch.testing.assert_close(variant_forward(PAPER, weights, x), dense_forward(weights, x))
    outputs = {float(variant_forward(variant, *drawn(variant))[0]) for variant in VARIANTS.values()}
    assert len(outputs) == len(VARIANTS) == 16


def test_hard_attention_has_the_references_gradient_where_scores_tie():
    weights, x = drawn(PAPER)
    weights, x = {name: (2 * array).round().requires_grad_() for name, array in weights.items()}, x.round()
    ours, theirs = variant_forward(PAPER, weights, x), dense_forward(weights, x)
    torch.testing.assert_close(*(torch.autograd.grad(f.sum(), [*weights.values()]) for f in (ours, theirs)))


def test_sinusoids_take_the_place_of_the_one_hots():
    x = drawn(PAPER)[1]
    without = encode(x, 20).unflatten(2, (2, 10)).index_fill(3, torch.arange(3, 7), 0).flatten(2)
    waves = [
        [wave(pos / 10000 ** (2 * i / 20)) for i in range(10) for wave in (math.sin, math.cos)] for pos in range(4)
    ]
    torch.testing.assert_close(encoded(VARIANTS["sinusoidal"], x, 20), without + torch.tensor(waves, dtype=x.dtype))


@pytest.mark.parametrize(("name", "budget"), [("paper", 80), ("standard", 300), ("standard", NO_LIMIT)])
def test_a_variant_learns_within_its_budget(name, budget):
    source = tiny(task={"kind": "additive"})[1].source
    data, test = source.training(2000, 0), source.validation(0)
    learner = Dense(steps=300).with_setting(Setting(NO_SIZES, variant=VARIANTS[name]))
    classifier = learner.fit(data, Sizes(2, 1, 1, budget, 16), 0)
    n_weights = sum(
        map(math.prod, Architecture.of(Sizes(2, 1, 1, 1, 16), Block(4, 2)).shapes_of(VARIANTS[name]).values())
    )
    assert 0.9 * min(budget, n_weights) < classifier.nnz <= budget
    assert np.std(classifier.decision_function(test.x) - test.posterior) < 0.8 * test.posterior.std()
    assert bool(classifier.encoders) == (name == "paper")


def test_a_trial_has_its_variant_and_repeats_and_only_the_papers_has_a_file():
    runner = dense_study()[1]
    paper, again, softmax = (
        runner.run(TrialSpec.of("refit", 60, Setting(SIZES, 0.01, VARIANTS[name]), 0))
        for name in ("paper", "paper", "softmax")
    )
    assert paper.result.root_l2 == again.result.root_l2 != softmax.result.root_l2
    assert (softmax.result.key, softmax.model) == ("refit-n60-h3-I1-N2-L60-ff5-lr0.01-softmax-seed0", None)
    assert (paper.result.nnz, paper.result.curve[-1].step) == (60, 30)
    Path("model").write_bytes(paper.model)
    model, test = Model.load(Path("model")), runner.source.at(60, 0).test()
    f = model.probabilities(Samples(model.layout, test.x))[:, 1]
    assert np.sqrt(np.mean((f - test.posterior) ** 2)) == pytest.approx(paper.result.root_l2)


def scored(spec):
    return result_of(spec, 0.1 if str(spec.variant) == "softmax" else 0.2)


@pytest.mark.parametrize("sampler", ["caps", "tpe", "gp", "random", "grid"])
def test_every_sampler_searches_the_variants(sampler):
    space = SPACE | {"positions": ["one_hot", "sinusoidal"]}
    study = dense_study(space=space, search={"sampler": sampler, "trials": 9})[0]
    results = play(study, [], scored)
    searched = [result.variant for result in results if result.phase == "search"]
    assert sorted(searched) == sorted(name for name, variant in VARIANTS.items() if variant.projection == 1)
    assert {result.variant for result in results if result.phase == "refit"} == {"softmax"}


def test_only_the_papers_variant_is_called_the_theorems_estimator():
    study, folder = dense_study(sizes=[60, 120], theorem=True, limits={"seconds": 1e6})[0], StudyFolder(Path("study"))
    results = play(study, [], scored)
    with folder.claimed(study):
        search = Search(study, folder)
        search._record(map(Finished, results))
        assert Search(study, folder).is_done
    assert folder.read_study().config.space == study.config.space
    assert {result.variant for result in folder.read_results() if result.phase == "theorem"} == {"paper"}
    printed = " ".join(hardmax("report", "study").stdout.split())
    assert "best, softmax" in printed
    assert "It is the softmax variant, and so not the theorem" in Path("study/report.html").read_text()
    verdicts = {slope["verdict"] for slope in json.loads(folder.summary.read_text())["slopes"].values()}
    assert verdicts == {"No verdict: the theorem is about the paper's variant alone"}
    with pytest.raises(InputError, match="is the softmax variant, and only the paper's has a model file"):
        winning_model(folder)
    alone = dense_study(space=SPACE | {"attention": "hard", "norm": "none"})[0]
    assert "variant" not in summarize(alone, play(alone, [], scored)).slopes["h"].verdict


def test_dense_weights_that_would_not_fit_are_refused_before_they_are_made():
    study = dense_study()[0]
    assert not study.skip(60, SIZES)
    assert "limits." in str(study.skip(60, Sizes(256, 16, 8, 100, 16)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("space.attention=soft", "space.attention: got 'soft'; give hard or softmax"),
        ("space.norm=[]", "space.norm: got []; give none or layer"),
        ("space.norm=layer", "space.norm: the grow learner has no variants"),
        ("positions=sinusoidal", "did you mean space.positions?"),
    ],
)
def test_a_bad_choice_is_named(change, message):
    done = hardmax("plan", "quick", "--set", change)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_the_shipped_study_has_each_variant_on_two_tasks():
    studies = [prepare(config)[0] for config in load_suite("variants").configs.values()]
    settings = [(study.config.task.kind, study.space_at(500).point(0)) for study in studies]
    assert len(set(settings)) == 12
    assert {setting.sizes.max_nonzeros for _, setting in settings} == {300, NO_LIMIT}
    assert not any(study.constraint or study.config.profile for study in studies)
