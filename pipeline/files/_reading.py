"""The options with which a user's file is read."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, StrictBool

from pipeline.schema import Count, Schema, Text

_Columns = Annotated[tuple[Text, ...], BeforeValidator(lambda one: [one] if isinstance(one, str | int) else one)]


class Reading(Schema):
    """What a file cannot say for itself. Each is a key of a `file` task, and a flag of `hardmax fit`."""

    label: Text | None = None
    """The column of the classes. By default the last that has no other role."""
    header: StrictBool | None = None
    """Whether the first row holds names. By default the cells show it."""
    encoding: Text | None = None
    """Such as `cp1252` or `utf-16`. By default UTF-8."""
    separator: Text | None = None
    """What stands between the columns: one sign, `tab` or `space`. By default a comma, a semicolon or a tab."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, where numbers such as 1.800 leave it open. The other mark stands between thousands."""
    shape: tuple[Count, Count] | None = None
    """l and d, where a row holds l tokens of d cells."""
    id: Text | None = None
    """The column that names a row's sequence, where a row holds one token."""
    position: Text | None = None
    """With `id`, the column that orders a sequence's rows."""
    group: Text | None = None
    """Samples with the same value in this column stay on one side of each split."""
    ignore: tuple[Text, ...] | None = None
    """Columns that are no inputs."""
    categorical: tuple[Text, ...] | None = None
    """Columns whose values are categories, even if they are numbers or dates."""
    symbols: _Columns | None = None
    """Columns of strings, such as DNA, in which each character is a token."""
    text: _Columns | None = None
    """Columns that are joined to one text, which is then the only input."""
    polarity: StrictBool | None = None
    """Whether labels of one to five stars become two classes."""
