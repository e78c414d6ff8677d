import json
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors import safe_open
from scipy import stats
from sklearn import metrics
from support import tiny, write_table

from pipeline import SparseEncoder
from pipeline.core import Dataset, Sizes, derive_seed
from pipeline.trial import TrialSpec
from pipeline.trial._risks import risks

SIZES = Sizes(6, 2, 4, 60, 6)


def test_risks_by_hand():
    f, m, x = np.array([0.5, 1.7, 0.2]), np.array([0.1, 0.8, 0.4]), np.zeros((3, 1, 1))
    log_loss = metrics.log_loss([1, 1, 1, 0, 0, 0], np.tile(f.clip(0, 1), 2), sample_weight=[*m, *(1 - m)])
    assert risks(f, Dataset(x, np.zeros(3), m)) == pytest.approx(
        {
            "misclassification_risk": (0.9 + 0.2 + 0.4) / 3,
            "excess_risk": 0.8 / 3,
            "squared_l2": (0.16 + 0.04 + 0.04) / 3,
            "brier": (0.24 + 0.09 + 0.16 + 0.24) / 3,
            "bayes_risk": (0.1 + 0.2 + 0.4) / 3,
            "log_loss": log_loss,
            "excess_log_loss": log_loss - stats.bernoulli.entropy(m).mean(),
            "excess_risk_se": 0.8 * (2 / 27) ** 0.5,
        }
    )
    assert risks(f, Dataset(x, np.array([0.0, 1, 0]))) == pytest.approx(
        {"misclassification_risk": 1 / 3, "brier": (0.25 + 0.04) / 3, "log_loss": -np.log(0.5 * 0.8) / 3}
    )
    several, y = np.random.default_rng(0).dirichlet([1, 1, 1], 3), np.array([2.0, 0, 1])
    assert risks(several, Dataset(x, y))["log_loss"] == pytest.approx(metrics.log_loss(y, several))
    with pytest.raises(FloatingPointError, match="diverged"):
        risks(np.array([0, np.inf, 0]), Dataset(x, np.zeros(3)))


def test_a_refit_reports_the_risks_of_the_weights_that_it_keeps(tmp_path):
    study, runner = tiny()
    result, model, _ = runner.run(TrialSpec("refit", 300, SIZES, seed=0))
    (tmp_path / "model").write_bytes(model)
    encoder, test = SparseEncoder.load("model"), runner.source.test()
    f = encoder(torch.tensor(test.x)).detach().numpy()
    assert result.root_l2 == pytest.approx(np.sqrt(np.mean((f.clip(0, 1) - test.posterior) ** 2)))
    assert result.misclassification_risk == pytest.approx(study.facts.bayes_risk + result.excess_risk)
    assert 0 < result.excess_risk <= 2 * result.root_l2
    training = runner.source.training(300, derive_seed(0, "fresh", 0))
    assert result.train_mse - result.train_mse_gap == pytest.approx(np.mean((training.posterior - training.y) ** 2))
    assert result.nnz == encoder.nnz <= SIZES.max_nonzeros


@dataclass
class Watched:
    """A source that notes what it is asked for."""

    source: object
    asked: list

    def at(self, n_samples, replicate):
        return Watched(self.source.at(n_samples, replicate), self.asked)

    def __getattr__(self, name):
        if name == "facts":
            return self.source.facts
        return lambda *arguments: self.asked.append((name, *arguments)) or getattr(self.source, name)(*arguments)


def test_searches_and_profiles_never_ask_for_test_data_and_refits_draw_afresh():
    _, runner = tiny(search={"repeats": 2})

    def requests(phase, seed=None):
        source = Watched(runner.source, [])
        assert replace(runner, source=source).run(TrialSpec(phase, 60, SIZES, seed)).result.status == "complete"
        return set(source.asked)

    search, first, second = requests("search"), requests("refit", 0), requests("refit", 1)
    assert sorted(request[0] for request in search) == ["training"] * 2 + ["validation"] * 2
    profile = requests("profile", 0)
    assert sorted(request[0] for request in profile) == ["training", "validation"]
    assert not search & (profile | first | second)
    assert not profile & (first | second)
    assert first & second == {("test",)}
    assert requests("theorem", 0) == first


def test_a_tables_model_keeps_the_scaling_of_its_training_rows_alone(tmp_path):
    _, runner = tiny(task={"kind": "file", "path": write_table(tmp_path / "t.csv")}, sizes=[100])
    result, model, _ = runner.run(TrialSpec("refit", 100, SIZES, seed=0))
    (tmp_path / "model").write_bytes(model)
    training = runner.source.training(100, derive_seed(0, "fresh", 0))
    with safe_open("model", "numpy") as file:
        np.testing.assert_allclose(file.get_tensor("scaling.centre"), training.x.mean(axis=0))
        np.testing.assert_allclose(file.get_tensor("scaling.high"), training.x.max(axis=0))
        header = json.loads(file.metadata()["hardmax"])
    assert (header["columns"], header["classes"]) == (list(pd.read_csv("t.csv").columns[:2]), ["no", "yes"])
    assert (result.excess_risk, result.root_l2) == (None, None)
    assert result.misclassification_risk < 0.2


@pytest.mark.parametrize(("layout", "terms", "h_used"), [("proof", 3, 3), ("packed", 8, 1)])
def test_a_record_tells_terms_from_heads(layout, terms, h_used):
    _, runner = tiny(task={"kind": "smooth"}, learner={"kind": "grow", "layout": layout, "pooling": False})
    result = runner.run(TrialSpec("refit", 500, Sizes(3, 1, 1, 200, 8), seed=0)).result
    assert (result.terms >= terms, result.h_used, result.heads_needed) == (True, h_used, 0)
    assert 0 < result.units_needed <= min(result.terms, 8)
