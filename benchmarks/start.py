"""How long a CPU worker takes to start: from the creation of its process to the end of its warm-up. Linux only.

python benchmarks/start.py [CHECKOUT]...

Each round runs a `grow` study on one worker with the real command, by the code of each checkout and then by this one's.
A worker's warm-up ends with drawing the validation data. There the task notes the time and exits, so that Ray starts
another. A study's first worker does not count, as it may compile the kernels.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

ROUNDS, WORKERS = 2, 4
STUDY = {
    "name": "start",
    "task": {"kind": "python", "path": "task.py", "l": 2, "d": 2},
    "sizes": [250],
    "space": {"h": 8, "I": 1, "N": 2, "L_n": 60, "d_ff": 8},
    "profile": False,
    "theorem": False,
    "baselines": [],
}
TASK = """
import os, sys, time

def posterior(x):
    if sys.argv[0].endswith("default_worker.py"):
        assert "pipeline.engine._cpu_kernel" in sys.modules, "the learner has not warmed up"
        created = int(open("/proc/self/stat").read().rpartition(")")[2].split()[19]) / os.sysconf("SC_CLK_TCK")
        with open(NOTES, "a") as notes:
            print(time.clock_gettime(time.CLOCK_BOOTTIME) - created, time.process_time(), file=notes)
        os._exit(1)
    return 0.5 + 0.4 * x[:, 0, 0]
"""


def starts(checkout):
    """The wall-clock and the CPU seconds of each worker but the first."""
    with TemporaryDirectory() as folder:
        (notes := Path(folder, "notes")).touch()
        Path(folder, "study.yaml").write_text(json.dumps(STUDY))
        Path(folder, "task.py").write_text(TASK.replace("NOTES", repr(str(notes))))
        command = [sys.executable, "-m", "pipeline", "run", "study.yaml", "--workers=1"]
        environment = os.environ | {"PYTHONPATH": str(checkout)}
        with (
            Path(folder, "log").open("w") as log,
            subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log) as driver,
        ):
            while driver.poll() is None and notes.read_text().count("\n") < WORKERS:
                time.sleep(0.2)
            driver.terminate()
        if len(lines := notes.read_text().splitlines()) < WORKERS:
            sys.exit(Path(log.name).read_text())
    return [tuple(map(float, line.split())) for line in lines[1:WORKERS]]


if __name__ == "__main__":
    checkouts = [*(Path(name).resolve() for name in sys.argv[1:]), Path(__file__).resolve().parents[1]]
    found = {checkout: [] for checkout in checkouts}
    for checkout in checkouts * ROUNDS:
        found[checkout] += (new := starts(checkout))
        print(checkout, *(f"{wall:.2f}" for wall, _ in new), file=sys.stderr)
    first = median(wall for wall, _ in found[checkouts[0]])
    for checkout, each in found.items():
        wall, cpu = zip(*each, strict=True)
        print(
            f"{checkout}: {median(wall):.2f} s ({min(wall):.2f} to {max(wall):.2f}), {median(cpu):.2f} s of CPU, "
            f"ratio {median(wall) / first:.2f}"
        )
