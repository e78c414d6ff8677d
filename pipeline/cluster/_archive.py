"""A folder as lines of text. Ray's Jobs API has no way to download a file, but it does give a job's log.

This file is also run alone on the head, so it needs the standard library only.
"""

import base64
import io
import os
import re
import sys
import zipfile
from pathlib import Path

_MARK = "archive "
_WIDTH = 2**16
_LEFT_OUT = re.compile(r"\..*|.*\.lock|cache|figures|tables|report\.html")  # drafts, locks, and what is written anew


def home() -> Path:
    """Where the head keeps submitted studies. A job's own folder is deleted after it."""
    return Path(os.path.expanduser(os.environ.get("HARDMAX_HOME") or "~/hardmax")).absolute()


def pack(folder: Path) -> str:
    """A running study writes weights, journal and trials.csv in that order. Read the other way round, they agree."""
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for parent, subfolders, names in os.walk(folder):
            subfolders[:] = [name for name in subfolders if not _LEFT_OUT.fullmatch(name)]
            for name in sorted(names, reverse=True):
                if not _LEFT_OUT.fullmatch(name):
                    path = Path(parent, name)
                    archive.writestr(path.relative_to(folder).as_posix(), path.read_bytes())
    text = base64.b64encode(content.getvalue()).decode()
    return "\n".join(_MARK + text[start : start + _WIDTH] for start in range(0, len(text), _WIDTH))


def unpack(log: str, folder: Path) -> None:
    text = "".join(line.removeprefix(_MARK) for line in log.splitlines() if line.startswith(_MARK))
    with zipfile.ZipFile(io.BytesIO(base64.b64decode(text))) as archive:
        archive.extractall(folder)


if __name__ == "__main__":
    print(pack(home() / os.path.expanduser(sys.argv[1])))
