"""The MODEL that a command reads, and the file that it writes."""

from pathlib import Path
from tempfile import TemporaryFile

from pipeline.analysis import winning_model
from pipeline.core import InputError
from pipeline.model import Model
from pipeline.study import StudyFolder


def load_model(source: Path) -> Model:
    """A model's file, or a study's folder, which stands for its winner."""
    if not source.exists():
        raise InputError(f"MODEL: there is no {source}; give a file that `hardmax fit` wrote, or a study's folder")
    return Model.load(winning_model(StudyFolder(source)) if source.is_dir() else source)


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
