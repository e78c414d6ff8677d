import json
import sys
from pathlib import Path

from pipeline.cli._output import figure_format, say
from pipeline.core import write_atomically
from pipeline.explain import explain, picture
from pipeline.model import Model


def print_explanation(model: Model, out: Path | None, as_json: bool) -> None:
    kind = figure_format(out, "--out") if out else ""
    explanation = explain(model)
    if out:
        write_atomically(out, picture(explanation, kind))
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
