"""What reaches an encoder's output, as wires between rows. The terminal and the figure both draw it."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from pipeline.explain._algebra import EXPONENTIAL, Choice, Formula, Reduced, Sum, reads
from pipeline.explain._curves import Table, tables
from pipeline.explain._inputs import Channel, Input, Response
from pipeline.explain._names import counted, label, width
from pipeline.explain._source import in_order, lookups, outside_lookups
from pipeline.explain._terms import kind_of
from pipeline.explain._trace import Part, Source
from pipeline.splines import STEP

_MOST_STAGES = 32
MOST_POOLED = 16  # beyond these, the terms of a kind share a row
_KINDS = {
    "largest": ("maximum", "maxima", "a filter's largest value along the sequence"),
    "smallest": ("minimum", "minima", "a filter's smallest value along the sequence"),
    "count": ("count", "counts", "at how many positions filters are past thresholds"),
    "sum": ("sum", "sums", "a function of a window, added up along the sequence"),
    "selected": ("selection", "selections", "a value at the position where another is largest or smallest"),
}
_LINKS: dict[tuple[tuple[int, ...], ...], str] = {((STEP,),): "a logistic", ((EXPONENTIAL,),): "an exponential"}
MOST_PARTS_AS_TEXT, MOST_PARTS_IN_FIGURE = 24, 64
SAME_CIRCUITS = "Every other class has the same circuit, with weights of its own."

Kind = Literal["input", "pooled", "stage", "head", "unit", "layers", "readout"]


class CircuitNode(NamedTuple):
    """One row of the drawing: an input, pooled terms, a stage, a group of heads or hidden units, or the readout."""

    name: str
    kind: Kind
    wires: tuple[tuple[int, ...], ...] = ()  # each lists the earlier nodes that meet in it
    detail: str = ""
    has_additive_wire: bool = False  # whether the nodes of the first wire each act alone, and do not meet

    @property
    def sources(self) -> tuple[int, ...]:
        return tuple(sorted({source for wire in self.wires for source in wire}))


class Circuit(NamedTuple):
    title: str
    inputs: Sequence[Input]
    formula: Formula
    names: Mapping[int, str]
    sources: Mapping[Part, frozenset[Source]]
    sentences: Mapping[int, str]  # of the pooled terms
    slacks: Mapping[int, float]  # by how much each named value may be off

    @property
    def output(self) -> int:
        return next(reversed(self.formula))

    @property
    def variables(self) -> set[int]:
        """The inputs and the filters that the formula reads."""
        return {name for value in self.formula.values() for name in reads(value) if name < len(self.inputs)}

    @property
    def named_variables(self) -> set[int]:
        """Those of them that it reads by their names, and not only in a lookup of their column."""
        parts = (outside_lookups(one, self.inputs) if isinstance(one, dict) else one for one in self.formula.values())
        return {name for part in parts for name in reads(part) if name < len(self.inputs)}

    @property
    def used(self) -> list[int]:
        """With a filter's channels in its place."""
        return sorted(self._without_filters(self.variables))

    @property
    def pooled(self) -> dict[int, Reduced]:
        return {name: term for name, term in self.formula.items() if isinstance(term, Reduced)}

    def tables(self, name: int) -> list[Table]:
        value = self.formula[name]
        return tables(value, self.inputs) if isinstance(value, dict) and self.slacks[name] else []

    @property
    def in_stages(self) -> bool:
        return not any(isinstance(definition, Choice) for definition in self.formula.values())

    @property
    def size(self) -> str:
        parts = {part[:3] for part in self.sources if part.kind != "readout"}
        kinds, n_layers = Counter(kind for _, kind, _ in parts), len({layer for layer, _, _ in parts})
        pooled = f"{counted(len(self.pooled), 'pooled term')}, and then " if self.pooled else ""
        if not parts:
            return f"{pooled}the readout alone"
        heads, units = counted(kinds["head"], "head"), counted(kinds["unit"], "hidden unit")
        return f"{pooled}{heads} and {units} in {counted(n_layers, 'layer')}"

    def nodes(self, most_parts: int) -> list[CircuitNode]:
        """Stages where the formula has only those. Otherwise heads and units, joined by layer if they are many."""
        nodes, rows = self._inputs()
        groups: dict[Hashable, list[int]] = defaultdict(list)
        for name, term in (pooled := self.pooled).items():
            groups[name if len(pooled) <= MOST_POOLED else kind_of(term)].append(name)
        for group in groups.values():
            wire = self._without_filters(read for name in group for read in reads(pooled[name]))
            title, detail = self.names[group[0]], self.sentences[group[0]]
            if len(pooled) > MOST_POOLED:
                one, many, detail = _KINDS[kind_of(pooled[group[0]])]
                title = f"{len(group):,} {many if group[1:] else one}"
            rows |= dict.fromkeys(group, len(nodes))
            wires = (tuple(sorted(rows[name] for name in wire)),) if wire else ()
            nodes.append(CircuitNode(label(title), "pooled", wires, detail))
        stages = {name: value for name, value in self.formula.items() if isinstance(value, dict)}
        if self.in_stages and len(stages) <= _MOST_STAGES:
            return nodes + self._stages(stages, rows | {name: row for row, name in enumerate(stages, len(nodes))})
        return nodes + self._parts(_grouped(list(self.sources), most_parts), rows, len(nodes))

    def _inputs(self) -> tuple[list[CircuitNode], dict[Source, int]]:
        """And the row of each. A column's inputs share one, and so do many at fixed positions beside pooled terms."""
        used = {name: source for name in self.used if not isinstance(source := self.inputs[name], Response)}
        fixed = [name for name, source in used.items() if not isinstance(source, Channel)]
        joined = fixed if self.pooled and len(fixed) > MOST_POOLED else []
        groups: dict[str | int, list[int]] = defaultdict(list)
        for name, source in used.items():
            if name not in joined:
                groups[name if isinstance(source, Channel) else source.column].append(name)
        nodes = [CircuitNode(label(str(key) if own[1:] else used[own[0]].name), "input") for key, own in groups.items()]
        nodes += [CircuitNode(f"{len(joined):,} inputs at fixed positions", "input")] if joined else []
        rows: dict[Source, int] = {name: row for row, own in enumerate(groups.values()) for name in own}
        return nodes, rows | dict.fromkeys(joined, len(groups))

    def _without_filters(self, names: Iterable[int]) -> set[int]:
        found = set()
        for name in names:
            source = self.inputs[name]
            found |= {channel for channel, _, _ in source.taps} if isinstance(source, Response) else {name}
        return found

    def _stages(self, stages: Mapping[int, Sum], rows: Mapping[Source, int]) -> list[CircuitNode]:
        """A stage has one wire for the rows that act alone, and one for each set of rows that its terms multiply."""
        nodes = []
        for name, value in stages.items():
            terms = [product for product in in_order(value) if product]
            met = dict.fromkeys(tuple(sorted({rows[factor.variable] for factor in product})) for product in terms)
            alone = tuple(sorted(wire[0] for wire in met if len(wire) == 1))
            wires = (*[alone] * bool(alone), *(wire for wire in met if wire[1:]))
            n_terms = len(terms) - sum(len(lookup) - 1 for lookup in lookups(value, self.inputs))
            own = self.tables(name)
            counts = Counter("surface" if table.values.ndim == 2 else "curve" for table in own)
            counts["term"] = n_terms - sum(len(table.terms) for table in own)
            detail = ", ".join(counted(count, noun) for noun, count in counts.items() if count) or "a constant"
            detail = _LINKS.get(tuple(tuple(factor.shape for factor in product) for product in terms), detail)
            kind: Kind = "readout" if name == self.output else "stage"
            nodes.append(CircuitNode(label(self.names[name]), kind, wires, detail, bool(alone)))
        return nodes

    def _parts(self, groups: list[list[Part]], rows: dict[Source, int], first: int) -> list[CircuitNode]:
        rows |= {part: row for row, group in enumerate(groups, first) for part in group}
        nodes = []
        for row, group in enumerate(groups, first):
            wire = {rows[source] for part in group for source in self.sources[part] if source in rows} - {row}
            name, kind = _described(group) if group[0].kind != "readout" else (self.names[self.output], "readout")
            nodes.append(CircuitNode(label(name), kind, (tuple(sorted(wire)),) if wire else ()))
        return nodes


def distinct_circuits(circuits: list[Circuit]) -> list[Circuit]:
    """The first alone if all are wired alike, as the classes of a joint model are."""
    wirings = {
        (one.size, *(node._replace(name="") if node.wires else node for node in one.nodes(MOST_PARTS_IN_FIGURE)))
        for one in circuits
    }
    return circuits if len(wirings) > 1 else circuits[:1]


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
