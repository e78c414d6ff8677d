import time

from pipeline.cli._output import say
from pipeline.cli._signals import heed_signals
from pipeline.pretrained import Progress

_SECONDS_BETWEEN_LINES = 10


def embedding_progress() -> Progress:
    """A line now and then, and none for a quick job."""
    printed = time.monotonic()

    def show(n_done: int, n_texts: int) -> None:
        nonlocal printed
        heed_signals()
        if time.monotonic() - printed > _SECONDS_BETWEEN_LINES:
            printed = time.monotonic()
            say(f"{n_done:,}/{n_texts:,} texts embedded")

    return show
