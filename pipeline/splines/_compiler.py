"""From a composition to encoder weights that compute it exactly, with no large constant and no bound on x.

Everything rests on one use of a head. With a linear form q as query, the one-hot of position j as key
and a linear form v as value, position j scores q and all others score 0, so the head adds

    max(q(z_i), 0) * v(z_j)

at each position i: it fetches from a position, takes a hinge and multiplies. That needs l >= 2.

As in the proof, term s of stage t lives in head s, block t, and only in slot a. A first hinge is a hidden
unit; each further factor is the term's head, one layer on. A value is right at one known position, and
nothing reads what the other positions hold. An inner stage is published by the same head with q = 1,
which copies its sum to every position: one head and one slot c for each position its terms sit at.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pipeline.core import Sizes
from pipeline.encoder import Architecture, Block, Coordinate, SparseWeights
from pipeline.splines._model import Composition, Hinge, Parent, Term, Variable

_Form = dict[int, float]
"""A linear form in the columns of the residual stream."""


class _Value(NamedTuple):
    form: _Form
    position: int


def footprint(model: Composition) -> Sizes:
    """The smallest sizes that hold the model. A parameter that happens to be zero is counted all the same."""
    widths: list[int] = []
    nonzeros = 0
    for stage in model.stages:
        nonzeros += 1 + sum(term_price(model, term, widths) for term in stage.terms)
        widths.append(len({_position(model, term) for term in stage.terms}) or 1)
    return Sizes(
        n_heads=max(1, *(len(stage.terms) for stage in model.stages)),
        n_copies=len(model.stages),
        n_layers=sum(stage.depth for stage in model.stages),
        max_nonzeros=nonzeros + 2 * sum(widths[:-1]),  # a query and a key for each publishing head
        d_ff=max(1, *(stage.n_first_hinges for stage in model.stages)),
    )


def term_price(model: Composition, term: Term, widths: Sequence[int] = ()) -> int:
    """A term's nonzeros, coefficient included. Stage t is read from `widths[t]` columns, or from one."""

    def columns(variable: int) -> int:
        return widths[variable - model.n_inputs] if widths and variable >= model.n_inputs else 1

    base = columns(term.base.index) if isinstance(term.base, Variable) else int(term.base is not None)
    # With the hinge's variable go its knot, a key (or the hidden unit's output weight) and the coefficient.
    return base + (columns(term.hinge.variable) + 3 if term.hinge else 0)


def _position(model: Composition, term: Term) -> int:
    """A term is right where its last factor is. Stages are right everywhere, and are read at position 0."""
    variable = term.hinge.variable if term.hinge else getattr(term.base, "index", 0)
    return variable // model.d_token if variable < model.n_inputs else 0


def compile_weights(model: Composition, sizes: Sizes) -> SparseWeights:
    """An encoder of these sizes whose f is the model."""
    if model.seq_len < 2:
        raise ValueError("the construction needs l >= 2: add a dummy token")
    if not footprint(model).within(sizes):
        raise ValueError(f"the model needs {footprint(model)}, which is not within {sizes}")
    writer = _Writer(model, sizes)
    *inner, last = range(len(model.stages))
    for stage in inner:
        writer.publish(writer.build(stage), stage)
    writer.read_out(writer.build(last))
    return SparseWeights.from_entries(writer.architecture, writer.entries)


class _Sum(NamedTuple):
    """The part of a stage that sits at one position, and a head that is free to fetch it."""

    form: _Form
    head: int


class _Writer:
    def __init__(self, model: Composition, sizes: Sizes) -> None:
        self.model = model
        self.block = Block(model.seq_len, model.d_token)
        self.architecture = Architecture.of(sizes, self.block)
        self.entries: dict[Coordinate, float] = {}
        self.variables = [_Value({k: 1.0}, i) for i in range(model.seq_len) for k in range(model.d_token)]
        self.layer = 0  # where the next stage starts

    def build(self, index: int) -> dict[int, _Sum]:
        """Compute a stage's terms, and return its sum by position."""
        stage = self.model.stages[index]
        slot = index * self.block.width + self.block.a
        units = iter(range(self.architecture.d_ff))
        built: list[_Form] = []
        sums: dict[int, _Sum] = {}
        for head, (term, depth) in enumerate(zip(stage.terms, stage.depths, strict=True)):
            if term.base is None:
                assert term.hinge
                form = self._hidden_unit(next(units), term.hinge, head * self.architecture.d_v + slot)
            else:
                if isinstance(term.base, Parent):
                    base = _Value(built[term.base.index], _position(self.model, stage.terms[term.base.index]))
                else:
                    base = self.variables[term.base.index]
                layer = self.layer + depth - 1
                form = self._head(layer, head, slot, self._argument(term.hinge), base) if term.hinge else base.form
            built.append(form)
            total = sums.setdefault(_position(self.model, term), _Sum(defaultdict(float), head)).form
            for column, weight in form.items():
                total[column] += term.coefficient * weight
        self.layer += stage.depth
        return sums

    def publish(self, sums: dict[int, _Sum], index: int) -> None:
        """Copy a stage to all positions, in the layer whose feedforward half starts the next stage."""
        sums = sums or {0: _Sum({}, 0)}
        sums[min(sums)].form[self.block.one] = self.model.stages[index].constant
        slot = index * self.block.width + self.block.c
        published: _Form = {}
        for position, (form, head) in sums.items():
            published |= self._head(self.layer, head, slot, {self.block.one: 1.0}, _Value(form, position))
        self.variables.append(_Value(published, 0))

    def read_out(self, sums: dict[int, _Sum]) -> None:
        for position, (form, _) in sums.items():
            self._write("w", (position,), form)
        self.entries["b", ()] = self.model.stages[-1].constant

    def _argument(self, hinge: Hinge) -> _Form:
        form = {column: hinge.sign * weight for column, weight in self.variables[hinge.variable].form.items()}
        return form | {self.block.one: -hinge.sign * hinge.knot}

    def _hidden_unit(self, unit: int, hinge: Hinge, column: int) -> _Form:
        argument = self._argument(hinge)
        self.entries["b_1", (self.layer, unit)] = argument.pop(self.block.one)
        self._write("W_1", (self.layer, unit), argument)
        self._write("W_2", (self.layer, column), {unit: 1.0})
        return {column: 1.0}

    def _head(self, layer: int, head: int, slot: int, query: _Form, value: _Value) -> _Form:
        """max(query, 0) * value, into one of the head's own slots."""
        self._write("W_Q", (layer, head, 0), query)
        self._write("W_K", (layer, head, 0), {self.block.one_hot(value.position): 1.0})
        self._write("W_V", (layer, head, slot), value.form)
        return {head * self.architecture.d_v + slot: 1.0}

    def _write(self, name: str, row: tuple[int, ...], form: _Form) -> None:
        for column, weight in form.items():
            self.entries[name, (*row, column)] = weight
