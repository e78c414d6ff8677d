"""Running a function from a user's file, and putting whatever goes wrong into one sentence."""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from pipeline.core import InputError, Tokens, did_you_mean
from pipeline.tasks._known import Probabilities

_MAX_BYTES = 2**20
_BLOCK_ROWS = 16384
_LONGEST_REASON = 200


@dataclass(frozen=True)
class Script:
    """Holds the file's text, since workers may share no disk with the driver."""

    file_name: str
    text: str
    function_name: str

    @classmethod
    def read(cls, path: Path, function_name: str) -> "Script":
        if not path.is_file():
            raise InputError(f"task.path: there is no file {path}; a config's paths start at the config's own folder")
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"task.path: {path.name} is over the limit of 1 MB; move the bulk into a package")
        try:
            return cls(path.name, decode_source(path.read_bytes()), function_name)
        except OSError as error:
            raise InputError(f"task.path: cannot read {path} ({error.strerror}); check its permissions") from None
        except (SyntaxError, UnicodeDecodeError):
            raise InputError(f"task.path: {path.name} is not UTF-8 text; give a Python source file") from None

    @property
    def fingerprint(self) -> str:
        return sha256(self.text.encode()).hexdigest()[:16]

    def __call__(self, x: Tokens) -> Probabilities:
        return np.concatenate([self._checked(block) for block in np.split(x, range(_BLOCK_ROWS, len(x), _BLOCK_ROWS))])

    def refusal(self, problem: str, key: str = "function") -> InputError:
        return InputError(f"task.{key}: {self.function_name} in {self.file_name} {problem}")

    def _checked(self, x: Tokens) -> Probabilities:
        function = self._function
        with self._explained(f"task.function: {self.function_name}(x), with x of shape {x.shape}, failed"):
            returned = function(x.copy())  # a copy, as the function may write into it
            m = np.asarray(returned)
        if m.dtype.kind not in "biuf":
            what = f"values of type {m.dtype}" if m.ndim else "nothing" if returned is None else "no numbers"
            raise self.refusal(f"returned {what}; return an array of real numbers, one for each sample")
        if m.shape != (len(x),):
            raise self.refusal(
                f"returned shape {m.shape} for x of shape {x.shape}; return one probability a sample, shape {(len(x),)}"
            )
        if (outside := ~((m >= 0) & (m <= 1))).any():
            raise self.refusal(f"returned {m[outside][0]}; return a probability from 0 to 1 for every x in [-1, 1]")
        return m.astype(np.float64)

    @cached_property
    def _function(self) -> Callable[[Tokens], Any]:
        module = ModuleType(f"hardmax_posterior_{self.fingerprint}")
        sys.modules[module.__name__] = module  # dataclasses look their module up there
        with self._explained("task.path: loading failed"):
            exec(compile(self.text, self.file_name, "exec"), vars(module))
        functions = {name: value for name, value in vars(module).items() if callable(value)}
        if self.function_name not in functions:
            fix = did_you_mean(self.function_name, functions) if functions else "define it there, as a function of x"
            raise InputError(f"task.function: {self.file_name} has no function {self.function_name!r}; {fix}")
        return functions[self.function_name]

    @contextmanager
    def _explained(self, what: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            frames = traceback.walk_tb(error.__traceback__)
            lines = [line for frame, line in frames if frame.f_code.co_filename == self.file_name]
            place = f"{self.file_name}, line {lines[-1]}" if lines else self.file_name
            reason = " ".join(f"{type(error).__name__}: {error}".split())[:_LONGEST_REASON]
            fix = "it can import installed packages only" if isinstance(error, ImportError) else "correct the file"
            raise InputError(f"{what} in {place} ({reason}); {fix}") from error

    def __reduce__(self) -> tuple[Any, ...]:
        return Script, (self.file_name, self.text, self.function_name)
