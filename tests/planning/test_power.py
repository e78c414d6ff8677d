"""The intervals that a plan expects, against those that simulated studies then get."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from simulation import SIZES, SPACE, rate_study, simulate, train
from support import hardmax, result_of, tiny, write_config, write_table

from pipeline.analysis import summarize
from pipeline.core import InputError, derive_seed
from pipeline.planning import Pilot, plan
from pipeline.study import StudyFolder

UNPROFILED = {"profile": False, "space": SPACE | {"h": 8, "L_n": 99}}


def noisy(world, spec):
    """The error is noisier at small n, and a fit's time grows with n."""
    luck = np.random.default_rng(derive_seed(world, spec.key)).normal(0, spec.n_samples**-0.25)
    return result_of(spec, spec.n_samples ** (-1 / 3) * np.exp(luck), seconds=spec.n_samples / 1000)


def stored(learner, **changes):
    study, folder = rate_study(seed=1, **changes), StudyFolder(Path("pilot"))
    with folder.claimed(study):
        folder.write_results(simulate(study, learner))
    return folder


def half_width(study, learner, name):
    slope = summarize(study, simulate(study, learner)).slopes[name]
    return slope.high - slope.estimate


def test_the_planned_seeds_give_the_wanted_interval_for_less_than_equal_ones():
    design = partial(rate_study, **UNPROFILED | {"profile": {"seeds": 2}, "space": SPACE | {"h": [2, 8], "L_n": 99}})
    pilot = stored(partial(noisy, 0), seeds=40, **UNPROFILED)
    precision = plan(design(), None, Pilot.read(pilot, design()), {"root_l2": 0.012}).power.slopes["root_l2"]
    seeds = precision.seeds_needed
    assert seeds[0] > 3 * seeds[-1] >= 3 * 16
    planned = design(seeds=seeds)
    assert plan(planned, None, Pilot.read(pilot, planned)).power.slopes["root_l2"].half_width == pytest.approx(
        0.012, rel=0.02
    )

    def alike_when_profiled(world, spec):
        return noisy(world, spec) if spec.is_fresh else result_of(spec, 0.1 / spec.sizes.n_heads)

    widths = [half_width(planned, partial(alike_when_profiled, world), "root_l2") for world in (1, 2, 3)]
    assert np.mean(widths) == pytest.approx(0.012, rel=0.2)
    equal = design(seeds=int(np.dot(seeds, SIZES) / sum(SIZES)) + 1)
    assert plan(equal, None, Pilot.read(pilot, equal)).power.slopes["root_l2"].half_width > 1.3 * 0.012


def test_a_pilot_foretells_the_interval_of_best_h():
    changes = {"space": SPACE | {"L_n": 4096}, "seeds": 2, "profile": {"seeds": 12}}
    study, pilot = rate_study(**changes), stored(partial(train, world=0), **changes)
    expected = plan(study, None, Pilot.read(pilot, study)).power.slopes["h"].half_width
    assert half_width(study, partial(train, world=1), "h") == pytest.approx(expected, rel=0.4)


@pytest.mark.parametrize(
    ("changes", "weaknesses"),
    [
        ({}, []),
        ({"sizes": [1000, 64_000]}, ["too_small"]),
        ({"task": {"kind": "rough", "draws": 3}}, ["too_small", "too_wide"]),
        ({"seeds": 5}, ["too_wide"]),
        ({"task": {"kind": "rough", "K": 2}}, ["weak_signal"]),
        ({"task": {"kind": "cross"}, "seeds": 1}, []),
    ],
)
def test_a_design_that_cannot_decide_is_warned_of(changes, weaknesses):
    design = {"sizes": [1000, 2800, 8000, 22_000, 64_000], "seeds": 30, "profile": False} | changes
    assert plan(rate_study(**design), None).power.weaknesses == weaknesses


def test_the_strongest_mode_is_that_of_the_posterior():
    study, runner = tiny(task={"kind": "rough", "K": 2, "l": 2, "d": 1})
    test = runner.source.test()
    first, second = (np.cos(np.pi * np.outer((x + 1) / 2, range(6))) for x in test.x[:, :, 0].T)
    products = (first[:, :, None] * second[:, None]).reshape(len(test), -1)
    variances = (((test.posterior - 0.5) @ products) / len(test)) ** 2 / (products**2).mean(axis=0)
    noise = np.mean(test.posterior * (1 - test.posterior))
    assert study.config.task.strongest_mode == pytest.approx(variances.max() / noise, rel=0.05)


def test_a_pilot_of_the_same_seed_or_of_another_task_is_refused():
    pilot = stored(partial(noisy, 0), seeds=2, **UNPROFILED)
    with pytest.raises(InputError, match=r"has this study's seed.*add --set seed=2"):
        Pilot.read(pilot, rate_study(seed=1))
    with pytest.raises(InputError, match=r"has another task\.p"):
        Pilot.read(pilot, rate_study(task={"kind": "rough", "p": 2}))


def test_the_command_prints_the_seeds_and_warns():
    stored(partial(noisy, 0), seeds=8, **UNPROFILED)
    command = partial(hardmax, "plan", write_config(task={"kind": "rough"}, sizes=SIZES), "--pilot", "pilot")
    done, power = command(), json.loads(command("--json").stdout)["studies"][0]["power"]
    seeds = power["slopes"]["root_l2"]["seeds_needed"]
    assert f"The slope of root L2 error within ±0.0175 needs seeds: {seeds}" in " ".join(done.stdout.split())
    assert "warning: tiny: there will be no verdict, as the design has too few seeds" in done.stderr
    for flag, message in (("0.02", "write NAME=VALUE"), ("rootl2=0.1", "did you mean root_l2?"), ("h=nan", "above 0")):
        refusal = command("--half-width", flag)
        assert (refusal.returncode, message in refusal.stderr) == (2, True)
    assert json.loads(hardmax("plan", write_table("t.csv"), "--json").stdout)["studies"][0]["power"] is None
