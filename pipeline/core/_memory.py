"""A lack of memory, which each library reports in its own way, as one error that names the fix."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from pipeline.core._errors import InputError

_LACK = re.compile(r"out of memory|allocate memory|_ALLOC_FAILED", re.IGNORECASE)
_OF_A_GPU = re.compile(r"CUDA|CUBLAS|CUDNN")
_MORE_OF_A_GPU = "give it more of the card, in a study with resources.gpus"


class OutOfMemory(InputError, MemoryError):
    """Of the machine, or of a GPU."""


@contextmanager
def naming_lack_of_memory(subject: str, to_need_less: str) -> Iterator[None]:
    """`subject` says what needs the memory. Other errors pass, as does one that is named already."""
    try:
        yield
    except OutOfMemory:
        raise
    except (MemoryError, OSError, RuntimeError) as error:
        if not isinstance(error, MemoryError) and not _LACK.search(str(error)):
            raise
        cause = ". ".join(str(error).strip().partition("\n")[0].split(". ")[:2]).rstrip(".") or type(error).__name__
        memory, to_get_more = ("GPU memory", _MORE_OF_A_GPU) if _OF_A_GPU.search(cause) else ("memory", "free some")
        raise OutOfMemory(f"{subject} ran out of {memory} ({cause}); {to_need_less}, or {to_get_more}") from error
