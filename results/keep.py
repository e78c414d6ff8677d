"""Keep a finished study in the repository, small enough to commit.

python results/keep.py runs/NAME...

Each study leaves its config, its manifest, its summary and its compressed trials in results/NAME. The trials keep six
digits and lose what describes the machine. They must give the same verdicts as the whole folder, or nothing is kept.
"""

import json
import lzma
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from pipeline.analysis import summarize
from pipeline.study import StudyFolder

RESULTS = Path(__file__).parent
PACKED = "trials.csv.xz"
DROPPED = ["finished_at", "node", "threads", "train_mse", "train_mse_gap", "validation_brier", "excess_log_loss"]
PER_TRIAL = {"sizes": {"__all__": {"best": {"trials"}, "theorem": {"trials"}, "baselines": {"__all__": {"trials"}}}}}


def summary_of(folder):
    return summarize(folder.read_study(), folder.read_results())


def unpack(kept, target):
    """As a folder that `hardmax report` reads."""
    folder = StudyFolder(shutil.copytree(kept, target, dirs_exist_ok=True))
    folder.trials.write_bytes(lzma.decompress((kept / PACKED).read_bytes()))
    return folder


def pack(run, kept):
    trials = pd.read_csv(run.trials).drop(columns=DROPPED).convert_dtypes()
    trials["seconds"] = trials["seconds"].round(2)
    manifest = json.loads(run.manifest.read_bytes())
    del manifest["last_config"]
    manifest.pop("store", None)
    kept.mkdir(parents=True)
    (kept / PACKED).write_bytes(lzma.compress(trials.to_csv(index=False, float_format="%.6g").encode(), preset=9))
    (kept / run.manifest.name).write_text(json.dumps(manifest) + "\n")
    shutil.copy(run.config, kept)
    with TemporaryDirectory() as scratch:
        whole, small = summary_of(run), summary_of(unpack(kept, Path(scratch)))
    if any(slope.verdict != small.slopes[name].verdict for name, slope in whole.slopes.items()):
        sys.exit(f"{run.path}: six digits give other verdicts than the whole folder; keep more digits")
    (kept / run.summary.name).write_text(small.model_dump_json(exclude=PER_TRIAL) + "\n")


def keep(run):
    """A study, or a folder of several."""
    with TemporaryDirectory() as scratch:
        for manifest in [*run.glob("study.json"), *run.glob("*/study.json")]:
            pack(StudyFolder(manifest.parent), Path(scratch, run.name, manifest.parent.relative_to(run)))
        if not Path(scratch, run.name).exists():
            sys.exit(f"{run} holds no study; give a folder that `hardmax run` wrote")
        shutil.rmtree(RESULTS / run.name, ignore_errors=True)
        shutil.move(Path(scratch, run.name), RESULTS)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        keep(Path(name).resolve())
