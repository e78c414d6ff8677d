"""The warning that a reserved GPU would idle."""

import json
from dataclasses import replace
from pathlib import Path
from typing import get_args

import pytest
from language import reviews, write_reviews
from ruamel.yaml import YAML
from support import ROOT, SPLINES, TINY, hardmax, tiny, write_config

from pipeline.core import Mode, Sizes
from pipeline.learners import GpuUse, GpuWork, Gradient, Grow, Learner, LearnerConfig, PythonLearner, Workload
from pipeline.study import StudyConfig, idle_gpu, load_suite, prepare
from pipeline.wording import on_idling

LARGE = {"h": 16, "I": 1, "N": 3, "L_n": [32, 2048], "d_ff": 64}


def warning(gpus=1, **changes):
    idle = idle_gpu(tiny(resources={"gpus": gpus}, **changes)[0])
    return idle and on_idling(idle)


def warning_of_texts(learner="grow", **task):
    task = {"kind": "file", "path": write_reviews("reviews.txt"), **task}
    config = {"name": "texts", "task": task, "learner": {"kind": learner}, "resources": {"gpus": 1}}
    idle = idle_gpu(prepare(StudyConfig.model_validate(config))[0])
    return idle and on_idling(idle)


def test_every_built_in_learner_says_what_a_gpu_does_for_it():
    silent = [learner for learner in get_args(get_args(LearnerConfig)[0]) if learner.gpu_use is Learner.gpu_use]
    assert silent == [PythonLearner]


def test_a_learner_of_the_cpu_leaves_it_idle():
    assert warning(**SPLINES) == (
        "resources.gpus: the GPU would idle, as the spline learner trains on the CPU; set it to 0"
    )
    assert warning(gpus=0, **SPLINES) is None


def test_a_users_own_learner_is_not_warned_of():
    assert warning(learner={"kind": "python", "path": ROOT / "examples/hinges.py", "class": "RandomHinges"}) is None


def test_the_largest_sample_decides(monkeypatch):
    monkeypatch.setattr(Grow, "gpu_use", lambda _, workload, *rest: GpuUse(GpuWork.sample, workload.n_samples, 5000))
    assert "the grow learner from 5,000 rows, and the largest n is 4,999; set it to 0" in warning(sizes=[60, 4999])
    assert warning(sizes=[60, 5000]) is None


@pytest.mark.parametrize("kind", ["gradient", "dense"])
def test_steps_need_the_batch_that_the_warning_names(kind):
    def at(batch_size, space=TINY["space"]):
        return warning(learner={"kind": kind, "batch_size": batch_size}, space=space, theorem=False)

    least = idle_gpu(tiny(learner={"kind": kind, "batch_size": 8}, theorem=False, resources={"gpus": 1})[0]).use[-1]
    assert f"batches of {least:,} rows, not 8; set it to 0, or raise learner.batch_size" in at(8)
    assert at(least - 1)
    assert at(least) is None
    assert at(least - 1, LARGE) is None


def test_the_theorems_fits_count_only_where_they_take_most_of_the_time():
    def idles(*overrides):
        (config,) = load_suite("gradient", ["resources.gpus=0.25", *overrides]).configs.values()
        return bool(idle_gpu(prepare(config)[0]))

    assert (idles(), idles("search.trials=1"), idles("search.trials=1", "limits.seconds=20")) == (True, False, True)


def test_a_card_pays_where_four_fifths_of_a_step_are_arithmetic():
    fit = Workload(1000, 4, 2, 1, 0, 0, 0), Sizes(8, 1, 2, 256, 16), Mode.use_up
    least = Gradient().gpu_use(*fit).least_rows
    ratio = Gradient(batch_size=least).cost(*fit).seconds / Gradient(batch_size=1).cost(*fit).seconds
    assert ratio == pytest.approx(5, rel=0.01)


def test_a_trial_uses_one_of_its_cards():
    busy = {"learner": {"kind": "gradient", "batch_size": 10**5}}
    assert "so 3 more would idle; set it to 1" in warning(gpus=4, **busy)
    assert warning(gpus=0.25, **busy) is None


def test_of_texts_the_networks_use_it_and_a_contextual_embedding_at_first():
    assert [warning_of_texts(kind) for kind in ("bert", "char_cnn")] == [None, None]
    assert "the tfidf learner trains on the CPU" in warning_of_texts("tfidf")
    assert "would idle, as" in warning_of_texts(embedding={"states": "static"})
    assert "would idle after it has embedded the texts, as" in warning_of_texts()


def shipped_with_a_gpu():
    config_map, _ = YAML(typ="safe").load_all(ROOT / "jobs/kuberay.yaml")
    Path("kuberay.yaml").write_text(config_map["data"]["study.yaml"])
    suites = map(load_suite, ["kuberay.yaml", *(path.stem for path in (ROOT / "conf").glob("*.yaml"))])
    return [config for suite in suites for config in suite.configs.values() if config.resources.gpus]


def at_full_size(config):
    """A study of texts gets a few in place of its files, and then the n of the smallest of them."""
    if config.task.kind != "file":
        return prepare(config)[0]
    config.task.path.parent.mkdir(exist_ok=True)
    for seed, path in enumerate([config.task.path, config.task.test]):
        texts, _ = reviews(seed=seed)
        path.write_text("".join(f'"{1 + row % 2}","{text}"\n' for row, text in enumerate(texts)))
    study = prepare(config)[0]
    return replace(study, config=study.config.model_copy(update={"sizes": [490_000]}))


def test_even_the_smallest_fit_of_a_shipped_config_keeps_its_card_busy():
    studies = [at_full_size(config) for config in shipped_with_a_gpu()]
    assert {study.config.name.split()[0] for study in studies} == {"gpu", "dbpedia", "yelp-full", "yelp-polarity"}
    for study in studies:
        n_samples = study.sample_sizes[0]
        smallest = study.workload(n_samples), study.space_at(n_samples).point(0).sizes, study.mode
        assert (idle_gpu(study), study.config.learner.gpu_use(*smallest).idles) == (None, False), study.config.name


def test_plan_and_run_warn_until_the_study_is_done():
    config = write_config(**SPLINES, sizes=[60], seeds=1, theorem=False, resources={"gpus": 0.5})
    planned = hardmax("plan", config, "--json")
    assert planned.stderr.startswith("warning: tiny: resources.gpus: the GPU would idle")
    assert json.loads(planned.stdout)["name"] == "tiny"
    first, again = (hardmax("run", config, "--out", Path("out")) for _ in range(2))
    assert (first.returncode, first.stderr.count("warning: resources.gpus: the GPU would idle")) == (0, 1)
    assert (again.returncode, "would idle" in again.stderr) == (0, False)
