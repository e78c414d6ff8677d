"""A pooled term as Python, and as a sentence."""

from collections.abc import Iterator, Mapping, Sequence

from pipeline.explain._algebra import RAMP, Reduced, Sum, plain, reads, total
from pipeline.explain._digits import moved, nearest, shortest
from pipeline.explain._filters import Filters
from pipeline.explain._inputs import Channel, Indicator, Input, Response
from pipeline.explain._names import counted, label, numeral
from pipeline.explain._source import ONE_LINE, Writer
from pipeline.splines import RISE, Factor

RESERVED = ("t", "sum", "min", "range", "convolve", "above", "below")
"""Names that the statements use."""

_LONGEST_PHRASE = 70
_MOST_LISTED = 3


def kind_of(term: Reduced) -> str:
    """The stem of its name."""
    if term.value is not None:
        return "selected"
    counts = all([factor.shape for factor in product] == [RAMP] for product in term.function)
    return "count" if term.kind == "sum" and counts and term.function else term.kind


class TermWriter:
    def __init__(self, inputs: Sequence[Input], filters: Filters, channels: Mapping[int, str], seq_len: int) -> None:
        self.inputs, self.filters, self.channels = inputs, filters, channels
        self.plain = Writer(inputs, filters.at_t(channels), filters.ranks)
        self.wrapping = Writer(inputs, filters.at_t(channels, wrapping_at=seq_len), filters.ranks)
        self.rough = Writer(inputs, filters.at_t(channels, rough=True), filters.ranks)

    def statement(self, target: str, term: Reduced) -> Iterator[str]:
        writer = self.wrapping if term.wraps else self.plain
        start, stop = term.positions.start, term.positions.stop
        positions = f"range({start}, {stop})" if start else f"range({stop})"
        loop = f"for t in {positions}{self._condition(term.padding, start, writer)}"
        function, call = writer.inline(term.function), {"sum": "sum", "largest": "max", "smallest": "min"}[term.kind]
        if term.value is not None:
            among = f"[t {loop}]" if term.padding else positions
            yield from (
                f"t = {call}({among}, key=lambda t: {function})",
                f"{target} = {writer.inline(term.value)}",
            )
            return
        opening, closing = f"{call}(", ")"
        if len(line := f"{target} = {opening}{function} {loop}{closing}") <= ONE_LINE or len(term.function) < 2:
            yield line
            return
        pieces = list(writer.in_pieces(term.function))
        for place, lines in enumerate(pieces if term.kind == "sum" else [[line for one in pieces for line in one]]):
            yield from (f"{target} {'+=' if place else '='} {opening}", *lines, f"    {loop}", closing)

    def sentence(self, term: Reduced) -> str:
        """Its numbers are rounded for reading."""
        function = self._phrase(term.function, "" if term.kind == "sum" else "value of ")
        if term.value is not None:
            text = f"{self._phrase(term.value)} at the t with the {term.kind} {function}"
        elif term.kind != "sum":
            text = f"the {term.kind} {function} over t"
        elif counted_symbol := self._indicated(term.function):
            text = f"the number of t at which {counted_symbol}"
        elif kind_of(term) != "count":
            text = f"the sum of {function} over t"
        elif len(term.function) > 1:
            counts, filters = counted(len(term.function), "count"), self._any(term.function)
            text = f"a weighted sum of {counts} of the t at which {filters} is past a threshold"
        else:
            (((name, _, start, end, _),),) = term.function
            middle = nearest((start + end) / 2, min(abs(end - start) / 4, 0.05 * self._spread(name)))
            side = "above" if start < end else "below"
            text = f"the number of t at which {self.rough.names[name]} is {side} roughly {numeral(middle)}"
        return text + ", wrapping round the ends" * term.wraps + ", without padding" * bool(term.padding)

    def _condition(self, padding: Sum, start: int, writer: Writer) -> str:
        for ((name, shape, knot, *_),) in padding:
            if self._indicator(name) and 0 < knot < 1:
                return f" if t == {start} or {'not ' * (shape == RISE)}{writer.names[name]}"
            return f" if t == {start} or {writer.names[name]} {'<' if shape == RISE else '>'} {numeral(knot)}"
        return ""

    def _indicator(self, name: int) -> Channel | None:
        """The channel, if the filter is no more than one indicator."""
        (channel, _, _), *others = self.filters.responses[name].taps
        source = self.inputs[channel]
        return (
            source if not others and isinstance(source, Channel) and isinstance(source.sources[0], Indicator) else None
        )

    def _indicated(self, function: Sum) -> str:
        """Such as "base is C", if the function is 1 there and else 0."""
        name = plain(next(iter(function))) if list(function.values()) == [1] else None
        return label(channel.name) if name is not None and (channel := self._indicator(name)) else ""

    def _phrase(self, value: Sum, before_a_summary: str = "") -> str:
        """The sum itself, if it is short."""

        def rough(factor: Factor) -> Factor:
            return moved(factor, 0.005 * self._spread(factor.variable))

        text = self.rough.inline(total((tuple(map(rough, p)), shortest(c, 0.005 * abs(c))) for p, c in value.items()))
        if len(text) <= _LONGEST_PHRASE or len(value) == 1:
            return text
        return f"{before_a_summary}a function of {self._any(value, 'and')}"

    def _any(self, value: Sum, joint: str = "or") -> str:
        *first, last = (self.rough.names[name] for name in sorted(set(reads(value))))
        if len(first) >= _MOST_LISTED or len("".join([*first, last])) > _LONGEST_PHRASE:
            return ("one of " if joint == "or" and first else "") + counted(len(first) + 1, "filter")
        return f"{', '.join(first)} {joint} {last}" if first else last

    def _spread(self, name: int) -> float:
        response = self.inputs[name]
        assert isinstance(response, Response)
        return response.spread
