"""Write docs/commands.md from the Typer app, and docs/config.md from the pydantic models of the config.

python docs/tools/reference.py

The pages are committed, so that they can be read without building the site. A test fails if they are out of date.
"""

from collections import deque
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Literal, get_args, get_origin

import griffe
from pydantic import BaseModel
from typer.main import get_command

from pipeline.cli._commands import app
from pipeline.study import StudyConfig

DOCS = Path(__file__).parents[1]
NOTE = "<!-- Written by docs/tools/reference.py. Edit the source, and run that. -->"

COMMANDS = """# Commands

`hardmax COMMAND --help` prints the same. Results go to stdout, and progress and warnings to stderr.

| Exit code | Meaning |
|---|---|
| 0 | Done. A study has a winner at every n, though some trials may [have failed](studies.md#failed-trials). |
| 1 | A study has no winner at some n, or the disk failed. |
| 2 | Bad input, which is refused before any training; or a machine that can train nothing. |
| 130 | Ctrl-C or SIGTERM. |"""

CONFIG = """# Config keys

Every key of a study's config. [Studies](studies.md#config) shows how to write one, and the [glossary](glossary.md)
has the terms. Only `task` is required. Where a key has two names, either will do. One more key, `studies`, puts
[several studies in one config](studies.md#several-studies-in-one-config)."""

# The sections that several keys share, or that are one form of a key among others.
TITLES = {
    "StudyConfig": "The top level",
    "Range": "A range of sizes",
    "RateRange": "A range of rates",
    "Relative": "A relative size",
    "InputComponent": "A component of inputs",
    "ColumnComponent": "A component of columns",
}


def table(header, rows):
    lines = (f"| {' | '.join(one_line(cell).replace('|', '&#124;') for cell in row)} |" for row in rows)
    return "\n".join([f"| {' | '.join(header)} |", "|---" * len(header) + "|", *lines])


def one_line(text):
    return " ".join(text.split())


def in_code(values):
    return ", ".join(f"`{value}`" for value in values)


def commands(command=None, name="hardmax"):
    """Each command that is not hidden, with its full name."""
    command = command or get_command(app)
    yield name, command
    for word, inner in getattr(command, "commands", {}).items():
        if not inner.hidden:
            yield from commands(inner, f"{name} {word}")


def parameter_row(parameter):
    is_option, choices = parameter.param_type_name == "option", literals(parameter.type_descriptor.annotation)
    value = (parameter.metavar or ("NAME" if choices else parameter.name.upper())).strip("[]")
    names = [*parameter.opts, *parameter.secondary_opts] if is_option else [value]
    if is_option and not parameter.is_flag:
        names[0] += f" {value}"
    has_default = parameter.default is not None and parameter.default is not False
    meaning = [parameter.help or "", *facts(parameter.required, parameter.default if has_default else None, choices)]
    if parameter.max is not None:
        meaning.append(f"From {parameter.min:,} to {parameter.max:,}.")
    return in_code(names), " ".join(meaning)


def facts(is_required, default, choices):
    if choices:
        yield f"Choices: {in_code(choices)}."
    if is_required:
        yield "Required."
    elif default is not None:
        yield f"By default `{as_yaml(default)}`."


def commands_page():
    parts = [COMMANDS]
    for name, command in commands():
        if not command.params:
            continue
        parts += [f"## `{name}`", one_line(command.help)]
        panels = {}
        for parameter in command.params:
            panel = getattr(parameter, "rich_help_panel", None) or "Argument or flag"
            panels.setdefault(panel, []).append(parameter_row(parameter))
        parts += [table([panel, "Meaning"], rows) for panel, rows in panels.items()]
    return parts


@cache
def _package():
    return griffe.load("pipeline", search_paths=[DOCS.parent])


def description(model, name):
    """The docstring below a field, or below the one that it overrides. pydantic would read these at every import."""
    for base in model.__mro__:
        if base.__module__.startswith("pipeline."):
            field = _package()[base.__module__.removeprefix("pipeline.")][base.__name__].members.get(name)
            if field and field.docstring:
                return one_line(field.docstring.value)
    return ""


def parts_of(annotation):
    yield annotation
    for inner in get_args(annotation):
        yield from parts_of(inner)


def subclasses_in(field, base):
    return list(
        dict.fromkeys(one for one in parts_of(field.annotation) if isinstance(one, type) and issubclass(one, base))
    )


def literals(annotation):
    return [value for one in parts_of(annotation) if get_origin(one) is Literal for value in get_args(one)]


def choices_of(field):
    members = [member.name for enum in subclasses_in(field, Enum) for member in enum]
    return list(dict.fromkeys([*literals(field.annotation), *members]))


def sections():
    """Each model of the config, with the key under which it first occurs. A section's own sections follow it."""
    found, waiting = {}, deque([(StudyConfig, "")])
    while waiting:
        model, path = waiting.popleft()
        if model not in found:
            found[model] = path
            fields = model.model_fields.items()
            inner = [
                (one, f"{path}.{name}".strip(".")) for name, field in fields for one in subclasses_in(field, BaseModel)
            ]
            # Tasks and learners have many kinds, and come last.
            waiting.extend(pair for pair in inner if is_a_kind(pair[0]))
            waiting.extendleft(reversed([pair for pair in inner if not is_a_kind(pair[0])]))
    return found


def is_a_kind(model):
    return "kind" in model.model_fields and model.__name__ not in TITLES


def keys_of(model):
    return {name: field for name, field in model.model_fields.items() if not (name == "kind" and is_a_kind(model))}


def title(model, path):
    if is_a_kind(model):
        kinds = choices_of(model.model_fields["kind"])
        return f"The {path}{'s' * (len(kinds) > 1)} {in_code(kinds)}"
    return TITLES.get(model.__name__, f"`{path}`")


def as_yaml(value):
    if isinstance(value, BaseModel):
        return "{" + ", ".join(f"{key}: {as_yaml(inner)}" for key, inner in value) + "}"
    if isinstance(value, tuple):
        return f"[{', '.join(map(as_yaml, value))}]"
    return str(value).lower() if isinstance(value, bool) else f"{value:g}" if isinstance(value, float) else str(value)


def link(heading):
    anchor = "".join(letter for letter in heading.lower() if letter.isalnum() or letter in " _-").replace(" ", "-")
    return f"[{heading}](#{anchor})"


def key_row(model, name, paths):
    field, inner = model.model_fields[name], subclasses_in(model.model_fields[name], BaseModel)
    is_required = field.is_required() and name != "name"  # which is filled in from the file's
    is_plain = not (field.is_required() or field.default_factory or (inner and model is StudyConfig))
    choices = [choice for choice in choices_of(field) if choice != "all"]  # which stands beside numbers
    meaning = [description(model, name), *facts(is_required, field.default if is_plain else None, choices)]
    if any(map(is_a_kind, inner)):
        meaning.append(f"See {link(f'Kinds of {name}')}.")
    elif others := [one for one in inner if one is not model and paths[model] != "space"]:
        meaning.append(f"See {', '.join(link(title(one, paths[one])) for one in others)}.")
    return in_code(filter(None, [field.alias, name])), " ".join(meaning)


def config_page():
    parts, paths, shown = [CONFIG], sections(), {}
    for model, path in paths.items():
        heading, top = title(model, path), path.partition(".")[0]
        if is_a_kind(model) and f"## Kinds of {top}" not in parts:
            parts += [
                f"## Kinds of {top}",
                f"`{top}.kind` is one of these names, and decides the other keys of `{top}`.",
            ]
        parts.append(f"{'###' if is_a_kind(model) or '.' in path else '##'} {heading}")
        if model.__doc__ and (is_a_kind(model) or model.__name__ in (*TITLES, "Space")):
            parts.append(one_line(model.__doc__.partition("\n\n")[0]))
        rows = [key_row(model, name, paths) for name in keys_of(model)]
        repeated = [row for row in rows if (path, row) in shown]
        if new := [row for row in rows if row not in repeated]:
            parts.append(table(["Key", "Meaning"], new))
            shown |= {(path, row): heading for row in new}
        for first in dict.fromkeys(shown[path, row] for row in repeated):
            names = ", ".join(row[0].partition(",")[0] for row in repeated if shown[path, row] == first)
            parts.append(f"Also {names}: see {link(first)}.")
    return parts


def pages():
    made = {"commands.md": commands_page(), "config.md": config_page()}
    return {DOCS / name: "\n\n".join([*parts, NOTE]) + "\n" for name, parts in made.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
