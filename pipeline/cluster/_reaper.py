"""A process that ends a local Ray and removes its folder when the driver is done with it, or dies.

Ray's agents would wait a minute for a node that is gone. This file is run alone, so it imports nothing of the package.
"""

import os
import select
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

_MARK = "HARDMAX_RAY_FOLDER"
_POLL = 0.2  # seconds
_MOST_ROUNDS = 50  # a process that waits for a hung disk or card cannot be killed


@contextmanager
def reaper(folder: str) -> Iterator[dict[str, str]]:
    """Gives the environment variables that mark a process, and so its descendants, as one to be ended."""
    with subprocess.Popen(
        [sys.executable, "-P", __file__, str(os.getpid()), folder],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # out of reach of signals to the driver's group
    ) as process:
        try:
            yield {_MARK: folder, "SPT_NOENV": "1"}  # or a process that renames itself overwrites its environment
        finally:
            process.communicate(b"done")


def _wait_for(driver: int) -> None:
    """The end of the pipe is not enough, since a child that the driver has forked holds it open."""
    while os.getppid() == driver and not select.select([sys.stdin], [], [], _POLL)[0]:
        pass


def _end_marked(folder: str) -> None:
    """In rounds, as one may start another just before it ends."""
    for _ in range(_MOST_ROUNDS):
        marked = [one for one in psutil.process_iter(["environ"]) if (one.info["environ"] or {}).get(_MARK) == folder]
        if not marked:
            return
        for process in marked:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(_POLL / 4)


if __name__ == "__main__":
    _wait_for(int(sys.argv[1]))
    _end_marked(sys.argv[2])
    shutil.rmtree(sys.argv[2], ignore_errors=True)
