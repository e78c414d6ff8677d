"""Does a search beat no search? A study's winning model against the one that `hardmax fit` tests, on the same rows.

python benchmarks/tables.py digits TABLE... [--seed N] [--out DIR]

Each study has the default config with one fresh seed, which the winner does not depend on, and one worker, so that
it repeats. Studies are kept in DIR, so the same command resumes.
"""

import argparse
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from os import cpu_count
from pathlib import Path
from statistics import geometric_mean

from sklearn.datasets import load_digits


def hardmax(*arguments):
    done = subprocess.run([sys.executable, "-m", "pipeline", *map(str, arguments), "--json"], capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return json.loads(done.stdout)


def compare(table, seed, out):
    name, file, reading = Path(table).stem, table, []
    if table == "digits":
        file, reading = out / "digits.csv", ["--shape", "8x8"]
        load_digits(as_frame=True).frame.to_csv(file, index=False)
    fitted = hardmax("fit", file, *reading, "--seed", seed, "--out", out / f"{name}.safetensors")["test"]
    flags = ["--out", out / f"{name}-{seed}", "--tracking-uri", f"sqlite:///{out}/{name}.db", "--workers", 1]
    summary = hardmax("run", table, "--set", f"seed={seed}", "--set", "seeds=1", *flags)
    model, row = summary["winning_model"], summary["sizes"][-1]
    assert (model["n_samples"], sum(map(sum, model["confusion"]))) == (fitted["n_training"], fitted["n_test"])
    winner = f"open, penalty {row['penalty'] or 1:g}" if row["best_is_open"] else "limited"
    briers = model["brier"], fitted["brier"]["encoder"], fitted["brier"]["logistic"], fitted["brier"]["boosting"]
    errors = model["test_error"]["estimate"], fitted["errors"]["encoder"]["estimate"]
    ratio = (briers[0] + 1e-9) / (briers[1] + 1e-9)  # both may be exactly 0
    figures = [*(f"{brier:.4f}" for brier in briers), f"{ratio:.2f}", *(f"{one:.1%}" for one in errors)]
    print("|", " | ".join([name, str(fitted["n_test"]), winner, str(model["nnz_total"]), *figures]), "|", flush=True)
    return ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("runs/tables"))
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    print("| table | test rows | winner | nonzeros | Brier | fit's | logistic | boosting | ratio | error | fit's |")
    with ThreadPoolExecutor(cpu_count()) as pool:
        ratios = list(pool.map(partial(compare, seed=given.seed, out=given.out.absolute()), given.tables))
    print(f"Brier, winner over fit: {geometric_mean(ratios):.3f} in geometric mean, at most {max(ratios):.3f}")


if __name__ == "__main__":
    main()
