"""The wall-clock time of the `quick` study, from an empty folder and with no compiled kernels cached.

python benchmarks/quick.py
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd


def main():
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pipeline", "run", "--tracking-uri", "sqlite:///mlflow.db"]
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, env=os.environ | {"NUMBA_CACHE_DIR": f"{folder}/kernels"}, check=True)
        elapsed = time.perf_counter() - start
        trials = pd.read_csv(Path(folder, "runs/quick/trials.csv"))
    print(f"{elapsed:.0f} s on {os.cpu_count()} cores; the {len(trials)} trials sum to {trials.seconds.sum():.0f} s")


if __name__ == "__main__":
    main()
