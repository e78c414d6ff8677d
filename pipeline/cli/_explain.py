import json
import sys
from pathlib import Path

from pipeline.cli._output import say
from pipeline.core import InputError, write_atomically
from pipeline.explain import FORMATS, explain, picture
from pipeline.model import Model


def print_explanation(model: Model, out: Path | None, as_json: bool) -> None:
    if out:
        _check(out)
    explanation = explain(model)
    if out:
        write_atomically(out, picture(explanation, _kind(out)))
    # Not through Rich, which would fold long lines of the program.
    if as_json:
        fields = {name: getattr(explanation, name) for name in ("inputs", "columns", "unused")}
        columns = model.effects.columns if model.effects else ()
        fields["importances"] = {model.layout.cell_name(one.cell): one.importance for one in columns}
        print(json.dumps({"formula": explanation.text, **fields}, indent=2))
    else:
        sys.stdout.write(explanation.text)
    if out:
        effects = "the columns' effects and " * bool(model.effects and model.effects.columns)
        say(f"Drew {effects}the circuit{' and the filters' if explanation.sketches else ''} in {out}")


def _kind(out: Path) -> str:
    return out.suffix.lower().removeprefix(".")


def _check(out: Path) -> None:
    if _kind(out) not in FORMATS or out.is_dir():
        raise InputError(f"--out takes the figure's file, which {out} cannot be; name a .svg, .png or .pdf file")
    if not out.parent.is_dir():
        raise InputError(f"there is no folder {out.parent} for the figure; create it, or change --out")
