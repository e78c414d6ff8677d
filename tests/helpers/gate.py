"""A task's script that lets a test see into the workers, and hold a trial at a point of its choice.

`Gate` in tests/helpers/support.py fills in FOLDER. Each trial that begins is noted in FOLDER/begun. While FOLDER/hold
names a phase and a number, a trial of that phase waits once that many others have begun.
"""

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

import pipeline
from pipeline.trial import TrialRunner

FOLDER = Path("FOLDER")


def posterior(x):
    return 0.5 + 0.4 * np.sin(4 * x[:, 0, 0])


def begun():
    return [json.loads(line) for line in (FOLDER / "begun").read_text().splitlines()]


def is_held(spec):
    with suppress(FileNotFoundError):
        phase, after = json.loads((FOLDER / "hold").read_text())
        others = {trial["key"] for trial in begun() if trial["phase"] == phase} - {spec.key}
        return spec.phase == phase and len(others) >= after


def run(runner, spec, *arguments, run=TrialRunner.run):
    import ray

    context = ray.get_runtime_context()
    trial = {"key": spec.key, "phase": spec.phase, "pid": os.getpid(), "node": runner.node, "held": bool(is_held(spec))}
    trial |= {"code": pipeline.__file__, "sent": sorted(context.runtime_env), "given": context.get_assigned_resources()}
    with (FOLDER / "begun").open("a") as file:
        file.write(json.dumps(trial) + "\n")
    while is_held(spec):
        time.sleep(0.1)
    return run(runner, spec, *arguments)


if sys.argv[0].endswith("default_worker.py"):
    TrialRunner.run = run
