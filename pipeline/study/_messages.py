"""Pydantic's findings, in the words of the config: the field, what is wrong and what to write."""

import reprlib
from typing import Any

from pydantic_core import ErrorDetails

from pipeline.core import CHOICES, SYMBOLS, did_you_mean
from pipeline.files import Reading
from pipeline.study._config import FILE_KEYS, Limits, Profiling, Resources, SearchConfig

_SECTION_OF = {
    **dict.fromkeys([*FILE_KEYS, *Reading.model_fields], "task"),
    **dict.fromkeys([*SYMBOLS, "learning_rate", *CHOICES], "space"),
    **dict.fromkeys(SearchConfig.model_fields, "search"),
    **dict.fromkeys(Resources.model_fields, "resources"),
    **dict.fromkeys(Limits.model_fields, "limits"),
    **dict.fromkeys(Profiling.model_fields.keys() - {"seeds"}, "profile"),
}

_LISTS = {"inputs": "[[0, 1]]", "ignore": "[name, date]", "categorical": "[ward]"}

_FIXES = {
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a finite number",
    "bool_type": "true or false",
    "string_type": "text, in quotes if need be",
    "path_type": "the path of a file",
    "model_type": "keys and values, as in {{key: value}}",
    "model_attributes_type": "keys and values, as in {{kind: ...}}",
    "greater_than": "more than {gt:g}",
    "greater_than_equal": "at least {ge:g}",
    "less_than_equal": "at most {le:,}",
}


def explain(error: ErrorDetails, raw: dict[str, Any]) -> str:
    path, kind, context = _path(error, raw), error["type"], error.get("ctx", {})
    given = "nothing" if error["input"] is None else reprlib.repr(error["input"])
    if kind == "bad_key" and not path and (section := _SECTION_OF.get(context["key"])):
        return f"{context['key']}: unknown key; did you mean {section}.{context['key']}?"
    if kind == "bad_key":
        return f"{'.'.join([*path, context['key']])}: {context['problem']}"
    field = ".".join(path)
    if field == "task.shape" and kind in ("missing", "too_long", "tuple_type"):
        return f"{field}: got {given}; give [l, d], the tokens in a row and the columns of each, such as [8, 8]"
    if kind == "missing":
        return f"{field}: missing; add it" + (", such as task: {kind: cross}" if field == "task" else "")
    if kind == "union_tag_not_found":
        return f"{field}.kind: missing; add it, as in {field}: {{kind: {'grow' if field == 'learner' else 'cross'}}}"
    if kind == "union_tag_invalid":
        return f"{field}.kind: unknown kind {context['tag']!r}; {_suggest(context['tag'], context['expected_tags'])}"
    if kind == "literal_error":
        return f"{field}: unknown value {given}; {_suggest(str(error['input']), context['expected'])}"
    if kind == "int_type" and isinstance(error["input"], str) and "," in error["input"]:
        return f"{field}: got {given}; write numbers without commas, and a list in brackets, as in [250, 1000]"
    if kind == "tuple_type":
        return f"{field}: got {given}; give a list, such as {_LISTS.get(path[-1], '[250, 1000]')}"
    if kind in _FIXES:
        return f"{field}: got {given}; give {_FIXES[kind].format(**context)}"
    return f"{field}: {context.get('error', error['msg'])}"


def _path(error: ErrorDetails, raw: dict[str, Any]) -> list[str]:
    """The keys that lead to the fault, without list places and the tags that pydantic adds for unions."""
    keys = [key for key in error["loc"] if isinstance(key, str) and not key.startswith("<")]
    section = raw.get(keys[0]) if keys else None
    if isinstance(section, dict) and keys[1:2] == [section.get("kind")]:
        del keys[1]
    return keys


def _suggest(word: str, quoted_choices: str) -> str:
    return did_you_mean(word, quoted_choices.split("'")[1::2])
