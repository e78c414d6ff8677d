"""Exported models are run, in onnxruntime and as modules, and compared with the engine."""

import ast
import json
import subprocess
import sys
from io import StringIO
from pathlib import Path
from unittest.mock import patch

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from engine_cases import positional_case, random_case
from explanations import bare, executed
from pooled_cases import PooledCase
from support import STORED, hardmax, shops

from pipeline.encoder import Block, SparseWeights
from pipeline.engine import Inference, PlainProgram
from pipeline.export import exported
from pipeline.model import Model


def session_of(content):
    onnx.checker.check_model(onnx.load_from_string(content), full_check=True)
    return onnxruntime.InferenceSession(content)


def scaled(weights, x):
    """So that f lies within (0, 1), where the probabilities show all of it."""
    f = Inference(weights)(x)
    scale = 0.4 / max(abs(f).max(), 1e-9)
    entries = dict(zip(weights.coordinates(), weights.values.tolist(), strict=True))
    entries = {place: value * (scale if place[0] in ("w", "b") else 1) for place, value in entries.items()}
    return SparseWeights.from_entries(weights.architecture, entries | {("b", ()): entries.get(("b", ()), 0) + 0.5})


def assert_all_agree(weights, x):
    _, l, d = x.shape
    assert PlainProgram.of([weights], Block(l, d))(x)[:, 0] == pytest.approx(Inference(weights)(x), rel=1e-9, abs=1e-9)
    model = bare(weights := scaled(weights, x), l, d)
    expected = pytest.approx(Inference(weights)(x), abs=1e-9)
    assert np.array(executed(exported(model, ".py").decode())["predict_proba"](x))[:, 1] == expected
    assert session_of(exported(model, ".onnx")).run(None, {"numbers": x})[1][:, 1] == expected


@pytest.mark.parametrize("seed", range(24))
def test_any_encoder_is_the_same_everywhere_even_with_ties(seed):
    dense, x = random_case(seed, integers=seed % 2, seq_len=2 + seed % 4)
    assert_all_agree(SparseWeights.from_dense(dense), x[:12])


def test_so_are_heads_that_go_by_position_and_pooled_terms():
    dense, x = positional_case(0, 20)
    assert_all_agree(SparseWeights.from_dense(dense), x)
    assert_all_agree(PooledCase(24, n_dilations=2).weights, np.random.default_rng(0).normal(size=(6, 24, 1)))


def test_a_constant_has_a_row_for_each_sample():
    dense, x = random_case(0, seq_len=2)
    assert_all_agree(SparseWeights.from_dense({name: 0 * one for name, one in dense.items()} | {"b": np.array(1.0)}), x)


def shipped(data, *flags):
    """What `predict` says of new.*, and both exports."""
    fitted = hardmax("fit", data, "--out", "model", "--test-share", 0, "--max-nonzeros", 150, *flags)
    assert fitted.returncode == 0, fitted.stderr
    assert [hardmax("export", "model", "--out", out).returncode for out in ("m.py", "m.onnx")] == [0, 0]
    with patch("pipeline.cli._predict._SMALL", 0):
        said = pd.read_csv(StringIO(hardmax("predict", "model", f"new{Path(data).suffix}").stdout))
    source = Path("m.py").read_text()
    assert not any(isinstance(node, ast.Import | ast.ImportFrom) for node in ast.walk(ast.parse(source)))
    return said.filter(like="probability_").to_numpy(), executed(source), session_of(Path("m.onnx").read_bytes())


def test_a_table_with_categories_gaps_odd_names_and_three_classes():
    (X, y), (new, _) = shops(400), shops(40, seed=1)
    names = {"width": 'w "$classes"\\', "depth": "größe"}
    X.loc[::9, "colour"] = None
    X.rename(columns=names).assign(kind=y).to_csv("shops.csv", index=False)
    new.loc[:4, "colour"], new.loc[5, "width"] = ["RED", "Green", "mauve", None, "?"], 10**6
    (new := new.rename(columns=names)).to_csv("new.csv", index=False)
    said, module, session = shipped("shops.csv")
    assert np.ptp(said[:, 0]) > 0.9
    for rows in (new, new.to_dict("records"), new.to_numpy().tolist(), pd.read_csv("new.csv", dtype=str)):
        assert module["predict_proba"](rows) == pytest.approx(said, abs=1e-5)
    columns = {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}
    inputs = {"numbers": new[columns["numbers"]].to_numpy(float), "categories": new[["colour"]].fillna("").to_numpy()}
    prediction, probabilities = session.run(None, inputs)
    assert probabilities == pytest.approx(said, abs=1e-5)
    assert prediction.tolist() == module["predict"](new) == [columns["classes"][place] for place in said.argmax(axis=1)]
    with pytest.raises(ValueError, match="no column 'colour'"):
        module["predict"](new.drop(columns="colour"))
    with pytest.raises(ValueError, match="'wide' stands where a number belongs"):
        module["predict"]([["wide", "red", 1]])


def test_strings_of_symbols_of_any_length():
    rng = np.random.default_rng(0)
    strings = ["".join(rng.choice(list("ACGT"), rng.integers(6, 13))) for _ in range(640)]
    table = pd.DataFrame({"dna": strings, "bound": [int("GG" in one) for one in strings]})
    table[:600].to_csv("genes.csv", index=False)
    (new := pd.DataFrame({"dna": [*strings[600:], "ACGT" * 5, "gg"]})).to_csv("new.csv", index=False)
    said, module, session = shipped("genes.csv", "--symbols", "dna")
    assert np.ptp(said[:, 0]) > 0.9
    assert session.get_modelmeta().custom_metadata_map["padding"] == '"missing values"'
    assert module["predict_proba"](new) == pytest.approx(said, abs=1e-5)
    assert module["predict_proba"](new.dna.tolist()) == pytest.approx(said, abs=1e-5)
    padded = np.array([[*one, *[""] * 12][:12] for one in new.dna])[..., None]
    assert session.run(None, {"categories": padded})[1] == pytest.approx(said, abs=1e-5)


@pytest.mark.parametrize("file", ["v1/table.safetensors", "v4/table.safetensors", "v6/study"])
def test_stored_models_and_study_folders_export(file):
    assert hardmax("export", STORED / file, "--out", "m.py").returncode == 0
    module = executed(Path("m.py").read_text())
    assert sum(module["predict_proba"]([[None] * len(module["COLUMNS"])])[0]) == pytest.approx(1)


def test_what_cannot_be_exported_is_refused_and_nothing_is_written():
    table = STORED / "v4/table.safetensors"
    assert "give model.onnx or model.py" in hardmax("export", table, "--out", "m.txt").stderr
    assert "reads texts" in hardmax("export", STORED / "v5/study", "--out", "m.py").stderr
    with patch("pipeline.export._formats.find_spec", lambda name: None):
        assert "pip install onnx" in hardmax("export", table, "--out", "m.onnx").stderr
    assert not list(Path().glob("m.*"))


def test_a_few_rows_are_predicted_without_the_heavy_libraries():
    (file,) = (STORED / "v6/study/models").glob("final-*")
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["numba", "torch", "scipy", "sklearn", "filelock", "threadpoolctl"]))
import pandas as pd
from pipeline.model._pyfunc import _load_pyfunc
print(len(_load_pyfunc({str(file)!r}).predict(pd.read_csv({str(STORED / "v6/shops.csv")!r}))), file=sys.stderr)
from pipeline.cli import main
main()
"""
    command = [sys.executable, "-c", script, "predict", file, STORED / "v6/shops.csv"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    said, kept = pd.read_csv(StringIO(done.stdout)), pd.read_csv(STORED / "v6/predictions.csv")
    assert int(done.stderr) == len(said)
    pd.testing.assert_frame_equal(said, kept, atol=2e-6)
    assert Model.load(file).layout.is_table
