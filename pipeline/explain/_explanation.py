"""A model as one Python module: what it uses and its circuit in comments, and then its formula."""

import json
import math
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from pipeline.explain._algebra import EXPONENTIAL, RAMP, Choice, Reduced, reads, sums_of
from pipeline.explain._circuit import MOST_PARTS_AS_TEXT, MOST_POOLED, SAME_CIRCUITS, Circuit, distinct_circuits, drawn
from pipeline.explain._curves import CURVE_HELPERS
from pipeline.explain._digits import Rounding
from pipeline.explain._effects import ranking
from pipeline.explain._exponentials import EXPONENTIAL_HELPER, with_exponential
from pipeline.explain._filters import Filters, Sketch
from pipeline.explain._inputs import (
    UNCLIPPED_REACH,
    Channel,
    Indicator,
    Input,
    Number,
    Padding,
    Response,
    channels_of,
    inputs_of,
)
from pipeline.explain._logistics import logistic_helper, with_logistics
from pipeline.explain._names import Names, counted, label, literal, numeral
from pipeline.explain._pooled import PooledReader
from pipeline.explain._source import HELPERS, Writer, lookups, reading, reading_of_length, respellings
from pipeline.explain._terms import RESERVED, TermWriter, kind_of
from pipeline.explain._tidying import inlined, tidied
from pipeline.explain._trace import trace
from pipeline.files import NO_NUMBER
from pipeline.model import CELL_READERS, Model

_WIDTH = 100
_MOST_UNUSED = 40


@dataclass(frozen=True)
class Explanation:
    text: str  # Python that defines estimate(row) and predict(row)
    inputs: list[str]  # the encoders' inputs that the formula uses, such as "colour is red"
    columns: list[str]  # the keys of a row that it reads
    unused: list[str]  # the other columns
    circuits: list[Circuit]
    sketches: list[Sketch]  # of the strongest filters
    n_filters: int  # that have more than one tap
    model: Model


def explain(model: Model) -> Explanation:
    circuits, roundings, n_knots = _circuits(model)
    inputs, layout = circuits[0].inputs, model.layout
    slacks: dict[int, float] = {}
    for circuit, rounding in zip(circuits, roundings, strict=True):
        slacks |= {name: min(rounding.slack(name), slacks.get(name, math.inf)) for name in circuit.variables}
    filters = Filters(inputs, [(one.pooled, r.leverage) for one, r in zip(circuits, roundings, strict=True)], slacks)
    slacks |= filters.slacks
    used = {name: source for name in sorted(slacks) if not isinstance(source := inputs[name], Response)}

    cells = [one for source in used.values() for one in (source.sources if isinstance(source, Channel) else [source])]
    has_padding = any(isinstance(cell, Padding) for cell in cells)
    names = Names([*(RESERVED if filters.responses else ()), *(("length", "all", "range") if has_padding else ())])
    items = _list_items(used)
    for name, (channel, _) in items.items():
        slacks[channel] = min(slacks[channel], slacks[name])
    looked_up = set().union(*(one.variables for one in circuits)) - set().union(
        *(one.named_variables for one in circuits)
    )
    own = {name: source for name, source in used.items() if name not in items and name not in looked_up}
    of_inputs = {name: names.new(source.name) for name, source in own.items()}  # the user's columns choose first
    of_inputs |= {name: f"{of_inputs[channel]}[{t}]" for name, (channel, t) in items.items()}
    filters.name(names)
    terms = TermWriter(inputs, filters, of_inputs, layout.seq_len)
    outputs = ["f"] if len(circuits) == 1 else [f"f {outcome}" for outcome in model.classes]
    circuits = _named(circuits, names, of_inputs, outputs, terms)

    tokens = [[layout.name(position, cell) for cell in range(layout.n_cells)] for position in range(layout.seq_len)]
    every = [name for token in tokens for name in token]
    read = set(every) if has_padding else {cell.column for cell in cells}
    columns, unused = [name for name in every if name in read], [name for name in every if name not in read]
    respelt = list(respellings(layout, {cell.column for cell in cells}))
    readings = [reading_of_length(tokens)] if has_padding else []
    readings += [f"{of_inputs[name]} = {reading(source, slacks[name])}" for name, source in own.items()]

    heading = _heading(model, circuits, _in_runs(columns, used.values()), len(columns), unused)
    functions = [
        _estimate(model, circuits, respelt, readings, terms),
        _predict(model),
        *_helpers(model, cells, circuits, filters, bool(respelt)),
    ]
    functions += [logistic_helper(n_knots)] if n_knots else []
    text = "\n\n\n".join(["\n".join(f"# {line}".rstrip() for line in heading), *functions]) + "\n"
    shown, sketches = [source.name for source in used.values()], filters.sketches(terms.rough.names)
    return Explanation(text, shown, columns, unused, circuits, sketches, len(filters.wide), model)


def _circuits(model: Model) -> tuple[list[Circuit], list[Rounding], int]:
    """One for each encoder, as yet without names; and the knots of a logistic."""
    inputs, tokens = inputs_of(model.preprocessor)
    reader = PooledReader(inputs, channels_of(inputs, tokens, model.layout), model.layout.seq_len)
    parts = [reader.parts(encoder) for encoder in model.encoders]
    traces = [trace(encoder, tokens, len(inputs), own) for encoder, own in zip(model.encoders, parts, strict=True)]
    formulas, n_knots = with_logistics([inlined(traced.formula) for traced in traces], inputs)
    roundings = [Rounding(tidied(with_exponential(formula), inputs), inputs) for formula in formulas]
    estimated = model.classes[1:] if len(traces) == 1 else model.classes
    circuits = [
        Circuit(f"P({label(literal(outcome))})", inputs, rounding.rounded(), {}, traced.sources, {}, rounding.slacks())
        for outcome, rounding, traced in zip(estimated, roundings, traces, strict=True)
    ]
    return circuits, roundings, n_knots


def _list_items(used: Mapping[int, Input]) -> dict[int, tuple[int, int]]:
    """The channel and the position of each input that a channel's list already holds, in the same units."""
    channels = {name: source.sources for name, source in used.items() if isinstance(source, Channel)}
    places: dict[Input, tuple[int, int]] = {
        one: (name, t)
        for name, sources in channels.items()
        for t, one in enumerate(sources)
        if isinstance(one, Indicator) or (one.origin, one.unit) == (0, 1)
    }
    return {name: places[source] for name, source in used.items() if source in places}


def _named(
    circuits: list[Circuit], names: Names, of_inputs: Mapping[int, str], outputs: list[str], terms: TermWriter
) -> list[Circuit]:
    """Sums are s1, s2 and so on, and heads with an argmax a1, a2. Classes share a pooled term that they both have."""
    counts, of_terms, result = Counter[str](), {}, []

    def numbered(stem: str) -> str:
        counts[stem] += 1
        return names.new(f"{stem}{counts[stem]}")

    for circuit, output in zip(circuits, outputs, strict=True):
        own = dict(of_inputs)
        for name, definition in list(circuit.formula.items())[:-1]:
            if not isinstance(definition, Reduced):
                own[name] = numbered("a" if isinstance(definition, Choice) else "s")
                continue
            if (text := tuple(terms.statement("", definition))) not in of_terms:
                (first, *others), kind = list(reads(definition.function)) or [-1], kind_of(definition)
                whole = first in terms.filters.names and not others
                of_terms[text] = names.new(f"{kind} {terms.filters.names[first]}") if whole else numbered(kind)
            own[name] = of_terms[text]
        sentences = {name: terms.sentence(term) for name, term in circuit.pooled.items()}
        result.append(circuit._replace(names=own | {circuit.output: names.new(output)}, sentences=sentences))
    return result


def _in_runs(columns: list[str], used: Iterable[Input]) -> list[str]:
    """The columns of a channel are listed as one item."""
    items = dict(zip(columns, columns, strict=True))
    for channel in (source for source in used if isinstance(source, Channel)):
        own = [source.column for source in channel.sources]
        items |= dict.fromkeys(own, f"{label(own[0])} to {label(own[-1])}")
    return list(dict.fromkeys(items.values()))


def _heading(model: Model, circuits: list[Circuit], used: list[str], n_used: int, unused: list[str]) -> Iterator[str]:
    # No text of the user's is on the first two lines, where Python would look for the file's encoding.
    encoders = counted(len(circuits), "encoder")
    yield f"A classifier of {len(model.classes)} classes: {encoders} with {counted(model.nnz, 'nonzero weight')}."
    yield ""
    yield from ranking(model)
    if reduction := model.preprocessor.reduction:
        part = "token" if reduction.embedder.embedding.states == "words" else "run"
        yield f"It takes no words: x[i,k] is principal component k in {part} i of a text's"
        yield from (label(str(reduction.embedder.embedding), 200) + ".", "")
    yield from _listed(f"Uses {n_used:,} of {counted(n_used + len(unused), 'column')}", used)
    if unused:
        more = [f"and {len(unused) - _MOST_UNUSED:,} more"] if unused[_MOST_UNUSED:] else []
        yield from _listed("Ignores", unused[:_MOST_UNUSED] + more)
    for circuit in (distinct := distinct_circuits(circuits)):
        yield from ("", f"{circuit.title} comes from {circuit.size}:", "")
        yield from (f"  {line}" for line in drawn(circuit.nodes(MOST_PARTS_AS_TEXT)))
    if distinct != circuits:
        yield from ("", SAME_CIRCUITS)


def _listed(lead: str, names: list[str]) -> list[str]:
    """Lines break only between names."""
    items = ", ".join(label(name, 80).replace(" ", "\0") for name in names)
    text = f"{lead}: {items}" if names else f"{lead}."
    lines = textwrap.wrap(text, _WIDTH - 2, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines]


def _estimate(model: Model, circuits: list[Circuit], respelt: list[str], readings: list[str], terms: TermWriter) -> str:
    lines = [*respelt, ""] if respelt else []
    if readings and model.preprocessor.scaling:
        lines += ["# A number is clipped to [low, high], and is `fill` if it is missing.", *readings, ""]
    elif readings:
        reach = numeral(UNCLIPPED_REACH)
        lines += [f"# Numbers are not clipped. The digits below suit those from -{reach} to {reach}.", *readings, ""]
    lines += _pooling(circuits, terms)
    for circuit in circuits:
        ranks = {name: terms.filters.rank_of(term) for name, term in circuit.pooled.items()}
        writer, spaced = Writer(circuit.inputs, circuit.names, ranks), circuit.in_stages
        for name, definition in circuit.formula.items():
            if isinstance(definition, Reduced):
                continue
            if name == circuit.output:
                lines += [""] if lines and lines[-1] else []
                divided = " and divided by the sum over the classes" * (len(circuits) > 1)
                lines.append(f"# {circuit.title}, before it is clipped to [0, 1]{divided}.")
            lines += writer.statement(name, definition, circuit.tables(name), circuit.slacks[name])
            lines += [""] if spaced or name == circuit.output else []
    outputs = [circuit.names[circuit.output] for circuit in circuits]
    if len(outputs) == 1:
        lines.append(f"return {outputs[0]}")
    else:
        lines += ["return {", *(f"    {literal(c)}: {f}," for c, f in zip(model.classes, outputs, strict=True)), "}"]
    return "def estimate(row):\n" + textwrap.indent("\n".join(lines), "    ")


def _pooling(circuits: list[Circuit], terms: TermWriter) -> Iterator[str]:
    """The filters, and then the pooled terms of all classes. Of many terms, each that can takes one line."""
    if terms.filters.names:
        yield "# Filters, the strongest first: a channel, offsets from the position t, and the weight at each offset."
        yield from (*terms.filters.table(terms.channels), "")
    every = {one.names[name]: (term, one.sentences[name]) for one in circuits for name, term in one.pooled.items()}
    brief, long = [], []
    for target, (term, sentence) in sorted(every.items(), key=lambda item: terms.filters.rank_of(item[1][0])):
        lines = list(terms.statement(target, term))
        if len(every) > MOST_POOLED and len(lines) == 1:
            brief.append(f"{lines[0]}  # {sentence}")
        else:
            long += [f"# {target} is {sentence}.", *lines, ""]
    yield from [*brief, "", *long] if brief else long


def _predict(model: Model) -> str:
    (positive, threshold), classes = model.decision, list(map(literal, model.classes))
    if len(model.encoders) > 1:
        lines = ["f = {label: min(max(one, 1e-9), 1) for label, one in estimate(row).items()}"]
        if positive is not None and threshold is not None:
            lines += [f"if f[{classes[positive]}] / sum(f.values()) >= {numeral(threshold)}:"]
            lines += [f"    return {classes[positive]}", f"del f[{classes[positive]}]"]
        lines += ["return max(reversed(f), key=f.get)  # the later class wins a tie"]
    elif positive is None or threshold is None:
        lines = [f"return {classes[1]} if estimate(row) >= 0.5 else {classes[0]}"]
    else:
        lines = [f"probability = {'' if positive else '1 - '}min(max(estimate(row), 0), 1)"]
        lines += [f"return {classes[positive]} if probability >= {numeral(threshold)} else {classes[1 - positive]}"]
    return "\n    ".join(["def predict(row):", *lines])


def _helpers(
    model: Model, used: list[Number | Indicator], circuits: list[Circuit], filters: Filters, respells: bool
) -> list[str]:
    functions = (term.function for circuit in circuits for term in circuit.pooled.values())
    ramps = [factor for function in functions for product in function for factor in product if factor.shape == RAMP]
    tables = [table for circuit in circuits for name in circuit.formula for table in circuit.tables(name)]
    outputs = (product for one in circuits for part in sums_of(one.formula[one.output]) for product in part)
    numbers = [source for source in used if isinstance(source, Number)]
    needed = {
        "curve": bool(tables),
        "surface": any(table.values.ndim == 2 for table in tables),
        "exponential": any(factor.shape == EXPONENTIAL for product in outputs for factor in product),
        "number": bool(numbers),
        "dated": any(source.date_kind for source in numbers),
        "ungrouped": any(source.thousands and not source.date_kind for source in numbers),
        "respelt": respells,
        "has": any(isinstance(source, Indicator) and source.level is not None for source in used),
        "by_level": any(
            lookups(value, one.inputs) for one in circuits for value in one.formula.values() if isinstance(value, dict)
        ),
        "missing": bool(used),
        "attend": not all(circuit.in_stages for circuit in circuits),
        "convolve": bool(filters.names),
        "above": any(ramp.knot < ramp.slope for ramp in ramps),
        "below": any(ramp.knot > ramp.slope for ramp in ramps),
    }
    needed |= {"days": needed["dated"], "key": needed["has"] or respells}
    levels = {level.strip().casefold() for own in model.layout.levels.values() for level in own}
    marks = json.dumps([mark for mark in NO_NUMBER if mark not in levels])
    helpers = HELPERS | CURVE_HELPERS | {"exponential": EXPONENTIAL_HELPER} | CELL_READERS
    return [text.strip().replace("{marks}", marks) for name, text in helpers.items() if needed[name]]
