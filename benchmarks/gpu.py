"""Checks and times every GPU path in under 8 minutes, with no Ray and no network. Exits with 1 if a check fails.

python benchmarks/gpu.py [PATH ...]
python benchmarks/gpu.py --rehearse    the same code on the CPU, at toy sizes; it judges neither speed nor placement

Each path has a process and a deadline of its own, so the others go on after a CUDA error or a kernel that hangs.
"""

import argparse
import multiprocessing
import os
import pkgutil
import sys
import time
import traceback
from collections import Counter
from contextlib import suppress

import torch
from gpu_checks import Bench, Row

SECONDS = 450  # for all paths together
# Each with its share of them. What one leaves over goes to the next, so those that compile kernels come last.
PATHS = {
    "dense": ("gpu_learners:dense", 55),
    "char_cnn": ("gpu_texts:char_cnn", 25),
    "embedding": ("gpu_texts:embedding", 30),
    "bert": ("gpu_texts:bert", 45),
    "engine": ("gpu_engine:engine", 80),
    "gradient": ("gpu_learners:gradient", 35),
    "pooled": ("gpu_learners:pooled", 50),
    "grow": ("gpu_learners:grow", 130),
}
VERDICTS = {True: "pass", False: "FAIL", None: "-"}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", nargs="*", metavar="PATH", help=f"some of {', '.join(PATHS)}; by default all")
    parser.add_argument("--rehearse", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.paths) - set(PATHS):
        parser.error(f"there is no path {min(unknown)}; choose from {', '.join(PATHS)}")
    if not arguments.rehearse and not torch.cuda.is_available():
        parser.error("PyTorch finds no CUDA device; to rehearse without one, add --rehearse")

    os.environ.update({f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL", "NUMBA")})
    os.environ.update(HF_HUB_OFFLINE="1", TRITON_INTERPRET=str(int(arguments.rehearse)))
    print("A rehearsal on the CPU" if arguments.rehearse else torch.cuda.get_device_name(), end=", ")
    print(f"PyTorch {torch.__version__}")
    # A process cannot use CUDA if it was forked after a library had looked for a card, so only a rehearsal loads any.
    libraries = ["torch._dynamo", "pipeline.engine", "pipeline.learners", "transformers.modeling_utils"]
    multiprocessing.set_forkserver_preload(libraries if arguments.rehearse else [])
    paths = {name: PATHS[name] for name in arguments.paths or PATHS}
    bench = Bench("cpu:0" if arguments.rehearse else "cuda")
    sys.exit(not report(paths, bench, bench.size(SECONDS, 4 * SECONDS)))  # CI's machine may be busy


def report(paths, bench, seconds):
    """Prints the table as it grows, and says whether every check passed."""
    start = deadline = time.monotonic()
    verdicts, all_shares = Counter(), sum(share for _, share in paths.values())
    print(f"{'':4}  {'path':9}  {'check':48}  {'wanted':16}  measured")
    for name, (path, share) in paths.items():
        deadline += seconds * share / all_shares
        for row in rows_of(path, bench, deadline):
            verdicts[row.passed] += 1
            print(f"{VERDICTS[row.passed]:4}  {name:9}  {row.check:48}  {row.wanted:16}  {row.measured}", flush=True)
    print(f"{verdicts[True]} passed and {verdicts[False]} failed, in {time.monotonic() - start:.0f} s.")
    return not verdicts[False]


def rows_of(path, bench, deadline):
    context, start = multiprocessing.get_context("forkserver"), time.monotonic()
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=send_rows, args=(path, bench, sender))
    process.start()
    sender.close()
    with suppress(EOFError):
        while receiver.poll(max(deadline - time.monotonic(), 0)):
            yield receiver.recv()
    process.join(max(deadline - time.monotonic(), 0))
    ending = {0: "", None: ", and stopped"}.get(process.exitcode, f", and exit code {process.exitcode}")
    yield Row("ran to its end", f"{time.monotonic() - start:.0f} s{ending}", f"<= {deadline - start:.0f} s", not ending)
    process.kill()


def send_rows(path, bench, sender):
    try:
        for row in pkgutil.resolve_name(path)(bench):
            sender.send(row)
    except Exception as error:
        traceback.print_exc()
        sender.send(Row("raised no error", repr(error)[:200], passed=False))


if __name__ == "__main__":
    main()
