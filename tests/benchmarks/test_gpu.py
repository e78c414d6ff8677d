"""benchmarks/gpu.py is for a card, which CI lacks. Its rehearsal keeps it working."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from support import ROOT

FAULTY = """
import os, time
from gpu_checks import Bench, Run, at_most

def hangs(bench):
    yield at_most("before it", 0, 1)
    time.sleep(600)

def crashes(bench):
    os._exit(3)

def raises(bench):
    raise RuntimeError("CUDA error")

def misses(bench):
    yield at_most("no number", float("nan"), 1)
    yield Bench("cuda").speed("too slow", 1, 19.9, target=20)
    yield Bench("cuda").placement(Run(None, 1, 399), "too little", 100)
"""


def python(*arguments):
    path = os.pathsep.join(map(str, [Path.cwd(), ROOT, ROOT / "benchmarks"]))
    return subprocess.run(
        [sys.executable, *arguments], env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True
    )


def rows(output, verdict):
    """The path and the check of each."""
    return re.findall(rf"^{verdict}  (\w+) +(.+?)(?:  |$)", output, re.MULTILINE)


@pytest.mark.slow
def test_the_rehearsal_passes_every_path_without_the_libraries_of_a_study():
    pytest.importorskip("triton")
    for library in ("ray", "mlflow", "optuna"):
        Path(f"{library}.py").write_text("raise ImportError")
    done = python(ROOT / "benchmarks/gpu.py", "--rehearse")
    assert done.returncode == 0, done.stdout + done.stderr
    repeated = {path for path, check in rows(done.stdout, "pass") if check.endswith("repeats")}
    assert repeated == {"engine", "grow", "pooled", "gradient", "dense", "char_cnn", "bert", "embedding"}
    assert re.search(r"grow .* against one core +>= 20x", done.stdout)


def test_a_path_that_fails_in_any_way_is_reported_and_the_others_go_on():
    Path("faulty.py").write_text(FAULTY)
    program = """
import multiprocessing, sys, gpu
multiprocessing.set_forkserver_preload(["gpu"])
early = gpu.report({name: (f"faulty:{name}", 1) for name in ("raises", "crashes")}, None, 200)
late = gpu.report({"hangs": ("faulty:hangs", 3), "misses": ("faulty:misses", 60)}, None, 63)
sys.exit(early or late)
"""
    done = python("-c", program)
    assert done.returncode == 0, done.stderr
    assert rows(done.stdout, "FAIL") == [
        ("raises", "raised no error"),
        ("crashes", "ran to its end"),
        ("hangs", "ran to its end"),
        ("misses", "no number"),
        ("misses", "too slow"),
        ("misses", "the card held too little"),
    ]
    assert {("hangs", "before it"), ("misses", "ran to its end")} <= set(rows(done.stdout, "pass"))


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_without_a_card_it_names_the_rehearsal():
    done = python(ROOT / "benchmarks/gpu.py")
    assert (done.returncode, "add --rehearse" in done.stderr) == (2, True)
