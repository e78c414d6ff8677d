"""Reading a study's results from its folder while the driver writes them."""

import csv
import os
from collections import defaultdict
from io import StringIO
from pathlib import Path
from typing import BinaryIO

from pipeline.study import StudyFolder
from pipeline.trial import Point, TrialResult


class Tail:
    """Gives each result once. A call costs as much as was written since the last."""

    def __init__(self, folder: StudyFolder) -> None:
        self._trials, self._curves = _Table(folder.trials), _Table(folder.curves)
        self._points: dict[str, list[Point]] = defaultdict(list)
        self._seen: set[tuple[str, str]] = set()

    def read(self) -> list[TrialResult]:
        """A trial's curve is written before its row, and so is read after it."""
        self._trials.reopen_if_replaced()
        rows = [row for row in self._trials.read() if (row["key"], row["finished_at"]) not in self._seen]
        if self._curves.reopen_if_replaced():
            self._points.clear()
        for row in self._curves.read():
            point = Point(int(row["step"]), int(row["n_steps"]), float(row["train_mse"]), float(row["score"]))
            self._points[row["key"]].append(point)
        results = [TrialResult.model_validate({**row, "curve": self._points.pop(row["key"], ())}) for row in rows]
        self._seen.update((row["key"], row["finished_at"]) for row in rows)
        return results

    def close(self) -> None:
        self._trials.close()
        self._curves.close()


class _Table:
    """A CSV file that grows, and is now and then replaced by a whole new one."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: BinaryIO | None = None  # kept open, so that no new file can get its inode
        self._columns: list[str] = []

    def reopen_if_replaced(self) -> bool:
        """Or if it was cut back, as it is when the disk fills."""
        found = self._path.stat()
        if self._file and os.path.samestat(found, os.fstat(self._file.fileno())) and found.st_size >= self._file.tell():
            return False
        self.close()
        self._file, self._columns = self._path.open("rb", buffering=0), []
        return True

    def read(self) -> list[dict[str, str]]:
        """The whole rows that are new, without their empty cells."""
        assert self._file
        new = self._file.read()
        end = new.rfind(b"\n") + 1
        while new.count(b'"', 0, end) % 2:  # that line ends within a quoted cell
            end = new.rfind(b"\n", 0, end - 1) + 1
        self._file.seek(end - len(new), os.SEEK_CUR)
        rows = csv.reader(StringIO(new[:end].decode("utf-8-sig")))
        self._columns = self._columns or next(rows, [])
        return [{name: cell for name, cell in zip(self._columns, row, strict=True) if cell} for row in rows]

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None
