from collections.abc import Iterable
from difflib import get_close_matches

_MOST_LISTED = 12


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and the fix."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """The fix for a misspelt name: the closest choice, or else the choices."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if close := get_close_matches(word.casefold(), by_folded, n=1):
        return f"did you mean {by_folded[close[0]]}?"
    names = list(by_folded.values())
    return "choose from " + ", ".join(names[:_MOST_LISTED]) + (", ..." if names[_MOST_LISTED:] else "")
