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
"""

from collections import defaultdict
from typing import NamedTuple

from pipeline.core import Sizes
from pipeline.encoder import Architecture, Block, Coordinate, SparseWeights
from pipeline.splines._model import FALL, LINE, STEP, Composition, Factor, Product

_Form = dict[int, float]
"""A linear form in the columns of the residual stream."""


class _Value(NamedTuple):
    form: _Form
    position: int


class _Layout:
    """Which values a stage computes."""

    def __init__(self, model: Composition, name: int) -> None:
        def position(product: Product) -> int:
            """That of the last factor. Stages are right everywhere, and are read at position 0."""
            variable = product[-1].variable
            return variable // model.d_token if variable < model.n_inputs else 0

        stage, self.degree = model.stages[name], model.degrees.get(name, 1)
        terms = [product for product in stage if product]
        beginnings = dict.fromkeys(product[:length] for product in terms for length in range(1, len(product)))
        endings: dict[tuple[Factor, int], list[Product]] = defaultdict(list)
        for product in terms:
            if len(product) > 1 and product not in beginnings:
                endings[product[-1], position(product[:-1])].append(product)

        self.alone = list(beginnings | dict.fromkeys(product for product in terms if len(product) == 1))
        self.together = list(endings.values())
        self.depth = max(map(self.depth_of, terms), default=1)
        self.n_positions = len(set(map(position, terms))) or 1
        self.n_heads = len(terms) + sum(not _is_variable(product) for product in beginnings if product not in stage)
        self.n_units = sum(len(product) == 1 and not _is_variable(product) for product in self.alone)

    def depth_of(self, product: Product) -> int:
        if self.degree == 1:
            return len(product)
        return sum(1 if factor.shape == LINE else self.degree for factor in product)


def _is_variable(product: Product) -> bool:
    return len(product) == 1 and product[0].shape == LINE


def footprint(model: Composition) -> Sizes:
    """The smallest sizes that hold the model. A parameter that happens to be zero is counted all the same."""
    layouts = {name: _Layout(model, name) for name in model.stages}
    widths = {name: layout.n_positions for name, layout in layouts.items()}

    def columns(product: Product) -> int:
        return widths.get(product[0].variable, 1) if _is_variable(product) else 1

    def factor(product: Product, degree: int) -> int:
        """With a variable go its knot and a key (or a unit's output weight); a line needs a second pair."""
        width = widths.get(product[-1].variable, 1)
        return width + 4 if product[-1].shape == LINE else width + 2 + (degree - 1) * (width + 5)

    nonzeros = 2 * (sum(widths.values()) - widths[model.last])  # a query and a key for each publishing head
    for name, layout in layouts.items():
        nonzeros += 1 + sum(columns(product) for product in layout.alone if product in model.stages[name])
        for product in layout.alone:
            if not _is_variable(product):
                nonzeros += factor(product, layout.degree) + (columns(product[:-1]) if len(product) > 1 else 0)
        for products in layout.together:
            nonzeros += factor(products[0], layout.degree) + sum(columns(product[:-1]) for product in products) + 1
    return Sizes(
        n_heads=max(1, *(layout.n_heads for layout in layouts.values())),
        n_copies=len(layouts),
        n_layers=sum(layout.depth for layout in layouts.values()),
        max_nonzeros=nonzeros,
        d_ff=max(1, *(layout.n_units for layout in layouts.values())),
    )


def compile_weights(model: Composition, sizes: Sizes) -> SparseWeights:
    """An encoder of these sizes whose f is the model. A lone token gets a second, which nothing reads."""
    if not footprint(model).within(sizes):
        raise ValueError(f"the model needs {footprint(model)}, which is not within {sizes}")
    writer = _Writer(model, sizes)
    *inner, last = model.stages
    for name in inner:
        writer.publish(writer.build(name), name)
    writer.read_out(writer.build(last))
    return SparseWeights.from_entries(writer.architecture, writer.entries)


def _add(total: _Form, form: _Form, scale: float) -> None:
    for column, weight in form.items():
        total[column] = total.get(column, 0.0) + scale * weight


class _Writer:
    def __init__(self, model: Composition, sizes: Sizes) -> None:
        self.model = model
        self.block = Block(max(model.seq_len, 2), model.d_token)
        self.architecture = Architecture.of(sizes, self.block)
        self.entries: dict[Coordinate, float] = {}
        self.variables = dict(
            enumerate(_Value({k: 1.0}, i) for i in range(model.seq_len) for k in range(model.d_token))
        )
        self.layer = 0  # where the next stage starts

    def build(self, name: int) -> dict[int, _Form]:
        """Compute a stage's terms, and return its sum by position."""
        stage = self.model.stages[name]
        layout, slot = _Layout(self.model, name), self._first_slot(name) + self.block.a
        heads, units = iter(range(self.architecture.n_heads)), iter(range(self.architecture.d_ff))
        built: dict[Product, _Value] = {}
        sums: dict[int, _Form] = defaultdict(dict)
        for product in layout.alone:
            if _is_variable(product):
                built[product] = self.variables[product[0].variable]
            elif len(product) == 1:
                built[product] = self._unit(next(units), next(heads) * self.architecture.d_v + slot, product[0])
            else:
                base = built[product[:-1]]
                built[product] = self._times(layout.depth_of(product[:-1]), next(heads), slot, product[-1], base)
            self._raise(built[product], product[-1], layout.depth_of(product[:-1]), layout.degree)
            if product in stage:
                _add(sums[built[product].position], built[product].form, stage[product])
        for products in layout.together:
            base = _Value({}, built[products[0][:-1]].position)
            for product in products:
                _add(base.form, built[product[:-1]].form, stage[product])
            wait = max(layout.depth_of(product[:-1]) for product in products)
            value = self._times(wait, next(heads), slot, products[0][-1], base)
            self._raise(value, products[0][-1], wait, layout.degree)
            _add(sums[value.position], value.form, 1.0)
        self.layer += layout.depth
        return sums

    def publish(self, sums: dict[int, _Form], name: int) -> None:
        """Copy a stage to all positions, in the layer whose feedforward half starts the next stage."""
        sums = sums or {0: {}}
        sums[min(sums)][self.block.one] = self.model.stages[name][()]
        slot = self._first_slot(name) + self.block.c
        published: _Form = {}
        for head, (position, form) in enumerate(sums.items()):
            published |= self._head(self.layer, head, slot, {self.block.one: 1.0}, _Value(form, position))
        self.variables[name] = _Value(published, 0)

    def read_out(self, sums: dict[int, _Form]) -> None:
        for position, form in sums.items():
            self._write("w", (position,), form)
        self.entries["b", ()] = self.model.stages[self.model.last][()]

    def _first_slot(self, name: int) -> int:
        return list(self.model.stages).index(name) * self.block.width

    def _argument(self, hinge: Factor) -> _Form:
        assert hinge.shape != STEP, "steps are spelled out first"
        sign = -1 if hinge.shape == FALL else 1
        form = {column: sign * weight for column, weight in self.variables[hinge.variable].form.items()}
        return form | {self.block.one: -sign * hinge.knot}

    def _unit(self, unit: int, column: int, hinge: Factor) -> _Value:
        argument = self._argument(hinge)
        self.entries["b_1", (self.layer, unit)] = argument.pop(self.block.one)
        self._write("W_1", (self.layer, unit), argument)
        self._write("W_2", (self.layer, column), {unit: 1.0})
        return _Value({column: 1.0}, self.variables[hinge.variable].position)

    def _times(self, wait: int, head: int, slot: int, factor: Factor, base: _Value) -> _Value:
        layer, variable, one = self.layer + wait, self.variables[factor.variable], self.block.one
        if factor.shape == LINE:
            self._write("W_Q", (layer, head, 1), variable.form | {one: -1.0})
            self._write("W_K", (layer, head, 1), {one: 1.0})
        query = {one: 1.0} if factor.shape == LINE else self._argument(factor)
        return _Value(self._head(layer, head, slot, query, base), variable.position)

    def _raise(self, value: _Value, factor: Factor, wait: int, degree: int) -> None:
        """Multiply a value that ends in a hinge by the hinge's argument, in its own slot, up to that power."""
        for step in range(1, 1 if factor.shape == LINE else degree):
            (column,), argument, one = value.form, self._argument(factor), self.block.one
            layer, (head, slot) = self.layer + wait + step, divmod(column, self.architecture.d_v)
            self._write("W_Q", (layer, head, 1), argument | {one: argument[one] - 2})
            self._write("W_K", (layer, head, 1), {one: 1.0})
            self._head(layer, head, slot, {one: 1.0}, value)

    def _head(self, layer: int, head: int, slot: int, query: _Form, value: _Value) -> _Form:
        """max(query, 0) * value, into one of the head's own slots."""
        self._write("W_Q", (layer, head, 0), query)
        self._write("W_K", (layer, head, 0), {self.block.one_hot(value.position): 1.0})
        self._write("W_V", (layer, head, slot), value.form)
        return {head * self.architecture.d_v + slot: 1.0}

    def _write(self, name: str, row: tuple[int, ...], form: _Form) -> None:
        for column, weight in form.items():
            self.entries[name, (*row, column)] = weight
