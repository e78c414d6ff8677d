"""A learner in one file of the user's own."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, hardmax, tiny, write_config, write_table

from pipeline import SparseEncoderClassifier
from pipeline.core import Setting, Sizes
from pipeline.study import load_config, prepare
from pipeline.trial import TrialSpec

pytest_plugins = ["stores"]

EXAMPLE = ROOT / "examples/hinges.yaml"
SIZES = Sizes(1, 1, 1, 200, 64)


def test_the_example_is_searched_and_its_folder_serves_as_a_model(store):
    changes = ["task.kind=file", f"task.path={write_table('t.csv')}", "sizes=all", "search.trials=3", "seeds=1"]
    flags = [part for change in [*changes, "baselines=[]"] for part in ("--set", change)]
    done = hardmax("run", EXAMPLE, *flags, "--tracking-uri", store.uri, "--json")
    summary = json.loads(done.stdout)
    assert summary["winning_model"]["test_error"]["estimate"] < 0.15
    assert 0.1 <= summary["sizes"][0]["penalty"] <= 100
    assert hardmax("predict", "runs/hinges", "t.csv").stdout.count("\n") == 301
    model = SparseEncoderClassifier.load("runs/hinges")
    assert model.encoder_.nnz == summary["winning_model"]["nnz_total"]
    assert "RandomHinges(knots=4), as hinges.py defines it" in Path("runs/hinges/report.html").read_text()


def test_its_hyperparameters_and_its_cost_are_its_own():
    study, runner = prepare(load_config(str(EXAMPLE)))
    assert study.config.learner.rates == {"penalty": 1.0}
    assert study.cost(1000, SIZES).seconds == pytest.approx(10 * (0.01 + 1e-9 * 1000 * 50**2))
    mild, harsh = (runner.run(TrialSpec.of("refit", 300, Setting(SIZES, penalty=one), 0)).result for one in (10, 1e9))
    assert (mild.misclassification_risk < 0.3, harsh.brier) == (True, pytest.approx(0.45, abs=0.01))


def test_the_examples_encoder_is_its_regression():
    learner = prepare(load_config(str(EXAMPLE), ["learner.penalty=1e-9"]))[1].learner
    data = tiny()[1].source.training(500, 0)
    residuals = learner.fit(data, SIZES, 0).decision_function(data.x) - data.y
    fitted = residuals + data.y
    assert (residuals.mean(), residuals @ fitted) == pytest.approx((0, 0), abs=1e-6)
    assert np.var(fitted) > 0.001


def test_the_file_may_move_but_not_change():
    def identity(name, text):
        Path(name).write_text(text)
        return tiny(learner={"kind": "python", "path": name, "class": "RandomHinges"})[0].identity()

    text = EXAMPLE.with_suffix(".py").read_text()
    assert identity("a.py", text) == identity("b.py", text) != identity("b.py", text.replace("100.0", "200.0"))


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("class Learnr: pass", {}, "learner.class: own.py has no class 'Learner'; did you mean Learnr?"),
        ("class Learner: pass", {}, "learner.class: Learner in own.py has no method fit; define fit("),
        ("class Learner: pass", {"depth": 3}, "learner.class: Learner.__init__ failed in own.py (TypeError"),
        ("class Learner: pass", {"penalty": 3}, "learner.options.penalty: write it as learner.penalty"),
        ("class Learner:\n fit = print\n cost = lambda *_: 3", {}, "gave the cost 3; return two numbers"),
        ("x = 1\n1 / 0", {}, "learner.path: loading failed in own.py, line 2 (ZeroDivisionError"),
    ],
)
def test_a_faulty_file_is_refused_before_anything_is_written(source, options, message):
    Path("own.py").write_text(source)
    done = hardmax("run", write_config(learner={"kind": "python", "path": "own.py", "options": options}))
    assert (done.returncode, message in done.stderr, Path("runs").exists()) == (2, True, False), done.stderr


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("None", "returned no model from fit"),
        ("type('M', (), {'nnz': 201, '__call__': len})()", "made a model of 201 nonzeros; keep to L_n, which is 200"),
        ("type('M', (), {'nnz': 1, '__call__': lambda self, x: x})()", "gave estimates of shape"),
    ],
)
def test_a_faulty_model_is_named(returned, message):
    Path("own.py").write_text(f"class Learner:\n def fit(*_): return {returned}")
    runner = tiny(learner={"kind": "python", "path": "own.py"})[1]
    assert message in runner.run(TrialSpec("search", 60, SIZES)).result.note
