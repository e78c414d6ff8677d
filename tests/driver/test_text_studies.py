"""Studies of texts."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from language import reviews, save_model, write_reviews
from servers import ray_cluster
from support import assert_recorded_once, hardmax, mlflow_runs

from pipeline.cluster import Cluster
from pipeline.core import InputError, Sizes
from pipeline.model import Model
from pipeline.pretrained import Embedder
from pipeline.pretrained._loading import kept_on
from pipeline.study import InProcess, StudyConfig, StudyFolder, _states, load_suite, prepare, with_states
from pipeline.trial import TrialSpec, data_seed

TEXTS = {"name": "texts", "task": {"kind": "file", "path": "reviews.txt"}, "sizes": "all", "theorem": False, "seeds": 1}


def prepared(embedding=None, **changes):
    task = TEXTS["task"] | {"embedding": embedding and {"model": embedding, "d": 4}}
    return prepare(StudyConfig.model_validate(TEXTS | {"task": task} | changes))


def embedded(model, executor=None, warn=pytest.fail):
    Path("study").mkdir(exist_ok=True)
    return with_states(
        *prepared(model), StudyFolder(Path("study")), executor or InProcess(), lambda n_done, n_texts: None, warn
    )


def test_each_text_is_embedded_once_in_a_study(monkeypatch):
    write_reviews("reviews.txt", 100)
    model, counts, embed = save_model(Path("bert").absolute()), [], Embedder.__call__
    monkeypatch.setattr(_states, "_TEXTS_IN_A_FILE", 40)
    monkeypatch.setattr(Embedder, "__call__", lambda self, x, **rest: counts.append(len(x)) or embed(self, x, **rest))
    first = embedded(model)
    assert first.run(TrialSpec("refit", 70, Sizes(2, 1, 1, 20, 4), seed=0)).result.status == "complete"
    Path("study/cache/states-80.npy").write_bytes(b"")
    np.testing.assert_array_equal(embedded(model).source.test().x, first.source.test().x)
    assert counts == [40, 40, 20, 20]

    save_model(model, seed=1), kept_on.cache_clear()
    with pytest.raises(InputError, match="has changed since this study began"):
        embedded(model)


@pytest.mark.slow
def test_a_clusters_workers_embed_the_texts_unless_the_model_is_on_the_head_alone(monkeypatch):
    write_reviews("reviews.txt", 100)
    model, on_the_head, warnings, embed = save_model(Path("bert").absolute()), [], [], Embedder.__call__
    monkeypatch.setattr(_states, "_TEXTS_IN_A_FILE", 40)
    monkeypatch.setattr(Embedder, "__call__", lambda self, x, **rest: on_the_head.append(x) or embed(self, x, **rest))
    with ray_cluster(head_cpus=1) as cluster:
        by_workers = embedded(model, Cluster(cluster.address))
        assert (len(on_the_head), len(list(Path("study/cache").glob("states-*")))) == (0, 3)
        Path("study/cache/states-40.npy").unlink()
        mixed = embedded("./bert", Cluster(cluster.address), warnings.append)  # workers have another working folder
    assert (len(on_the_head), len(warnings), "there is no folder ./bert" in warnings[0]) == (1, 1, True)
    np.testing.assert_allclose(by_workers.source.test().x, mixed.source.test().x, atol=1e-5)


def test_only_a_trials_training_rows_shape_its_model(tiny_bert):
    write_reviews("reviews.txt", 100)
    runner, spec = embedded(tiny_bert), TrialSpec("refit", 30, Sizes(2, 1, 1, 20, 4), seed=0)
    Path("model").write_bytes(runner.run(spec).model)
    training = runner.source.training(30, data_seed(0, spec, 0)).x
    np.testing.assert_allclose(
        Model.load(Path("model")).preprocessor.reduction.centre, training.mean((0, 1)), atol=1e-5
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"space": {"h": 4}}, "space.h: the tfidf learner has none of the five sizes"),
        ({"space": {"learning_rate": 0.1}}, "or set learner.kind to char_cnn or bert"),
        ({"theorem": True}, "theorem: the tfidf learner"),
        ({"baselines": "boosting"}, "boosting needs an encoder's numbers"),
        ({"task": {"kind": "digits"}}, "the tfidf learner reads texts"),
        (
            {"learner": {"kind": "grow"}, "space": {"penalty": 1}},
            "grow learner has no penalty that a search may choose",
        ),
        ({"learner": {"kind": "grow"}, "space": {"h": None}}, "space.h: the grow learner needs it"),
    ],
)
def test_keys_that_a_learner_cannot_use_are_refused(changes, message):
    write_reviews("reviews.txt")
    with pytest.raises(InputError, match=message):
        prepared(**{"learner": {"kind": "tfidf"}} | changes)


def test_a_model_that_is_not_there_is_refused_before_anything_is_written():
    done = hardmax("run", write_reviews("reviews.txt"), "--set", "task.embedding=./missing")
    assert (done.returncode, "task.embedding: there is no folder" in done.stderr) == (2, True)
    assert not Path("runs/reviews").exists()


@pytest.mark.parametrize("name", ["table1", "yelp-polarity", "yelp-full", "dbpedia"])
def test_table_1_has_five_classifiers_and_five_seeds_on_files_in_the_current_folder(name):
    configs = load_suite(name).configs.values()
    for path in next(iter(configs)).files.values():
        assert path.is_relative_to(Path.cwd())
        path.parent.mkdir(exist_ok=True)
        write_reviews(path)
    kinds = [(one.learner.kind, one.embedding and one.embedding.states, one.seeds) for one in configs]
    assert [kind[:2] for kind in kinds] == [
        *((kind, None) for kind in ("tfidf", "char_cnn", "bert")),
        *(("grow", states) for states in ("static", "contextual")),
    ]
    assert {seeds for *_, seeds in kinds} == {5}
    plans = json.loads(hardmax("plan", name, "--json").stdout)["studies"]
    assert [(size["trials"]["refit"], size["skipped"]) for one in plans for size in one["sizes"]] == [(5, [])] * 5


@pytest.mark.slow
def test_classifiers_of_texts_are_searched_tracked_and_set_side_by_side(tiny_bert, tmp_path, monkeypatch):
    import mlflow

    write_reviews("reviews.txt", 300)
    studies = {
        "tfidf": {"learner": {"kind": "tfidf"}, "space": {"penalty": [0.01, 1000]}},
        "bert": {
            "learner": {"kind": "bert", "model": tiny_bert, "epochs": 12},
            "space": {"learning_rate": [1e-6, 0.01]},
        },
        "encoder": {
            "task": {"embedding": {"model": tiny_bert, "states": "static", "l": 1, "d": 20}},
            "space": {"h": 20, "I": 1, "N": 1, "L_n": 100},
            "baselines": [],
        },
    }
    Path("texts.yaml").write_text(json.dumps(TEXTS | {"studies": studies}))
    done = hardmax("run", "texts.yaml", "--workers", "1")
    assert (done.returncode, "warning" in done.stderr) == (0, False), done.stderr
    trials = {name: assert_recorded_once(f"runs/texts/{name}", tmp_path / "runs/mlflow.db") for name in studies}
    refits = [table.index[table.phase == "refit"][0] for table in trials.values()]
    assert refits[:2] == ["refit-n210-penalty0.01-seed0", "refit-n210-lr0.01-seed0"]
    table = pd.read_csv("runs/texts/tables/test-errors.csv")
    recorded = pd.concat(trials.values()).loc[refits]
    assert (
        table[["error_estimate", "nnz"]].values.tolist() == recorded[["misclassification_risk", "nnz"]].values.tolist()
    )
    assert table.error_estimate.max() < 0.4
    assert 'id="figure-test-errors"' in Path("runs/texts/report.html").read_text()
    page = Path("runs/texts/tfidf/report.html").read_text()
    assert ('id="figure-penalties"' in page, "five sizes" in page) == (True, False)
    assert "which saves no model" in hardmax("predict", "runs/texts/bert", "reviews.txt").stderr
    assert {run.data.params.get("penalty") for run in mlflow_runs(tmp_path / "runs/mlflow.db")[1]} > {"0.01", "1000.0"}

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/runs/mlflow.db")
    (uri,) = (word for word in done.stderr.split() if word.startswith("models:/"))
    texts, moods = reviews(20, seed=1)
    served = mlflow.pyfunc.load_model(uri).predict(pd.DataFrame({"text": texts}))
    assert np.mean(served.prediction == moods) > 0.8
    assert "transformers==" in Path(mlflow.pyfunc.get_model_dependencies(uri)).read_text()
