from pydantic import StrictBool

from pipeline.schema import Count, Schema, Text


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
