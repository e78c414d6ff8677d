"""What MLflow calls to load a logged model. Stored models name this module, so it may not move."""

from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.core import InputError
from pipeline.files import from_array, from_frame
from pipeline.model._model import Model


class _Predictor:
    def __init__(self, model: Model) -> None:
        self._model = model

    def predict(self, data: pd.DataFrame | np.ndarray) -> pd.DataFrame:
        layout = self._model.layout
        if layout.text:
            data = pd.DataFrame(data)
        if isinstance(data, np.ndarray):
            return self._model.predictions(from_array(data, layout))
        if not data.shape[1]:  # MLflow drops the columns that the signature does not name
            raise InputError("the model was given none of its columns; give a DataFrame that has their names")
        predictions = self._model.predictions(from_frame(data, layout))
        return predictions if layout.id else predictions.set_axis(data.index)


def _load_pyfunc(path: str) -> _Predictor:
    model = Model.load(Path(path))
    return _Predictor(model.in_numpy() if model.layout.is_table else model)
