"""What earlier releases stored still opens. tests/stored has one folder per format version; never edit them."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from support import hardmax

from pipeline import SparseEncoder

STORED = Path(__file__).parent / "stored" / "v1"


def test_a_tables_model_predicts_as_it_did_through_the_manuals_recipe():
    shutil.copy(STORED / "table.safetensors", "model.safetensors")
    Path("new.csv").write_text("depth,width\n0.01,4000\n0.02,5350\n0,9e9\n")
    manual = (Path(__file__).parents[1] / "docs/formats.md").read_text()
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], names := {})
    assert names["f"].tolist() == pytest.approx([-0.028178699017963438, 0.4635298737004767, 0.986181454535584])
    assert names["predictions"] == ["no", "no", "yes"]


def test_a_study_gives_the_figures_that_it_gave():
    shutil.copytree(STORED / "study", "study")
    then, now = (
        json.loads(Path("study/summary.json").read_text()),
        json.loads(hardmax("report", "study", "--json").stdout),
    )
    for old, new in zip(then["sizes"], now["sizes"], strict=True):
        assert (new["best"], new["theorem"]) == (old["best"], old["theorem"])
        assert SparseEncoder.load(f"study/models/{old['best']['trials'][0]}.safetensors").nnz == old["best"]["nnz"]


@pytest.mark.ray
def test_a_study_is_extended():
    shutil.copytree(STORED / "study", "study")
    assert hardmax("run", "study/config.yaml", "--out", "study", "--set", "seeds=2").returncode == 0
    before, after = pd.read_csv(STORED / "study/trials.csv"), pd.read_csv("study/trials.csv")
    pd.testing.assert_frame_equal(after.loc[:7, before.columns], before)
    assert after.seed[8:].tolist() == [1] * 4
