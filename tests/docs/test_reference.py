"""The manual's reference is generated from the code, and leaves nothing undescribed."""

import runpy

import pytest
from support import ROOT

import pipeline


@pytest.fixture(scope="module")
def reference():
    return runpy.run_path(str(ROOT / "docs/tools/reference.py"))


def test_the_pages_are_what_the_code_gives(reference):
    for path, text in reference["pages"]().items():
        assert path.read_text("utf-8") == text, "run: python docs/tools/reference.py"


def test_the_page_of_the_api_has_every_public_name():
    lines = (ROOT / "docs/api.md").read_text("utf-8").splitlines()
    assert {line for line in lines if line.startswith(":::")} == {f"::: pipeline.{name}" for name in pipeline.__all__}
