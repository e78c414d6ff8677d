"""The weights of Lemmas 1-7, with the paper's constant B. docs/proof.md lists the repairs.

A pair of layers is a dict of its nonzeros. The paper's position 1 is position 0 here.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pipeline import SparseEncoder
from pipeline.core import Sizes
from pipeline.encoder import Architecture, Block

BLOCK = Block(seq_len=3, d_token=2)
ONE, FIRST, A, B, C = BLOCK.one, BLOCK.one_hot(0), BLOCK.a, BLOCK.b, BLOCK.c
UNITS_PER_HEAD = 8


class Variable(NamedTuple):
    position: int
    column: int


class Basis(NamedTuple):
    """The B_j of Lemma 5."""

    degree: int
    knots: tuple

    def __call__(self, j, x):
        return x**j if j <= self.degree else (x - self.knots[j - self.degree - 1]).clip(min=0) ** self.degree

    def factors(self, j):
        """The B_(j,k), each a kind and a knot."""
        if j <= self.degree:
            return [("line", 0)] * j + [("one", 0)] * (self.degree - j)
        return [("hinge", self.knots[j - self.degree - 1])] * self.degree


@dataclass(frozen=True)
class Construction:
    """In one block of one head. The last three fields are the repairs."""

    large: float  # the paper's B
    n_copies: int = 1
    head: int = 0
    copy: int = 0
    lemma_4_reads: int = A  # printed: slot c
    lemma_7_sums: int = B  # printed: slot c
    lemma_3_subtracts_at: int = FIRST  # printed: the constant one, so at every position

    def column(self, slot):
        return (self.head * self.n_copies + self.copy) * BLOCK.width + slot

    def attention(self, query, key, writes):
        """Query and key are two rows, each a linear form in the columns. The value is 1."""
        entries = {("W_V", self.head, self.copy * BLOCK.width + writes, self.column(ONE)): 1}
        for name, rows in [("W_Q", query), ("W_K", key)]:
            for row, form in enumerate(rows):
                entries |= {(name, self.head, row, column): weight for column, weight in form.items()}
        return entries

    def feedforward(self, *units):
        """Each unit is a linear form in the columns, the slot that it adds to, and its weight there."""
        entries = {}
        for unit, (form, slot, weight) in enumerate(units, start=self.head * UNITS_PER_HEAD):
            entries |= {("W_1", unit, column): value for column, value in form.items()}
            entries["W_2", self.column(slot), unit] = weight
        return entries

    def adding(self, form, slot, weight=1):
        """Two units, since u = relu(u) - relu(-u)."""
        return (form, slot, weight), ({column: -value for column, value in form.items()}, slot, -weight)

    def clearing(self, slot):
        return self.adding({self.column(slot): 1}, slot, -1)

    def fetch(self, form, position, shift):
        query = [{self.column(FIRST): 1}, {self.column(FIRST): self.large}]
        key = [form | {self.column(ONE): shift - self.large}, {self.column(BLOCK.one_hot(position)): 1}]
        return self.attention(query, key, writes=A)

    def lemma_1(self, variable, knot):
        return self.fetch({variable.column: 1}, variable.position, -knot)

    def remark_4(self):
        return self.fetch({}, 0, 1)

    def lemma_2(self, position):
        query = [{self.column(B): 1}, {self.column(FIRST): self.large}]
        return self.attention(query, [{self.column(A): 1}, {self.column(BLOCK.one_hot(position)): 1}], writes=C)

    def lemma_3(self, alpha):
        product = {self.column(C): 1, self.column(self.lemma_3_subtracts_at): -self.large}
        return self.feedforward(
            *self.clearing(A), *self.clearing(B), *self.adding(product, B, alpha), *self.clearing(C)
        )

    def lemma_4(self):
        return self.feedforward(*self.clearing(A), ({self.column(self.lemma_4_reads): 1}, A, 1))

    def remark_5(self):
        return self.feedforward(*self.clearing(A), *self.adding({self.column(self.lemma_4_reads): 1}, A))

    def lemma_5(self, basis, variables, alpha, indices):
        """Two pairs of layers for each factor. Alpha enters once, with the last."""
        factors = [(v, *factor) for v, j in zip(variables, indices, strict=True) for factor in basis.factors(j)]
        layers = []
        for count, (variable, kind, knot) in enumerate(factors, start=1):
            attention = self.remark_4() if kind == "one" else self.lemma_1(variable, knot)
            layers.append(attention | (self.lemma_4() if kind == "hinge" else self.remark_5()))
            layers.append(self.lemma_2(0) | self.lemma_3(alpha if count == len(factors) else 1))
        return layers

    def lemma_6(self, basis, variables, terms):
        """Each term is an alpha and the index of a B_j for each variable."""
        heads = [replace(self, head=head).lemma_5(basis, variables, *term) for head, term in enumerate(terms)]
        return [dict(entry for part in parts for entry in part.items()) for parts in zip(*heads, strict=True)]

    def lemma_7(self, basis, variables, terms):
        """The layers, and where they leave the sum."""
        heads = [replace(self, head=head) for head in range(len(terms))]
        last, total = heads[-1], {head.column(self.lemma_7_sums): 1 for head in heads}
        summing = last.feedforward(*last.clearing(C), *last.adding(total, C))
        return [*self.lemma_6(basis, variables, terms), summing], Variable(0, last.column(C))


def encoder(layers, readout, n_heads=1, n_copies=1):
    """`readout` is w: an array, or the one variable to be read."""
    sizes = Sizes(n_heads, n_copies, len(layers), 0, UNITS_PER_HEAD * n_heads)
    dense = {name: np.zeros(shape) for name, shape in Architecture.of(sizes, BLOCK).shapes.items()}
    for layer, entries in enumerate(layers):
        for (name, *index), weight in entries.items():
            dense[name][layer, *index] = weight
    if isinstance(readout, Variable):
        dense["w"][readout] = 1
    else:
        dense["w"] = readout
    return SparseEncoder.from_dense(dense)
