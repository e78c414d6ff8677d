"""How long a CPU worker takes to start: from the creation of its process to the end of its first fit. Linux only.

python benchmarks/start.py [CHECKOUT]...

Each round runs a small `grow` study on one worker with the real command, by the code of each checkout and then by this
one's. A first round, which compiles the kernels, does not count.
"""

import csv
import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

ROUNDS = 3
STUDY = {
    "name": "start",
    "task": {"kind": "cross"},
    "sizes": [250],
    "space": {"h": 8, "I": 1, "N": 2, "L_n": 60, "d_ff": 8},
    "search": {"trials": 1},
    "seeds": 1,
    "profile": False,
    "theorem": False,
    "baselines": [],
}


def created_at(pid):
    """psutil's own answer can be a second off, as it rounds the time of booting."""
    ticks = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19])
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + ticks / os.sysconf("SC_CLK_TCK")


def worker_of(driver):
    """Ray names a process after its actor's class."""
    while driver.poll() is None:
        for process in driver.children(recursive=True):
            with suppress(psutil.Error):
                if re.match(r"ray::(Worker|\w*Trainable)", process.name()):
                    return process
        time.sleep(0.2)
    sys.exit("the study ended before a worker was seen")


def seconds_to_start(checkout):
    with TemporaryDirectory() as folder:
        Path(folder, "study.yaml").write_text(json.dumps(STUDY))
        command = [sys.executable, "-m", "pipeline", "run", "study.yaml", "--workers=1", "--out=study"]
        environment = os.environ | {"PYTHONPATH": str(checkout)}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with psutil.Popen(command, cwd=folder, env=environment, **quiet) as driver:
            created = created_at(worker_of(driver).pid)
        with Path(folder, "study/trials.csv").open() as table:
            trials = list(csv.DictReader(table))
    assert {trial["status"] for trial in trials} == {"complete"}
    return min(float(trial["finished_at"]) for trial in trials) - created


if __name__ == "__main__":
    checkouts = [*(Path(name).resolve() for name in sys.argv[1:]), Path(__file__).resolve().parents[1]]
    _, *rounds = ([seconds_to_start(checkout) for checkout in checkouts] for _ in range(1 + ROUNDS))
    seconds = list(zip(*rounds, strict=True))
    for checkout, each in zip(checkouts, seconds, strict=True):
        ratio = median(each) / median(seconds[0])
        print(f"{checkout}: {median(each):.2f} s ({min(each):.2f} to {max(each):.2f}), ratio {ratio:.2f}")
