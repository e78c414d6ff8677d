"""An encoder of pooled terms, written weight by weight, beside the same function in plain NumPy."""

import itertools
from collections import defaultdict

import numpy as np

from pipeline.encoder import Architecture, Block, SparseWeights


class PooledCase:
    """Random dilated filters on a series: the maxima of some, and the sum of the hinges of others.

    Also the largest x[t] * x[t + 1], the value at that t, and a product of the sum with the last x.
    """

    def __init__(self, seq_len, *, n_dilations=1, n_maxima=2, n_hinges=3, taps=9, seed=0):
        rng = np.random.default_rng(seed)
        self.block = Block(seq_len, 1)
        self.maxima, self.hinges = (
            [
                (np.arange(taps) * 2 ** (k * n_dilations // count) % seq_len, *rng.normal(size=(2, taps)))
                for k in range(count)
            ]
            for count in (n_maxima, n_hinges)
        )
        self.n_copies = seq_len.bit_length() // 2 + 3
        self.d_v = self.n_copies * self.block.width
        self.entries, self.n_heads, self.used = {}, {}, defaultdict(itertools.count)
        self._compile()
        n_layers, n_heads = max(self.n_heads) + 1, max(self.n_heads.values())
        architecture = Architecture(seq_len, 1, n_layers, n_heads, self.d_v, max(n_hinges, 2), d_k=3)
        self.weights = SparseWeights.from_entries(architecture, self.entries)

    def __call__(self, x):
        x = x[:, :, 0]

        def convolve(shifts, filter_):
            return sum(weight * np.roll(x, -shift, axis=1) for shift, weight in zip(shifts, filter_, strict=True))

        f = sum(scale * convolve(shifts, filter_)[:, :-1].max(axis=1) for shifts, filter_, (scale, *_) in self.maxima)
        total = sum(
            scale * np.maximum(convolve(*filter_) + bias, 0).sum(axis=1) for *filter_, (scale, bias, *_) in self.hinges
        )
        products = x * np.roll(x, -1, axis=1)
        selected = x[np.arange(len(x)), products.argmax(axis=1)]
        return f + total + products.max(axis=1) + selected + np.maximum(x[:, -1], 0) * total

    def _compile(self):
        block, l = self.block, self.block.seq_len
        one = {block.one: 1.0}
        angles = 2 * np.pi * (np.arange(l) + 0.25) / l
        for unit, (column, wave) in enumerate([(block.a, np.cos(angles)), (block.c, np.sin(angles))]):
            self._write("W_1", (0, unit), {block.one_hot(j): wave[j] + 2 for j in range(l)})
            self.entries |= {("W_2", (0, column, unit)): 1.0, ("b_2", (0, column)): -2.0}
        distances = {1, *(shift for shifts, _, _ in self.maxima + self.hinges for shift in shifts.tolist())}
        shifted = {distance: self._shift(1, distance, {0: 1.0}) for distance in sorted(distances)}

        def convolution(shifts, filter_):
            form = dict.fromkeys((shifted[shift] for shift in shifts.tolist()), 0.0)
            for shift, weight in zip(shifts.tolist(), filter_, strict=True):
                form[shifted[shift]] += weight
            return form

        hinges = self._column(head=1)
        for unit, (*filter_, (scale, bias, *_)) in enumerate(self.hinges):
            self._write("W_1", (1, unit), convolution(*filter_))
            self.entries |= {("b_1", (1, unit)): bias, ("W_2", (1, hinges, unit)): scale}
        not_last = {block.one_hot(l - 1): -1e3}
        f = {
            self._head(2, [(one, convolution(*filter_) | not_last)], one): scale
            for *filter_, (scale, *_) in self.maxima
        }

        product = {self._shift(2, 0, {shifted[1]: 1.0}, ({0: 1.0, block.one: -1.0}, one)): 1.0}
        f[self._head(3, [(one, product)], one)] = 1.0
        f[self._head(3, [(one, product | one)], {0: 1.0})] = 1.0
        f[self._head(3, [(one, product)], {0: 1.0})] = -1.0

        # By doubling, `window` sums 2**bit positions. The windows of the bits of l, end to end, sum all.
        window, total, covered = {hinges: 1.0}, {}, 0
        for bit in range(l.bit_length()):
            if l >> bit & 1:
                total[self._shift(2 + bit, covered, window)] = 1.0
                covered += 2**bit
            if l >> bit > 1:
                window = window | {self._shift(2 + bit, 2**bit, window): 1.0}
        gated = self._head(2 + l.bit_length(), [({0: 1.0}, {block.one_hot(0): 1.0})], total)
        self._write("w", (0,), f)
        self._write("w", (l - 1,), {gated: 1.0})
        for j in range(l):
            self._write("w", (j,), {hinges: 1.0})

    def _shift(self, layer, distance, value, *more_rows):
        angle, (cos, sin) = 2 * np.pi * distance / self.block.seq_len, (self.block.a, self.block.c)
        rows = [
            ({cos: np.cos(angle), sin: -np.sin(angle)}, {cos: 1.0}),
            ({cos: np.sin(angle), sin: np.cos(angle)}, {sin: 1.0}),
        ]
        return self._head(layer, [*rows, *more_rows], value)

    def _head(self, layer, rows, value):
        """Takes pairs of a query and a key, and returns the column that it writes. The first head stays idle."""
        head = self.n_heads.get(layer, 1)
        self.n_heads[layer], column = head + 1, self._column(head)
        for row, (query, key) in enumerate(rows):
            self._write("W_Q", (layer, head, row), query)
            self._write("W_K", (layer, head, row), key)
        self._write("W_V", (layer, head, column % self.d_v), value)
        return column

    def _column(self, head):
        """One of the head's slots a and c that nothing has written."""
        copy, slot = divmod(next(self.used[head]), 2)
        assert copy < self.n_copies
        return head * self.d_v + copy * self.block.width + (self.block.a, self.block.c)[slot]

    def _write(self, name, row, form):
        self.entries |= {(name, (*row, column)): weight for column, weight in form.items()}
