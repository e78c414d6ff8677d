"""Places in a sample, as a config writes them: [token, column], counted from 0."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from pipeline.schema import Whole


def _pair(given: Any) -> Any:
    if not isinstance(given, list | tuple) or len(given) != 2:
        raise ValueError("write each input as [token, column], in a list such as [[0, 0], [3, 1]]")
    return given


def _distinct(positions: tuple[tuple[int, int], ...]) -> tuple[tuple[int, int], ...]:
    if not positions:
        raise ValueError("the list is empty; give at least one [token, column]")
    if len(set(positions)) < len(positions):
        raise ValueError("an input is listed twice; give different ones")
    return positions


def _listed(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else _pair(given)


Position = Annotated[tuple[Whole, Whole], BeforeValidator(_pair)]
Positions = Annotated[tuple[Position, ...], BeforeValidator(_listed), AfterValidator(_distinct)]


def refuse_outside(positions: Iterable[Sequence[int]], seq_len: int, d_token: int) -> None:
    for token, column in positions:
        if token >= seq_len or column >= d_token:
            raise ValueError(
                f"the input [{token}, {column}] is outside l = {seq_len} and d = {d_token}; "
                "count tokens and columns from 0, or raise l or d"
            )


def spell(position: tuple[int, int]) -> str:
    return f"x[{position[0]},{position[1]}]"
