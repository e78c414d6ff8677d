"""The options with which a user's file is read."""

from typing import Annotated, Any

from pydantic import BeforeValidator, StrictBool

from pipeline.schema import Count, Schema, Text


def _as_list(given: Any) -> Any:
    return [given] if isinstance(given, str | int) else given


class Reading(Schema):
    """What a file cannot say for itself. Each is a key of a `file` task, and a flag of `hardmax fit`."""

    label: Text | None = None  # by default the last column
    header: StrictBool | None = None
    encoding: Text | None = None  # by default UTF-8
    shape: tuple[Count, Count] | None = None  # l and d, where a row holds several tokens
    id: Text | None = None  # with `position`, where a row holds one token of a sequence
    position: Text | None = None
    group: Text | None = None
    ignore: tuple[Text, ...] | None = None
    categorical: tuple[Text, ...] | None = None  # columns whose numbers are codes
    symbols: Annotated[tuple[Text, ...], BeforeValidator(_as_list)] | None = None  # a character of these is a token
    text: Annotated[tuple[Text, ...], BeforeValidator(_as_list)] | None = None  # columns that are joined to one text
    polarity: StrictBool | None = None  # whether five stars become two classes
