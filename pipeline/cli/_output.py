from rich.console import Console

# Without markup, so that brackets in a user's names and paths stay text.
stdout = Console(markup=False, highlight=False, emoji=False)
stderr = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(message: str, style: str | None = None) -> None:
    """One line on stderr, never folded, so that paths and commands can be copied."""
    stderr.print(message, style=style, soft_wrap=True)


def warn(message: str) -> None:
    say(f"warning: {message}", style="yellow")
