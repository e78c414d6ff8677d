"""A model as one Python module: what it uses and its circuit in comments, and then its formula."""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from pipeline.explain._algebra import Choice
from pipeline.explain._circuit import MOST_PARTS_AS_TEXT, Circuit, drawn
from pipeline.explain._digits import Rounding
from pipeline.explain._inputs import UNCLIPPED_REACH, Indicator, Input, inputs_of
from pipeline.explain._names import Names, counted, label, literal, numeral
from pipeline.explain._source import HELPERS, Writer, reading
from pipeline.explain._tidying import tidied
from pipeline.explain._trace import trace
from pipeline.model import Model

_WIDTH = 100
_MOST_UNUSED = 40


@dataclass(frozen=True)
class Explanation:
    text: str  # Python that defines estimate(row) and predict(row)
    inputs: list[str]  # the encoders' inputs that the formula uses, such as "colour is red"
    columns: list[str]  # the keys of a row that it reads
    unused: list[str]  # the other columns
    circuits: list[Circuit]


def explain(model: Model) -> Explanation:
    inputs, tokens = inputs_of(model.preprocessor)
    traces = [trace(encoder, tokens, len(inputs)) for encoder in model.encoders]
    roundings = [Rounding(tidied(traced.formula, inputs), inputs) for traced in traces]
    estimated = model.classes[1:] if len(traces) == 1 else model.classes
    circuits = [
        Circuit(f"P({label(literal(outcome))})", inputs, rounding.rounded(), {}, traced.sources)
        for outcome, rounding, traced in zip(estimated, roundings, traces, strict=True)
    ]
    slacks: dict[int, float] = {}
    for circuit, rounding in zip(circuits, roundings, strict=True):
        slacks |= {name: min(rounding.slack(name), slacks.get(name, math.inf)) for name in circuit.used}
    used = sorted(slacks)
    circuits = _named(circuits, used, ["f"] if len(traces) == 1 else [f"f {outcome}" for outcome in estimated])

    layout, read = model.layout, {inputs[name].column for name in used}
    every = [layout.name(position, cell) for position in range(layout.seq_len) for cell in range(layout.n_cells)]
    columns, unused = [name for name in every if name in read], [name for name in every if name not in read]
    readings = [f"{circuits[0].names[name]} = {reading(inputs[name], slacks[name])}" for name in used]

    heading = "\n".join(f"# {line}".rstrip() for line in _heading(model, circuits, columns, unused))
    functions = [_estimate(model, circuits, readings), _predict(model), *_helpers([inputs[n] for n in used], circuits)]
    text = "\n\n\n".join([heading, *functions]) + "\n"
    return Explanation(text, [inputs[name].name for name in used], columns, unused, circuits)


def _named(circuits: list[Circuit], used: list[int], outputs: list[str]) -> list[Circuit]:
    """The user's columns choose first. Sums are s1, s2 and so on, and heads with an argmax a1, a2."""
    names, counts, result = Names(), {"s": count(1), "a": count(1)}, []
    of_inputs = {name: names.new(circuits[0].inputs[name].name) for name in used}
    for circuit, output in zip(circuits, outputs, strict=True):
        *inner, last = circuit.formula
        letters = {name: "a" if isinstance(circuit.formula[name], Choice) else "s" for name in inner}
        own = {name: names.new(f"{letter}{next(counts[letter])}") for name, letter in letters.items()}
        result.append(circuit._replace(names=of_inputs | own | {last: names.new(output)}))
    return result


def _heading(model: Model, circuits: list[Circuit], columns: list[str], unused: list[str]) -> Iterator[str]:
    # No text of the user's is on the first two lines, where Python would look for the file's encoding.
    encoders = counted(len(circuits), "encoder")
    yield f"A classifier of {len(model.classes)} classes: {encoders} with {counted(model.nnz, 'nonzero weight')}."
    yield ""
    if reduction := model.preprocessor.reduction:
        yield "It takes no words: x[i,k] is principal component k in run i of a text's"
        yield from (label(str(reduction.embedder.embedding), 200) + ".", "")
    yield from _listed(f"Uses {len(columns)} of {counted(len(columns) + len(unused), 'column')}", columns)
    if unused:
        more = [f"and {len(unused) - _MOST_UNUSED:,} more"] if unused[_MOST_UNUSED:] else []
        yield from _listed("Ignores", unused[:_MOST_UNUSED] + more)
    for circuit in circuits:
        yield from ("", f"{circuit.title} comes from {circuit.size}:", "")
        yield from (f"  {line}" for line in drawn(circuit.nodes(MOST_PARTS_AS_TEXT)))


def _listed(lead: str, names: list[str]) -> list[str]:
    """Lines break only between names."""
    items = ", ".join(label(name, 80).replace(" ", "\0") for name in names)
    text = f"{lead}: {items}" if names else f"{lead}."
    lines = textwrap.wrap(text, _WIDTH - 2, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines]


def _estimate(model: Model, circuits: list[Circuit], readings: list[str]) -> str:
    lines = []
    if readings and model.preprocessor.scaling:
        lines += ["# A number is clipped to [low, high], and is `fill` if it is missing.", *readings, ""]
    elif readings:
        reach = numeral(UNCLIPPED_REACH)
        lines += [f"# Numbers are not clipped. The digits below suit those from -{reach} to {reach}.", *readings, ""]
    for circuit in circuits:
        writer, spaced = Writer(circuit.inputs, circuit.names), circuit.in_stages
        for name, definition in circuit.formula.items():
            if name == circuit.output:
                lines += [""] if lines and lines[-1] else []
                lines.append(f"# {circuit.title}, before it is clipped to [0, 1].")
            lines += writer.statement(name, definition)
            lines += [""] if spaced or name == circuit.output else []
    outputs = [circuit.names[circuit.output] for circuit in circuits]
    if len(outputs) == 1:
        lines.append(f"return {outputs[0]}")
    else:
        lines += ["return {", *(f"    {literal(c)}: {f}," for c, f in zip(model.classes, outputs, strict=True)), "}"]
    return "\n".join(["def estimate(row):", *(f"    {line}" if line else "" for line in lines)])


def _predict(model: Model) -> str:
    if len(model.encoders) == 1:
        first, second = map(literal, model.classes)
        return f"def predict(row):\n    return {second} if estimate(row) >= 0.5 else {first}"
    return (
        "def predict(row):\n"
        "    f = estimate(row)\n"
        "    return max(reversed(f), key=lambda label: min(max(f[label], 1e-9), 1))  # the later class wins a tie"
    )


def _helpers(used: list[Input], circuits: list[Circuit]) -> list[str]:
    needed = {
        "number": any(not isinstance(source, Indicator) for source in used),
        "has": any(isinstance(source, Indicator) and source.level is not None for source in used),
        "missing": bool(used),
        "attend": not all(circuit.in_stages for circuit in circuits),
    }
    return [text.strip() for name, text in HELPERS.items() if needed[name]]
