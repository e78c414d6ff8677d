"""From a composition without steps to encoder weights that compute it exactly, for any x.

Everything rests on one use of a head. With a linear form q as query, the one-hot of position j as key
and a linear form v as value, position j scores q and all others score 0, so the head adds

    max(q(z_i), 0) * v(z_j)

at each position i: it fetches from a position, takes a hinge and multiplies. That needs l >= 2. For a
factor y of either sign, q is 1, and the second rows of query and key add y - 1 to every score.

As in the proof, term s of stage t lives in head s, block t, slot a. A first hinge is a hidden unit; each
further factor is a head, one layer on. Terms that begin alike share that beginning, and terms that end
alike share their last head, whose value holds their coefficients. A value is right at one known position,
and nothing reads what the other positions hold. An inner stage is published with q = 1, which copies its
sum to every position: one head and one slot c for each position that its terms sit at.

A power of a hinge takes more layers but no more heads: adding (y - 1) times a slot to itself multiplies it by y.

That is the proof's layout, in which h counts terms. The packed one moves the same weights into as few heads as the
fullest layer has, lets the lone hinges of a position share a slot, and may begin with pooled terms. It has no
powers, as their heads must stay with the slot that they multiply.

The heads layout is the packed one without hidden units. A first hinge is then a head whose value is 1. It cannot
read what its own layer publishes, so publishing takes a layer to itself.
"""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple

from pipeline.core import NO_LIMIT, Sizes
from pipeline.encoder import Architecture, Block, Coordinate, SparseWeights
from pipeline.splines._model import FALL, LINE, STEP, Composition, Factor, Product, depth_of, factors_of
from pipeline.splines._packing import SPARE_D_V, Writes, packed
from pipeline.splines._pooling import Form, Pooling, add


class Packing(NamedTuple):
    """Asks for the packed layout. The model's inputs after the l * d of `pooling` are that one's terms."""

    pooling: Pooling
    n_heads: int = NO_LIMIT
    """Those whose blocks may hold values. With more, a smaller I suffices."""
    has_units: bool = True
    """Without them it is the heads layout, and `pooling` must have no terms."""


class _Value(NamedTuple):
    form: Form
    position: int


class _Layout:
    """Which values a stage computes."""

    def __init__(self, model: Composition, name: int, packing: Packing | None) -> None:
        n_placed = packing.pooling.seq_len * model.d_token if packing else model.n_inputs

        def position(product: Product) -> int:
            """That of the last factor. Stages and pooled terms are read at position 0."""
            variable = product[-1].variable
            return variable // model.d_token if variable < n_placed else 0

        stage = model.stages[name]
        terms = [product for product in stage if product]
        beginnings = dict.fromkeys(product[:length] for product in terms for length in range(1, len(product)))
        endings: dict[tuple[Factor, int], list[Product]] = defaultdict(list)
        for product in terms:
            if len(product) > 1 and product not in beginnings:
                endings[product[-1], position(product[:-1])].append(product)

        self.alone = list(beginnings | dict.fromkeys(product for product in terms if len(product) == 1))
        self.together = list(endings.values())
        self.depth = max(map(depth_of, terms), default=1)
        self.n_positions = len(set(map(position, terms))) or 1
        self.n_heads = len(terms) + sum(not _is_variable(product) for product in beginnings if product not in stage)
        self.n_first_hinges = sum(len(product) == 1 and not _is_variable(product) for product in self.alone)
        self.has_units = not packing or packing.has_units
        self.n_units = self.n_first_hinges if self.has_units else 0
        lone = (product for product in terms if len(product) == 1 and product not in beginnings) if packing else ()
        self.lone_hinges: dict[Product, int] = {
            product: position(product) for product in lone if not _is_variable(product)
        }
        # A head writes only to its own slots, so only units can share one.
        self.shared_positions = set(self.lone_hinges.values()) if self.has_units else set()
        self.n_spared_slots = len(self.lone_hinges) - len(self.shared_positions) if self.has_units else 0

    def heads_by_layer(self) -> Counter[int]:
        """From the stage's first layer on, with those that publish it. Hinges have no powers here."""
        waits = [0] * (self.n_first_hinges - self.n_units)
        waits += [len(product) - 1 for product in self.alone if len(product) > 1]
        waits += [max(map(len, products)) - 1 for products in self.together]
        return Counter(waits) + Counter({self.depth: self.n_positions})


def _is_variable(product: Product) -> bool:
    return len(product) == 1 and product[0].shape == LINE


def footprint(model: Composition, packing: Packing | None = None) -> Sizes:
    """The smallest sizes that hold the model. A parameter that happens to be zero is counted all the same."""
    layouts = {name: _Layout(model, name, packing) for name in model.stages}
    widths = {name: layout.n_positions for name, layout in layouts.items()}
    nonzeros = 2 * (sum(widths.values()) - widths[model.last])  # a query and a key for each publishing head
    widths |= {variable: len(form) for variable, form in packing.pooling.forms.items()} if packing else {}

    def columns(product: Product) -> int:
        return widths.get(product[0].variable, 1) if _is_variable(product) else 1

    def factor(product: Product) -> int:
        """With a variable go its knot and a key (or a unit's output weight); a line needs a second pair."""
        width = widths.get(product[-1].variable, 1)
        return width + 4 if product[-1].shape == LINE else width + 2 + (product[-1].power - 1) * (width + 5)

    for name, layout in layouts.items():
        nonzeros += 1 + sum(columns(product) for product in layout.alone if product in model.stages[name])
        for product in layout.alone:
            if not _is_variable(product):
                nonzeros += factor(product) + (columns(product[:-1]) if len(product) > 1 else 0)
        for products in layout.together:
            nonzeros += factor(products[0]) + sum(columns(product[:-1]) for product in products) + 1
    sizes = Sizes(
        n_heads=max(1, *(layout.n_heads for layout in layouts.values())),
        n_copies=len(layouts),
        n_layers=sum(layout.depth for layout in layouts.values()),
        max_nonzeros=nonzeros,
        d_ff=max(1, *(layout.n_units for layout in layouts.values())),
    )
    return _packed_footprint(sizes, list(layouts.values()), packing) if packing else sizes


def _packed_footprint(unpacked: Sizes, layouts: list[_Layout], packing: Packing) -> Sizes:
    pooling, spared = packing.pooling, sum(layout.n_spared_slots for layout in layouts)
    heads = [[1] * count for layout in layouts for _, count in sorted(layout.heads_by_layer().items())]
    by_units = sum(layout.n_units for layout in layouts) - spared
    ones = sum(layout.n_first_hinges - layout.n_units for layout in layouts)  # the values of first hinges' heads
    # The last stage is read out, and so lacks its publishing heads.
    writes = Writes([*pooling.writes.by_heads, *heads[:-1]], pooling.writes.by_units + by_units)
    return Sizes(
        n_heads=max(1, writes.n_heads),
        n_copies=writes.n_copies(packing.n_heads),
        n_layers=pooling.last_layer + unpacked.n_layers + (0 if packing.has_units else len(layouts) - 1),
        max_nonzeros=len(pooling.entries) + unpacked.max_nonzeros + ones - spared,
        d_ff=max([unpacked.d_ff, *pooling.n_units.values()]),
    )


def compile_weights(
    model: Composition, sizes: Sizes, pooling: Pooling | None = None, has_units: bool = True
) -> SparseWeights:
    """An encoder of these sizes whose f is the model. A lone token gets a second, which nothing reads.

    With `pooling`, even one without terms, the layout is packed, or without `has_units` that of heads.
    """
    packing = Packing(pooling, sizes.n_heads, has_units) if pooling else None
    if packing and any(factor.power > 1 for stage in model.stages.values() for factor in factors_of(stage)):
        raise ValueError("only the proof's layout has powers of hinges")
    if not (needed := footprint(model, packing)).within(sizes):
        raise ValueError(f"the model needs {needed}, which is not within {sizes}")
    block = pooling.block if pooling else Block(max(model.seq_len, 2), model.d_token)
    architecture = replace(Architecture.of(sizes, block), d_k=pooling.d_k if pooling else 2)
    spare = replace(architecture, n_heads=NO_LIMIT, d_v=SPARE_D_V)
    writer = _Writer(model, block, spare if pooling else architecture, packing)
    *inner, last = model.stages
    for name in inner:
        writer.publish(writer.build(name), name)
    writer.read_out(writer.build(last))
    entries = packed(writer.entries, block, sizes.n_heads, architecture.d_v) if pooling else writer.entries
    return SparseWeights.from_entries(architecture, entries)


class _Writer:
    def __init__(self, model: Composition, block: Block, architecture: Architecture, packing: Packing | None) -> None:
        self.model, self.block, self.architecture, self.packing = model, block, architecture, packing
        self.entries: dict[Coordinate, float] = {}
        self.variables = dict(
            enumerate(_Value({k: 1.0}, i) for i in range(model.seq_len) for k in range(model.d_token))
        )
        self.layer = 0  # where the next stage starts
        if packing:
            self.entries, self.layer = dict(packing.pooling.entries), packing.pooling.last_layer
            self.variables |= {variable: _Value(form, 0) for variable, form in packing.pooling.forms.items()}

    def build(self, name: int) -> dict[int, Form]:
        """Compute a stage's terms, and return its sum by position."""
        stage = self.model.stages[name]
        layout, slot = _Layout(self.model, name, self.packing), self._first_slot(name) + self.block.a
        heads, units = iter(range(self.architecture.n_heads)), iter(range(self.architecture.d_ff))
        built: dict[Product, _Value] = {}
        sums: dict[int, Form] = defaultdict(dict)
        shared = {place: next(heads) * self.architecture.d_v + slot for place in layout.shared_positions}

        def first_hinge(hinge: Factor, coefficient: float) -> _Value:
            if not layout.has_units:
                return self._times(0, next(heads), slot, hinge, _Value({self.block.one: coefficient}, 0))
            place = layout.lone_hinges.get((hinge,))
            column = next(heads) * self.architecture.d_v + slot if place is None else shared[place]
            return self._unit(next(units), column, hinge, coefficient)

        for product in layout.alone:
            if (place := layout.lone_hinges.get(product)) is not None:
                sums[place] |= first_hinge(product[0], stage[product]).form
                continue
            if _is_variable(product):
                built[product] = self.variables[product[0].variable]
            elif len(product) == 1:
                built[product] = first_hinge(product[0], 1.0)
            else:
                base = built[product[:-1]]
                built[product] = self._times(depth_of(product[:-1]), next(heads), slot, product[-1], base)
            self._raise(built[product], product[-1], depth_of(product[:-1]))
            if product in stage:
                add(sums[built[product].position], built[product].form, stage[product])
        for products in layout.together:
            base = _Value({}, built[products[0][:-1]].position)
            for product in products:
                add(base.form, built[product[:-1]].form, stage[product])
            wait = max(depth_of(product[:-1]) for product in products)
            value = self._times(wait, next(heads), slot, products[0][-1], base)
            self._raise(value, products[0][-1], wait)
            add(sums[value.position], value.form, 1.0)
        self.layer += layout.depth
        return sums

    def publish(self, sums: dict[int, Form], name: int) -> None:
        """Copy a stage to all positions. The hidden units of that layer, if there are any, start the next stage."""
        sums = sums or {0: {}}
        add(sums[min(sums)], {self.block.one: self.model.stages[name][()]})
        slot = self._first_slot(name) + self.block.c
        published: Form = {}
        for head, (position, form) in enumerate(sums.items()):
            published |= self._head(self.layer, head, slot, {self.block.one: 1.0}, _Value(form, position))
        self.variables[name] = _Value(published, 0)
        if self.packing and not self.packing.has_units:
            self.layer += 1

    def read_out(self, sums: dict[int, Form]) -> None:
        for position, form in sums.items():
            self._write("w", (position,), form)
        self.entries["b", ()] = self.model.stages[self.model.last][()]

    def _first_slot(self, name: int) -> int:
        return list(self.model.stages).index(name) * self.block.width

    def _argument(self, hinge: Factor) -> Form:
        assert hinge.shape != STEP, "steps are spelled out first"
        sign = -1 if hinge.shape == FALL else 1
        form = {column: sign * weight for column, weight in self.variables[hinge.variable].form.items()}
        return add(form, {self.block.one: -sign * hinge.knot})

    def _unit(self, unit: int, column: int, hinge: Factor, coefficient: float) -> _Value:
        argument = self._argument(hinge)
        self.entries["b_1", (self.layer, unit)] = argument.pop(self.block.one)
        self._write("W_1", (self.layer, unit), argument)
        self._write("W_2", (self.layer, column), {unit: coefficient})
        return _Value({column: 1.0}, self.variables[hinge.variable].position)

    def _times(self, wait: int, head: int, slot: int, factor: Factor, base: _Value) -> _Value:
        layer, variable, one = self.layer + wait, self.variables[factor.variable], self.block.one
        if factor.shape == LINE:
            self._write("W_Q", (layer, head, 1), add({one: -1.0}, variable.form))
            self._write("W_K", (layer, head, 1), {one: 1.0})
        query = {one: 1.0} if factor.shape == LINE else self._argument(factor)
        return _Value(self._head(layer, head, slot, query, base), variable.position)

    def _raise(self, value: _Value, factor: Factor, wait: int) -> None:
        """Multiply a value that ends in a hinge by the hinge's argument, in its own slot, up to its power."""
        for step in range(1, factor.power):
            (column,), argument, one = value.form, self._argument(factor), self.block.one
            layer, (head, slot) = self.layer + wait + step, divmod(column, self.architecture.d_v)
            self._write("W_Q", (layer, head, 1), argument | {one: argument[one] - 2})
            self._write("W_K", (layer, head, 1), {one: 1.0})
            self._head(layer, head, slot, {one: 1.0}, value)

    def _head(self, layer: int, head: int, slot: int, query: Form, value: _Value) -> Form:
        """max(query, 0) * value, into one of the head's own slots."""
        self._write("W_Q", (layer, head, 0), query)
        self._write("W_K", (layer, head, 0), {self.block.one_hot(value.position): 1.0})
        self._write("W_V", (layer, head, slot), value.form)
        return {head * self.architecture.d_v + slot: 1.0}

    def _write(self, name: str, row: tuple[int, ...], form: Form) -> None:
        for column, weight in form.items():
            self.entries[name, (*row, column)] = weight
