import shlex
import shutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

from rich.console import Console

from pipeline.core import InputError, redact

# Without markup, so that brackets in a user's names and paths stay text.
stdout = Console(markup=False, highlight=False, emoji=False)
stderr = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(message: str, style: str | None = None) -> None:
    """One line on stderr, never folded, so that paths and commands can be copied."""
    stderr.print(message, style=style, soft_wrap=True)


def warn(message: str) -> None:
    say(f"warning: {message}", style="yellow")


@contextmanager
def warnings_as_lines() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *rest, **more: warn(str(message))
        yield


def program() -> str:
    """As the user can type it: .venv/bin/hardmax after `make run`, which activates nothing."""
    return sys.argv[0] if Path(sys.argv[0]).name == "hardmax" and not shutil.which("hardmax") else "hardmax"


def as_typed() -> str:
    """This command, without its passwords."""
    return _command(*sys.argv[1:])


def job_command(verb: str, job_id: str, address: str | None) -> str:
    return _command("job", verb, job_id, *(["--address", address] if address else []))


def _command(*arguments: str) -> str:
    return shlex.join([program(), *(redact(argument, argument) for argument in arguments)])


def figure_format(path: Path, flag: str) -> str:
    """From the ending of a figure's file, which is refused if it cannot be written."""
    if (kind := path.suffix.lower().removeprefix(".")) not in ("svg", "png", "pdf") or path.is_dir():
        raise InputError(f"{flag} takes the figure's file, which {path} cannot be; name a .svg, .png or .pdf file")
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent} for the figure; create it, or change {flag}")
    return kind


def refuse_to_replace(out: Path, *inputs: Path | None) -> None:
    """Before the work, which a bad --out would waste."""
    if out.is_dir():
        raise InputError(f"--out: {out} is a folder; name a file")
    if out.exists() and any(path and path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"--out: {out} is an input, and would be lost; name another file")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=out.parent).close()
    except OSError as error:
        raise InputError(f"--out: cannot write to {out.parent} ({error.strerror}); choose another") from None
