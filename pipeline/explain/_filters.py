"""The filters of all of a model's encoders: which matter most, their digits, and how each is written."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from pipeline.explain._algebra import RAMP, Reduced, reads
from pipeline.explain._digits import shortest
from pipeline.explain._inputs import Channel, Indicator, Input, Number, Response, reach_of
from pipeline.explain._names import Names, label, numeral
from pipeline.splines import Factor

_MOST_TAPS_IN_PLACE = 4  # a longer filter gets a name
FEW = 12  # of more filters, even the short get names, and this many are drawn
_SPREAD_OF_A_RAMP = 0.5  # the most that a number from 0 to 1 can have

_Terms = tuple[Mapping[int, Reduced], Mapping[int | Factor, float]]
"""An encoder's pooled terms, and the most that its f moves with each."""


class Sketch(NamedTuple):
    """What the figure shows of a filter."""

    name: str
    uses: str
    bars: list[tuple[str, int, float]]  # a channel, an offset, and the weight as a share of the largest
    symbols: Mapping[str, str]  # of the channels that indicate a category


class Filters:
    def __init__(self, inputs: Sequence[Input], encoders: Sequence[_Terms], slacks: Mapping[int, float]) -> None:
        self.inputs = inputs
        self.readers: dict[int, list[Reduced]] = defaultdict(list)
        strengths: dict[int, float] = defaultdict(float)
        for terms, leverages in encoders:
            for name, term in terms.items():
                for read in set(reads(term)):
                    self.readers[read].append(term)
                for read, effect in self._effects(term):
                    strengths[read] += leverages[name] * effect
        strongest_first = sorted(self.readers, key=lambda name: (-strengths[name], name))
        self.responses = {name: self._rounded(self._response(name), slacks[name]) for name in strongest_first}
        self.wide = [name for name, response in self.responses.items() if len(response.taps) > 1]
        self.ranks = {name: rank for rank, name in enumerate(self.wide)}
        self.slacks = self._of_channels(slacks)
        self.names: dict[int, str] = {}

    def rank_of(self, term: Reduced) -> int:
        """That of its strongest filter. Terms of single taps come first."""
        return min((self.ranks.get(name, -1) for name in reads(term.function)), default=-1)

    def name(self, names: Names) -> None:
        """filter1 is the strongest."""
        most_taps = _MOST_TAPS_IN_PLACE if len(self.wide) <= FEW else 1
        long = [name for name in self.wide if len(self.responses[name].taps) > most_taps]
        self.names = {name: names.new(f"filter{place}") for place, name in enumerate(long, 1)}

    def at_t(self, channels: Mapping[int, str], wrapping_at: int = 0, rough: bool = False) -> dict[int, str]:
        """Each response as an expression. A short filter is written out, with its positive taps first."""
        texts = {name: f"{text}[t]" for name, text in self.names.items()}
        for name in self.responses.keys() - texts.keys():
            text = ""
            for channel, offset, weight in sorted(self.responses[name].taps, key=lambda tap: tap[2] < 0):
                place = f"({position(offset)})%{wrapping_at}" if offset and wrapping_at else position(offset)
                size = shortest(abs(weight), 0.005 * abs(weight) * rough)
                text += ((" + ", " - ") if text else ("", "-"))[weight < 0]
                text += f"{numeral(size)} * " * (size != 1) + f"{channels[channel]}[{place}]"
            texts[name] = text
        return texts

    def table(self, channels: Mapping[int, str]) -> Iterator[str]:
        """A statement for each named filter, with a part for each of its channels."""
        rows = []
        for name in self.names:
            for channel, group in groupby(sorted(self.responses[name].taps), itemgetter(0)):
                _, offsets, weights = zip(*group, strict=True)
                rows.append((name, f"({channels[channel]}, {_listed(offsets)},", list(map(numeral, weights))))
        margin, lead = max(map(len, self.names.values())), max(len(start) for _, start, _ in rows)
        digits = max(len(weight) for _, _, weights in rows for weight in weights)
        for name, own in groupby(rows, itemgetter(0)):
            parts = [f"{start:{lead}} [{', '.join(w.rjust(digits) for w in weights)}])" for _, start, weights in own]
            head = f"{self.names[name]:{margin}} = convolve("
            if motif := self.motif(name):
                yield f"# {self.names[name]} is highest on {motif}."
            yield from [f"{head}{parts[0]})"] if len(parts) == 1 else [head, *(f"    {p}," for p in parts), ")"]

    def motif(self, name: int) -> str:
        """For a filter on one column of symbols, the best at each offset, or a dot where none adds anything."""
        taps = [(self._source(channel), offset, weight) for channel, offset, weight in self.responses[name].taps]
        levels = [(one.level, at, weight) for one, at, weight in taps if isinstance(one, Indicator) and one.level]
        if len(levels) < len(taps) or len({one.column for one, _, _ in taps}) > 1:
            return ""
        best = {offset: label(level) for level, offset, weight in sorted(levels, key=itemgetter(2)) if weight > 0}
        symbols = [best.get(offset, ".") for offset in range(taps[0][1], taps[-1][1] + 1)]  # taps go by offset
        return ("" if max(map(len, symbols)) == 1 else " ").join(symbols) if best else ""

    def sketches(self, texts: Mapping[int, str]) -> list[Sketch]:
        """Of the strongest filters that have more than one tap."""
        sketches = []
        for name in self.wide[:FEW]:
            bars, symbols = [], dict[str, str]()
            for channel, offset, weight in self.responses[name].taps:
                source, text = self._source(channel), label(self._channel(channel).name)
                bars.append((text, offset, weight * (source.spread / source.unit if isinstance(source, Number) else 1)))
                symbols |= {text: label(source.level, 6)} if isinstance(source, Indicator) and source.level else {}
            largest = max(abs(height) for _, _, height in bars)
            bars = [(text, offset, height / largest) for text, offset, height in bars]
            sketches.append(Sketch(self.names.get(name, texts[name]), self._uses(name), bars, symbols))
        return sketches

    def _uses(self, name: int) -> str:
        uses = set()
        for term in self.readers[name]:
            shapes = {factor.shape for product in term.function for factor in product if factor.variable == name}
            if name not in {*reads(term.function), *reads(term.value or {})}:
                continue
            if term.value is not None:
                uses.add(f"the place of its {term.kind} value" if shapes else "its value at a chosen place")
            elif term.kind == "sum":
                uses |= {"counts past thresholds" if shape == RAMP else "a sum" for shape in shapes}
            else:
                uses.add(f"its {term.kind} value")
        *first, last = sorted(uses) or ["finding padding"]
        return f"{', '.join(first)} and {last}" if first else last

    def _effects(self, term: Reduced) -> Iterator[tuple[int, float]]:
        """Roughly how much the term varies with each filter. With no data, that is judged by the weights alone."""
        n_summed = len(term.positions) if term.kind == "sum" else 1
        for product, coefficient in (*term.function.items(), *(term.value or {}).items()):
            spreads = (_SPREAD_OF_A_RAMP if f.shape == RAMP else self._response(f.variable).spread for f in product)
            effect = n_summed * abs(coefficient) * math.prod(spreads)
            yield from ((factor.variable, effect) for factor in product)

    def _rounded(self, response: Response, slack: float) -> Response:
        taps = []
        for channel, offset, weight in response.taps:
            size = max(map(abs, reach_of(self.inputs[channel])))
            taps.append((channel, offset, shortest(weight, slack / math.sqrt(len(response.taps)) / size)))
        return replace(response, taps=tuple(taps))

    def _of_channels(self, slacks: Mapping[int, float]) -> dict[int, float]:
        """A channel moves all of its filters at once."""
        leverages: dict[int, float] = defaultdict(float)
        for name, response in self.responses.items():
            for channel, _, weight in response.taps:
                leverages[channel] += abs(weight) / slacks[name] if slacks[name] else math.inf
        return {channel: 1 / leverage if leverage else 0.0 for channel, leverage in leverages.items()}

    def _response(self, name: int) -> Response:
        response = self.inputs[name]
        assert isinstance(response, Response)
        return response

    def _channel(self, name: int) -> Channel:
        channel = self.inputs[name]
        assert isinstance(channel, Channel)
        return channel

    def _source(self, channel: int) -> Number | Indicator:
        return self._channel(channel).sources[0]


def position(offset: int) -> str:
    return f"t{offset:+}" if offset else "t"


def _listed(offsets: Sequence[int]) -> str:
    step = offsets[1] - offsets[0] if len(offsets) > 3 else 0
    if step and tuple(even := range(offsets[0], offsets[-1] + 1, step)) == tuple(offsets):
        return repr(even)
    return repr(list(offsets))
