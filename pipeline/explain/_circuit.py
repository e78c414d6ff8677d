"""What reaches an encoder's output, as wires between rows. The terminal and the figure both draw it."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Literal, NamedTuple

from pipeline.explain._algebra import Choice, Formula, reads
from pipeline.explain._curves import curves_in
from pipeline.explain._inputs import Input
from pipeline.explain._names import counted, label, width
from pipeline.explain._source import in_order
from pipeline.explain._trace import Part, Source

_MOST_STAGES = 32
MOST_PARTS_AS_TEXT, MOST_PARTS_IN_FIGURE = 24, 64

Kind = Literal["input", "stage", "head", "unit", "layers", "readout"]


class CircuitNode(NamedTuple):
    """One row of the drawing: an input, a stage, a group of heads or hidden units, or the readout."""

    name: str
    kind: Kind
    wires: tuple[tuple[int, ...], ...] = ()  # each lists the earlier nodes that meet in it
    detail: str = ""

    @property
    def sources(self) -> tuple[int, ...]:
        return tuple(sorted({source for wire in self.wires for source in wire}))


class Circuit(NamedTuple):
    title: str
    inputs: Sequence[Input]
    formula: Formula
    names: Mapping[int, str]
    sources: Mapping[Part, frozenset[Source]]

    @property
    def output(self) -> int:
        return next(reversed(self.formula))

    @property
    def used(self) -> list[int]:
        return sorted({name for value in self.formula.values() for name in reads(value) if name < len(self.inputs)})

    @property
    def in_stages(self) -> bool:
        return not any(isinstance(definition, Choice) for definition in self.formula.values())

    @property
    def size(self) -> str:
        parts = {part[:3] for part in self.sources if part.kind != "readout"}
        kinds, n_layers = Counter(kind for _, kind, _ in parts), len({layer for layer, _, _ in parts})
        if not parts:
            return "the readout alone"
        heads, units = counted(kinds["head"], "head"), counted(kinds["unit"], "hidden unit")
        return f"{heads} and {units} in {counted(n_layers, 'layer')}"

    def nodes(self, most_parts: int) -> list[CircuitNode]:
        """Stages where the formula has only those. Otherwise heads and units, joined by layer if they are many."""
        nodes = [CircuitNode(label(self.inputs[name].name), "input") for name in self.used]
        if self.in_stages and len(self.formula) <= _MOST_STAGES:
            return nodes + self._stages()
        return nodes + self._parts(_grouped(list(self.sources), most_parts))

    def _stages(self) -> list[CircuitNode]:
        """A stage has a wire for each set of variables that its terms multiply."""
        rows = {name: row for row, name in enumerate([*self.used, *self.formula])}
        nodes = []
        for name, value in self.formula.items():
            assert not isinstance(value, Choice)
            terms = [product for product in in_order(value) if product]
            wires = dict.fromkeys(tuple(sorted({rows[factor.variable] for factor in product})) for product in terms)
            detail = counted(len(terms), "term") if terms else "a constant"
            if [len(curve.terms) for curve in curves_in(value, self.inputs)] == [len(terms)]:
                detail = f"a logistic, in {len(terms)} hinges"
            kind: Kind = "readout" if name == self.output else "stage"
            nodes.append(CircuitNode(label(self.names[name]), kind, tuple(wires), detail))
        return nodes

    def _parts(self, groups: list[list[Part]]) -> list[CircuitNode]:
        rows: dict[Source, int] = {name: row for row, name in enumerate(self.used)}
        first = len(rows)
        rows |= {part: row for row, group in enumerate(groups, first) for part in group}
        nodes = []
        for row, group in enumerate(groups, first):
            wire = {rows[source] for part in group for source in self.sources[part] if source in rows} - {row}
            name, kind = _described(group) if group[0].kind != "readout" else (self.names[self.output], "readout")
            nodes.append(CircuitNode(label(name), kind, (tuple(sorted(wire)),) if wire else ()))
        return nodes


def _grouped(parts: list[Part], most: int) -> list[list[Part]]:
    """The finest grouping that fits. The readout is last, and alone."""
    *parts, readout = parts
    layers = {layer: place for place, layer in enumerate(sorted({part.layer for part in parts}))}
    for depth in (3, 2, 1):
        groups: dict[Hashable, list[Part]] = defaultdict(list)
        for part in parts:
            groups[part[:depth] if depth > 1 else layers[part.layer] * most // len(layers)].append(part)
        if len(groups) <= most:
            break
    return [*groups.values(), [readout]]


def _described(group: list[Part]) -> tuple[str, Kind]:
    first, last, count = group[0], group[-1], len({part[:3] for part in group})
    if first.layer != last.layer:
        return f"layers {first.layer} to {last.layer}", "layers"
    if first.kind != last.kind:
        return f"layer {first.layer}", "layers"
    what = f"{first.kind} {first.number}" if count == 1 else counted(count, first.kind)
    return f"layer {first.layer}, {what}", first.kind


def drawn(nodes: Sequence[CircuitNode]) -> list[str]:
    """A row for each node. A wire taps the rows that a node reads, and comes down to its own."""
    readers = [(row, set(node.sources)) for row, node in enumerate(nodes) if node.kind != "input"]
    margin, lines = max(width(node.name) for node in nodes), []
    for row, node in enumerate(nodes):
        last = max((column for column, (_, sources) in enumerate(readers) if row in sources), default=-1)
        running, cells = node.kind == "input", []
        for column, (own, sources) in enumerate(readers):
            if own == row:
                cell, running = "└" if sources else "╶", True
            elif row in sources:
                cell = "●"
            elif min(sources, default=own) < row < own:
                cell = "│"
            else:
                cell = "─" if running and column < last else " "
            tail = "▶ " if node.kind == "readout" and own == row else "  "
            cells.append(cell + ("──" if running and column < last else tail))
        gap = margin - width(node.name)
        lead = " " + "─" * (gap + 2) if node.kind == "input" else " " * (gap + 3)
        lines.append(f"{node.name}{lead}{''.join(cells)} {node.detail}".rstrip())
    return lines
