"""One model of raw texts, from the command line and from Python."""

import json
import pickle
import shutil
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from language import reviews, save_model, write_reviews
from sklearn.base import clone
from support import hardmax, write_table

from pipeline import SparseEncoderClassifier


def test_fit_and_predict_take_raw_texts_and_follow_their_pretrained_model(tiny_bert):
    shutil.copytree(tiny_bert, "bert")
    flags = "--embedding", "bert", "--states", "static", "--segments", "1x20", "--json"
    done = hardmax("fit", write_reviews("reviews.txt", 300), "--out", "model", *flags)
    errors = json.loads(done.stdout)["test"]["errors"]
    assert max(errors[name]["estimate"] for name in ("encoder", "tfidf", "logistic")) < 0.1

    texts, moods = reviews(40, seed=1)
    Path("new.txt").write_text("\n".join([*texts, "", "好吃", "soup " * 10**5]))
    said = hardmax("predict", "model", "new.txt").stdout
    predictions = pd.read_csv(StringIO(said)).prediction
    assert (len(predictions), np.mean(predictions[:40] == moods) > 0.9) == (43, True)
    assert "x[i,k] is principal component k" in hardmax("explain", "model").stdout

    shutil.move("bert", "moved")
    assert hardmax("predict", "model", "new.txt", "--embedding", "moved").stdout == said
    assert "--embedding: there is no folder" in hardmax("predict", "model", "new.txt").stderr
    other = hardmax("predict", "model", "new.txt", "--embedding", save_model("other", seed=1))
    assert (other.returncode, other.stdout, "is not the model that was trained on" in other.stderr) == (2, "", True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--states", "static"], "DATA was not found to hold texts"), (["--segments", "2x65"], "from 1x1 to 64x64")],
)
def test_flags_for_texts_are_checked(flags, message):
    done = hardmax("fit", write_table("table.csv"), "--out", "model", *flags)
    assert (done.returncode, message in done.stderr, Path("model").exists()) == (2, True, False)


def test_words_are_tokens_and_a_short_text_is_padded(tiny_bert, tmp_path):
    (texts, moods), (new, truth) = reviews(240), reviews(60, seed=1)
    embedding = {"model": Path(tiny_bert), "states": "words", "l": 16, "d": 8}
    model = SparseEncoderClassifier(embedding=embedding, random_state=0).fit([*texts, ""], [*moods, moods[0]])
    model.save(tmp_path / "model.safetensors")
    assert SparseEncoderClassifier.load(tmp_path / "model.safetensors").score(list(new), truth) > 0.9
    marks = model.encode(["", "good film"])[..., -1]
    assert (marks == marks.min()).sum(dim=1).tolist() == [0, 2]


def test_the_estimator_takes_strings(tiny_bert):
    (texts, moods), (new, truth) = reviews(240, 3), reviews(60, 3, seed=1)
    embedding = {"model": Path(tiny_bert), "states": "static", "l": 1, "d": 20}
    model = clone(SparseEncoderClassifier(embedding=embedding, random_state=0)).fit(list(texts), moods)
    model = pickle.loads(pickle.dumps(model))
    assert model.score(pd.Series(new), truth) > 0.9
    with_a_gap = model.predict_proba(pd.DataFrame({"review": [new[0], None]}))
    np.testing.assert_allclose(with_a_gap, model.predict_proba([new[0], ""]))
    with pytest.raises(ValueError, match="X has to be texts"):
        model.predict(np.zeros((2, 1, 20)))
    with pytest.raises(ValueError, match="did you mean states"):
        SparseEncoderClassifier(embedding={"state": "static"}).fit(texts, moods)
