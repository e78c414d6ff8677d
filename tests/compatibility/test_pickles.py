"""Estimators are stored as scikit-learn's are. tests/stored/pickles has one of each layout; never edit them."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("release", ["0.1.0", "0.4.0", "0.5.0", "0.6.0"])
def test_an_estimator_of_an_earlier_release_predicts_as_it_did(release):
    stored = pickle.loads((Path(__file__).parents[1] / f"stored/pickles/{release}.pickle").read_bytes())
    model = pickle.loads(pickle.dumps(stored["model"]))
    X = pd.DataFrame(stored["X"]) if isinstance(stored["X"], dict) else stored["X"]
    np.testing.assert_allclose(model.predict_proba(X), stored["probabilities"], atol=1e-12)
    model.encoder_.load_state_dict(model.encoder_.state_dict())
    assert model.get_params()["embedding"] is None
