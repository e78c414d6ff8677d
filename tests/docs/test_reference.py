"""The manual's reference is generated from the code, and leaves nothing undescribed."""

import inspect
import runpy

import griffe
import pytest
from support import ROOT

import pipeline


@pytest.fixture(scope="module")
def reference():
    return runpy.run_path(str(ROOT / "docs/tools/reference.py"))


def test_the_pages_are_what_the_code_gives(reference):
    for path, text in reference["pages"]().items():
        assert path.read_text("utf-8") == text, "run: python docs/tools/reference.py"


def test_every_command_and_flag_has_help(reference):
    commands = dict(reference["commands"]())
    assert {"hardmax fit", "hardmax job fetch"} <= commands.keys()
    assert [name for name, command in commands.items() if not command.help] == []
    assert [(name, one.name) for name, command in commands.items() for one in command.params if not one.help] == []


def test_every_config_key_has_a_description(reference):
    keys = [(model, name) for model in reference["sections"]() for name in reference["keys_of"](model)]
    assert {"trials", "hinge_power", "label", "times"} <= {name for _, name in keys}
    assert [f"{model.__name__}.{name}" for model, name in keys if not reference["description"](model, name)] == []


def public_callables():
    """A class stands for its constructor. scikit-learn adds methods of its own to an estimator."""
    for one in (getattr(pipeline, name) for name in pipeline.__all__):
        if not inspect.isclass(one) or "__init__" in vars(one):
            yield one
        for name in vars(one) if inspect.isclass(one) else ():
            if not name.startswith(("_", "set_", "extra_repr")) and inspect.isroutine(getattr(one, name)):
                yield getattr(one, name)


def test_every_public_method_documents_its_parameters():
    found = {}
    for one in public_callables():
        sections = griffe.Docstring(one.__doc__ or "").parse("numpy", warnings=False)
        described = [
            entry for part in sections if part.kind == "parameters" for entry in part.value if entry.description
        ]
        taken = {name for name in inspect.signature(one).parameters if name != "self" and not name.startswith("_")}
        found[one.__qualname__] = taken ^ {entry.name for entry in described} if sections else {"a docstring"}
    assert {"run_study", "SparseEncoderClassifier", "SparseEncoder.load"} <= found.keys()
    assert {name: lacking for name, lacking in found.items() if lacking} == {}


def test_the_page_of_the_api_has_every_public_name():
    lines = (ROOT / "docs/api.md").read_text("utf-8").splitlines()
    assert {line for line in lines if line.startswith(":::")} == {f"::: pipeline.{name}" for name in pipeline.__all__}
