"""Where data comes from, its limits, and how a message names it and the options."""

import gzip
import io
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from pipeline.core import InputError

MAX_ROWS = 5_000_000
MAX_NUMBERS = 4096  # in a sample: l * d
MAX_COLUMNS = 2 * MAX_NUMBERS  # with those that are no inputs
MAX_CELLS = 500_000_000
MAX_BYTES = 8 * 2**30  # unpacked
MAX_LINE = 2**22  # characters
MAX_CLASSES = 100
CHUNK_CELLS = 2**20  # about as many are read at a time


@dataclass(frozen=True)
class Spelling:
    """Turns an option's name into what the user types."""

    prefix: str
    path: str
    either_header: str
    no_header: str
    path_hint: str = ""

    def __call__(self, option: str) -> str:
        return self.path if option == "path" else self.prefix + option


KEYS = Spelling(
    "task.",
    "task.path",
    "set task.header to true or false",
    "set task.header to false",
    "; a config's paths start at the config's own folder, and a shipped one's at the current folder",
)
FLAGS = Spelling("--", "DATA", "give --header or --no-header", "give --no-header")
FRAMES = Spelling("", "X", "", "")


@dataclass(frozen=True)
class Source:
    path: Path
    spelling: Spelling
    option: str = "path"  # that gave it
    encoding: str | None = None
    whole: bool = False  # whether all of it will be held in memory, so that the limits on its size apply
    _warned: set[tuple[Path, str]] = field(default_factory=set, compare=False)

    def warn(self, topic: str, problem: str) -> None:
        """Once for each topic, in however many chunks it comes up."""
        if (self.path, topic) not in self._warned:
            self._warned.add((self.path, topic))
            warnings.warn(f"{self.path.name} {problem}", stacklevel=3)

    def refuse(self, problem: str, option: str | None = None) -> InputError:
        return InputError(f"{self.spelling(option or self.option)}: {self.path.name} {problem}")

    def refuse_header(self, line: int) -> InputError:
        return InputError(
            f"{self.spelling(self.option)}: line {line} of {self.path.name} could be names or data; "
            + self.spelling.either_header
        )

    def check_size(self, n_rows: int, n_cells: int, n_bytes: int = 0) -> None:
        """For what is held in memory at once."""
        for size, limit, what in (
            (n_rows, MAX_ROWS, f"{MAX_ROWS:,} rows"),
            (n_cells, MAX_CELLS, f"{MAX_CELLS:,} cells"),
            (n_bytes, MAX_BYTES, f"{MAX_BYTES / 2**30:g} GB unpacked"),
        ):
            if size > limit:
                raise self.refuse(f"has more than the limit of {what}; use a sample of its rows")

    def check_width(self, n_columns: int) -> None:
        if n_columns > MAX_COLUMNS:
            raise self.refuse(f"has more than the limit of {MAX_COLUMNS:,} columns; keep fewer")

    def check_sample(self, seq_len: int, n_cells: int) -> None:
        if seq_len * n_cells > MAX_NUMBERS:
            raise self.refuse(
                f"has samples of {seq_len:,} x {n_cells:,} values, more than the limit of {MAX_NUMBERS:,}; "
                "keep fewer columns or shorter sequences"
            )

    def format(self) -> str:
        """One of csv, jsonl, ts, parquet and npz."""
        magic, suffix = self._magic(), Path(self.path.name.lower().removesuffix(".gz")).suffix
        if magic.startswith(b"PAR1\x15"):
            return "parquet"
        if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) and suffix != ".npz":
            if suffix == ".zip":
                raise self.refuse("is a zip archive; unpack it")
            raise self.refuse('is a spreadsheet or an archive; save the sheet as "CSV UTF-8"')
        if magic.startswith((b"\x93NUMPY", b"\x80")) and not self.encoding:
            raise self.refuse("is a NumPy array or a pickle; save it with numpy.savez(path, X=X, y=y), or as CSV")
        formats = {".npz": "npz", ".parquet": "parquet", ".ts": "ts"}
        return "jsonl" if suffix in (".jsonl", ".ndjson", ".json") else formats.get(suffix, "csv")

    def _magic(self) -> bytes:
        if not self.path.is_file():
            raise InputError(f"{self.spelling(self.option)}: there is no file {self.path}{self.spelling.path_hint}")
        try:
            with self.path.open("rb") as file:
                return file.read(8)
        except OSError as error:
            raise self.refuse(f"cannot be opened ({error.strerror}); check its permissions") from error

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        """Unpacked and decoded, without a byte-order mark, and with every kind of line end as a newline."""
        encoding = self.encoding or "utf-8"
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except (LookupError, ValueError) as error:
            problem = f"there is no encoding {encoding!r}; give one such as utf-8, cp1252 or utf-16"
            raise InputError(f"{self.spelling('encoding')}: {problem}") from error
        opener = gzip.open if self._magic().startswith(b"\x1f\x8b") else open
        try:
            with opener(self.path, "rt", encoding=encoding) as file:
                start = file.read(1000)
                if "\0" in start:
                    raise UnicodeError
                file.seek(0)
                file.read(start.startswith("\ufeff"))
                yield file
        except UnicodeError as error:
            raise self.refuse(
                f"is not {encoding.upper()} text; save it in UTF-8, or give its {self.spelling('encoding')}, "
                "such as cp1252 or utf-16"
            ) from error
        except (OSError, EOFError, zlib.error) as error:
            raise self.refuse(f"is damaged or cut short ({error}); copy it again") from error

    def line(self, file: TextIO) -> str:
        line = file.readline(MAX_LINE)
        if len(line) == MAX_LINE:
            raise self.refuse(f"has a line of more than {MAX_LINE:,} characters; give each row a line of its own")
        return line

    def lines(self, file: TextIO) -> Iterator[str]:
        return iter(lambda: self.line(file), "")

    def block(self, file: TextIO) -> str:
        """The next whole lines."""
        if self.whole:
            self.check_size(0, 0, max(file.buffer.tell(), self.path.stat().st_size))
        return file.read(4 * CHUNK_CELLS) + self.line(file)
