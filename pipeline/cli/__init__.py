"""Private. The `hardmax` command. Results go to stdout; progress and problems go to stderr."""

from pipeline.cli._commands import main

__all__ = ["main"]
