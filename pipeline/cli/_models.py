"""The argument MODEL."""

from pathlib import Path

from pipeline.model import Model


def load_model(source: Path) -> Model:
    """A model's file, or a study's folder, which stands for its winner."""
    if source.is_file():
        return Model.load(source)
    from pipeline.analysis import load_model as load_winner  # late: it takes longer than a small prediction

    return load_winner(source, "MODEL")
