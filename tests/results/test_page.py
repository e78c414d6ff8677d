"""docs/results.md follows from the trials in results/."""

import runpy

from support import ROOT


def test_the_tables_are_those_of_the_kept_trials(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "results")
    page = runpy.run_path(ROOT / "results/build.py")["page"]
    assert page() == (ROOT / "docs/results.md").read_text("utf-8")
