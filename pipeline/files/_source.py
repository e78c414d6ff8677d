"""Where data comes from, its limits, and how a message names it and the options."""

import gzip
import io
import warnings
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from pipeline.core import InputError, shortened
from pipeline.files._reading import Reading
from pipeline.files._samples import Layout

MAX_ROWS = 5_000_000
MAX_NUMBERS = 4096  # in a sample: l * d
MAX_COLUMNS = 2 * MAX_NUMBERS  # with those that are no inputs
MAX_CELLS = 100_000_000
MAX_BYTES = 2 * 2**30  # unpacked
MAX_BLANK_LINES = 2_000_000  # a spreadsheet may write half as many; a long one counts for each 100 characters
MAX_LINE = 2**22  # characters
MAX_CLASSES = 100
CHUNK_CELLS = 2**20  # about as many are read at a time

_BLANK = " \t\n,;"
_FORMATS = {"ndjson": "jsonl", "json": "jsonl", "xlsm": "xlsx"}
_FORMATS |= {name: name for name in ("npz", "parquet", "ts", "jsonl", "arff", "xlsx")}


@dataclass(frozen=True)
class Spelling:
    """Turns an option's name into what the user types."""

    prefix: str
    path: str
    path_hint: str = ""

    def __call__(self, option: str) -> str:
        return self.path if option == "path" else self.prefix + option

    def header(self, *choices: bool) -> str:
        if self.prefix == "--":
            return "give " + " or ".join("--header" if choice else "--no-header" for choice in choices)
        return "set task.header to " + " or ".join(str(choice).lower() for choice in choices)


_RELATIVE = "; a config's paths start at the config's own folder, and a shipped one's at the current folder"
KEYS, FLAGS, FRAMES = Spelling("task.", "task.path", _RELATIVE), Spelling("--", "DATA"), Spelling("", "X")


@dataclass
class Source:
    path: Path
    spelling: Spelling
    reading: Reading = field(default_factory=Reading)
    option: str = "path"  # that gave it
    whole: bool = False  # whether all of it will be held in memory, so that the limits on its size apply
    decimals: dict[str, set[str]] = field(default_factory=dict, init=False)  # by column, the marks shown to be decimal
    marks: set[str] = field(default_factory=set, init=False)  # the decimal ones of the numbers read so far
    thousands: str | None = field(default=None, init=False)  # the mark between them in those
    has_points: bool = field(default=False, init=False)  # whether its format knows no other decimal mark
    trained: Layout | None = field(default=None, init=False)  # unless this is the training data
    _warned: set[str] = field(default_factory=set, init=False)

    @property
    def is_frame(self) -> bool:
        return self.spelling is FRAMES

    def warn(self, topic: str, problem: str) -> None:
        """Once for each topic, in however many chunks it comes up."""
        if topic not in self._warned:
            self._warned.add(topic)
            warnings.warn(shortened(f"{self.path.name} {problem}"), stacklevel=3)

    def refuse(self, problem: str, option: str | None = None) -> InputError:
        return InputError(f"{self.spelling(option or self.option)}: {self.path.name} {problem}")

    @contextmanager
    def refusing(self, errors: Any, problem: str) -> Iterator[None]:
        """In place of these errors of a library."""
        try:
            yield
        except errors as error:
            if isinstance(error, InputError):
                raise
            raise self.refuse(problem) from error

    def refuse_quote(self, line: int) -> InputError:
        return self.refuse(f"has a quotation mark in line {line} that takes in other rows; close it")

    def refuse_header(self, line: int) -> InputError:
        problem = f"line {line} of {self.path.name} could be names or data"
        return InputError(f"{self.spelling(self.option)}: {problem}; {self.spelling.header(True, False)}")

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
            problem = f"has samples of {seq_len:,} x {n_cells:,} values, more than the limit of {MAX_NUMBERS:,}"
            raise self.refuse(f"{problem}; keep fewer columns or shorter sequences")

    def format(self) -> str:
        """One of csv, xlsx, jsonl, arff, parquet, ts and npz."""
        magic, suffix = self._magic(), Path(self.path.name.lower().removesuffix(".gz")).suffix[1:]
        kind = "parquet" if magic.startswith(b"PAR1\x15") else _FORMATS.get(suffix, "csv")
        if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) and kind not in ("npz", "xlsx"):
            fix = "unpack it" if suffix == "zip" else 'save the sheet as "CSV UTF-8", or as .xlsx'
            raise self.refuse(f"is a spreadsheet or a zip archive; {fix}")
        if magic.startswith((b"\x93NUMPY", b"\x80")) and not self.reading.encoding:
            raise self.refuse("is a NumPy array or a pickle; save it with numpy.savez(path, X=X, y=y), or as CSV")
        return kind

    def _magic(self) -> bytes:
        if self.path.is_dir():
            raise self.refuse("is a folder; give one file that has all the rows")
        if not self.path.is_file():
            raise InputError(f"{self.spelling(self.option)}: there is no file {self.path}{self.spelling.path_hint}")
        with self.refusing(OSError, "cannot be opened; check its permissions"), self.path.open("rb") as file:
            return file.read(8)

    @contextmanager
    def text(self) -> Iterator["Lines"]:
        """Unpacked and decoded, without a byte-order mark, and with every kind of line end as a newline."""
        encoding = self.reading.encoding or "utf-8"
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except (LookupError, ValueError) as error:
            problem = f"there is no encoding {encoding!r}; give one such as utf-8, cp1252 or utf-16"
            raise InputError(f"{self.spelling('encoding')}: {problem}") from error
        opener = gzip.open if self._magic().startswith(b"\x1f\x8b") else open
        fix = f"save it as CSV in UTF-8, or give its {self.spelling('encoding')}, such as cp1252 or utf-16"
        with (
            self.refusing(UnicodeError, f"is not {encoding.upper()} text; {fix}"),
            self.refusing((OSError, EOFError, zlib.error), "is damaged or cut short; copy it again"),
            opener(self.path, "rt", encoding=encoding) as file,
        ):
            if "\0" in (start := file.read(1000)):
                raise UnicodeError
            file.seek(0)
            file.read(start.startswith("\ufeff"))
            yield Lines(self, file)


class Lines:
    """A text, read in blocks of whole lines and within the limits."""

    def __init__(self, source: Source, file: TextIO) -> None:
        self._source, self._file = source, file
        self.count = self._n_blank = self._n_characters = 0

    def __iter__(self) -> Iterator[tuple[int, str]]:
        """Each block, after the number of its first line."""
        while (numbered := (self.count + 1, self.read(4 * CHUNK_CELLS)))[1]:
            yield numbered

    def filled(self) -> Iterator[tuple[int, str]]:
        """Each line that is not blank, trimmed, after its number."""
        for first, block in self:
            yield from ((line, text) for line, text in enumerate(map(str.strip, block.split("\n")), first) if text)

    def read(self, n_characters: int = 0) -> str:
        """That many, and the rest of their last line."""
        source, block = self._source, self._file.read(n_characters)
        if len(end := self._file.readline(MAX_LINE)) == MAX_LINE:
            raise source.refuse(f"has a line of more than {MAX_LINE:,} characters; give each row a line of its own")
        block += end
        block += "\n" if block and not block.endswith("\n") else ""
        self.count += (n_lines := block.count("\n"))
        self._n_characters += len(block)
        if len(block) < 8 * n_lines or not block.strip(_BLANK):  # a line that is not blank has another character
            self._n_blank += max(max(n_lines, len(block) // 100) - len(block) + sum(map(block.count, _BLANK)), 0)
        if self._n_blank > MAX_BLANK_LINES:
            raise source.refuse(f"has more than the limit of {MAX_BLANK_LINES:,} blank lines; remove them")
        if source.whole:
            source.check_size(0, 0, max(self._n_characters, source.path.stat().st_size))
        return block


def in_chunks(rows: Iterable[tuple[int, Any]]) -> Iterator[tuple[np.ndarray, list[Any]]]:
    """Numbered lines, or numbered lists of cells, as the numbers and the rows of each chunk."""
    chunk, total = {}, 0
    for number, row in rows:
        chunk[number] = row
        if (total := total + len(row)) >= CHUNK_CELLS:
            yield np.array(list(chunk)), list(chunk.values())
            chunk, total = {}, 0
    if chunk:
        yield np.array(list(chunk)), list(chunk.values())
