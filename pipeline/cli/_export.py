"""`hardmax export`: a model as a file that runs without hardmax."""

from pathlib import Path

from pipeline.cli._models import load_model
from pipeline.cli._output import refuse_to_replace, say
from pipeline.core import InputError, write_atomically
from pipeline.export import FORMATS, exported


def export_model(source: Path, out: Path) -> None:
    if (ending := out.suffix.lower()) not in FORMATS:
        raise InputError(f"--out: the ending of {out} names no format; give model.onnx or model.py")
    refuse_to_replace(out, source)
    content = exported(load_model(source), ending)
    write_atomically(out, content)
    say(f"Wrote {out}, of {len(content) / 1000:,.0f} kB")
