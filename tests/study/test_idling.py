"""The warning that a reserved GPU would idle."""

import json
from pathlib import Path
from typing import get_args

import pytest
from language import write_reviews
from support import ROOT, SPLINES, TINY, hardmax, tiny, write_config

from pipeline.core import Mode, Sizes
from pipeline.learners import GpuUse, GpuWork, Gradient, Grow, Learner, LearnerConfig, PythonLearner, Workload
from pipeline.study import StudyConfig, idle_gpu, prepare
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


def test_plan_and_run_warn_until_the_study_is_done():
    config = write_config(**SPLINES, sizes=[60], seeds=1, theorem=False, resources={"gpus": 0.5})
    planned = hardmax("plan", config, "--json")
    assert planned.stderr.startswith("warning: tiny: resources.gpus: the GPU would idle")
    assert json.loads(planned.stdout)["name"] == "tiny"
    first, again = (hardmax("run", config, "--out", Path("out")) for _ in range(2))
    assert (first.returncode, first.stderr.count("warning: resources.gpus: the GPU would idle")) == (0, 1)
    assert (again.returncode, "would idle" in again.stderr) == (0, False)
