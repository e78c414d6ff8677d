from collections.abc import Iterable
from difflib import get_close_matches

_MOST_LISTED = 12
_LONGEST_LINE = 800  # characters of a message, which may have to name a few paths


class InputError(ValueError):
    """Something the user gave cannot be used.

    Parameters
    ----------
    message : str
        It names the cause and the fix. A line that is too long to read loses its middle.
    """

    def __init__(self, message: object = "") -> None:
        super().__init__(shortened(str(message)))


class WorkerError(InputError):
    """A worker can train nothing, as when its machine lacks a package or a compiler. No trial is blamed for that."""


class StudyError(RuntimeError):
    """A study ended without a winner at some sample size, or was cut short. Its finished trials are kept."""


def shortened(message: str) -> str:
    """Without the middle of what is too long to read, as a message is that quotes a huge name or value."""
    half, lines = _LONGEST_LINE // 2 - 3, message.split("\n")
    lines = [*lines[: _MOST_LISTED - 2], "...", lines[-1]] if lines[_MOST_LISTED:] else lines
    return "\n".join(f"{line[:half]} ... {line[-half:]}" if line[_LONGEST_LINE:] else line for line in lines)


def one_line(error: BaseException, longest: int) -> str:
    """The error's type and message, cut to this many characters."""
    return " ".join(f"{type(error).__name__}: {error}".split())[:longest]


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """The fix for a misspelt name: the closest choice, or else the choices."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if close := get_close_matches(word.casefold(), by_folded, n=1):
        return f"did you mean {by_folded[close[0]]}?"
    names = list(by_folded.values())
    return "choose from " + ", ".join(names[:_MOST_LISTED]) + (", ..." if names[_MOST_LISTED:] else "")
