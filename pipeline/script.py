"""Private. A Python file of the user's own, which holds a posterior or a learner."""

import linecache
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

from pipeline.core import InputError, did_you_mean, one_line, output_to

_MAX_BYTES = 2**20
_LONGEST_REASON = 200


@dataclass(frozen=True)
class Script:
    """Holds the file's text, since workers may share no disk with the driver. It is run when it is first needed."""

    file_name: str
    text: str
    section: str  # of the config that names it

    @classmethod
    def read(cls, path: Path, section: str) -> "Script":
        key = f"{section}.path"
        if not path.is_file():
            raise InputError(f"{key}: there is no file {path}; a config's paths start at the config's own folder")
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{key}: {path.name} is over the limit of 1 MB; move the bulk into a package")
        try:
            return cls(path.name, decode_source(path.read_bytes()), section)
        except OSError as error:
            raise InputError(f"{key}: cannot read {path} ({error.strerror}); check its permissions") from None
        except (SyntaxError, UnicodeDecodeError):
            raise InputError(f"{key}: {path.name} is not UTF-8 text; give a Python source file") from None

    @property
    def fingerprint(self) -> str:
        return sha256(self.text.encode()).hexdigest()[:16]

    def find(self, kind: str, name: str, how_to_define: str) -> Callable[..., Any]:
        """The function or class of this name. `kind` is the config key that gave the name."""
        found = {name: value for name, value in vars(self._module).items() if callable(value)}
        if name not in found:
            fix = did_you_mean(name, found) if found else f"define it there, {how_to_define}"
            raise InputError(f"{self.section}.{kind}: {self.file_name} has no {kind} {name!r}; {fix}")
        return found[name]

    @contextmanager
    def running(self, what: str) -> Iterator[None]:
        """Around a call into the file. What it prints goes to stderr, and what it raises is put into one sentence."""
        try:
            with output_to(sys.stderr):
                yield
        except (Exception, SystemExit) as error:
            frames = traceback.walk_tb(error.__traceback__)
            lines = [line for frame, line in frames if frame.f_code.co_filename == self.file_name]
            place = f"{self.file_name}, line {lines[-1]}" if lines else self.file_name
            fix = "it can import installed packages only" if isinstance(error, ImportError) else "correct the file"
            raise InputError(f"{what} in {place} ({one_line(error, _LONGEST_REASON)}); {fix}") from error

    @cached_property
    def _module(self) -> ModuleType:
        module = ModuleType(f"hardmax_script_{self.fingerprint}")
        sys.modules[module.__name__] = module  # dataclasses look their module up there
        # So that a traceback shows its lines on a machine that lacks the file.
        linecache.cache[self.file_name] = len(self.text), None, self.text.splitlines(True), self.file_name
        with self.running(f"{self.section}.path: loading failed"):
            exec(compile(self.text, self.file_name, "exec"), vars(module))
        return module

    def __reduce__(self) -> tuple[Any, ...]:
        return Script, (self.file_name, self.text, self.section)
