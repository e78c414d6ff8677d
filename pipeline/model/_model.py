from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from pydantic import TypeAdapter

from pipeline.core import InputError, Scaling
from pipeline.encoder import SparseWeights, Stored, opened
from pipeline.files import Label, Layout, Samples
from pipeline.fit import EncoderClassifier, OneAgainstRest, likeliest, probabilities
from pipeline.model._preparation import Indicator, Preparation


@dataclass(frozen=True)
class Model:
    encoders: tuple[SparseWeights, ...]  # one for two classes, and otherwise one for each
    preparation: Preparation
    classes: tuple[Label, ...] = (0, 1)

    @property
    def layout(self) -> Layout:
        return self.preparation.layout

    @property
    def nnz(self) -> int:
        return sum(encoder.nnz for encoder in self.encoders)

    def probabilities(self, samples: Samples) -> Float[np.ndarray, "sample label"]:
        return probabilities(self.classifier.regress(self.preparation(samples.cells, samples.layout)))

    @property
    def probability_columns(self) -> list[str]:
        return [f"probability_{label}" for label in self.classes]

    def predictions(self, samples: Samples) -> pd.DataFrame:
        """A row for each sample: its id if it has one, the prediction, and the probability of each class."""
        estimates = self.probabilities(samples)
        table = pd.DataFrame(estimates, columns=self.probability_columns)
        table.insert(0, "prediction", pd.Series(self.classes).to_numpy()[likeliest(estimates)])
        if samples.ids is not None:
            table.insert(0, str(self.layout.id), samples.ids, allow_duplicates=True)
        return table

    @cached_property
    def classifier(self) -> OneAgainstRest:
        return OneAgainstRest(tuple(EncoderClassifier(weights, heads_used=0) for weights in self.encoders))

    def serialize(self) -> bytes:
        """docs/formats.md describes the file."""
        preparation, layout = self.preparation, self.layout
        tensors = {"fill": preparation.fill}
        if preparation.scaling:
            tensors |= {f"scaling.{name}": array for name, array in asdict(preparation.scaling).items()}
        header = asdict(layout) | {"classes": self.classes, "indicators": preparation.indicators}
        return Stored(self.encoders, tensors, header).serialize()

    @classmethod
    def load(cls, path: Path) -> "Model":
        with opened(path) as (encoders, tensors, header):
            scaling = None
            if "scaling.low" in tensors:
                scaling = Scaling(*(tensors[f"scaling.{field.name}"] for field in fields(Scaling)))
            layout = _layout(header, encoders[0], path)
            # Format 1 knew no missing values.
            fill = tensors.get("fill", scaling.centre if scaling else np.zeros((layout.seq_len, layout.n_cells)))
            indicators = tuple(Indicator(*pair) for pair in header.get("indicators", ()))
            return cls(encoders, Preparation(layout, fill, indicators, scaling), tuple(header.get("classes", (0, 1))))


def _layout(header: dict[str, Any], encoder: SparseWeights, path: Path) -> Layout:
    """A bare encoder has none, and a table's in format 1 has only its columns."""
    if "n_cells" in header:
        return TypeAdapter(Layout).validate_python(header)
    if columns := tuple(header.get("columns", ())):
        return Layout(1, len(columns), columns, label=header["label"], all_columns=(*columns, header["label"]))
    if not encoder.architecture.d_token:
        raise InputError(f"{path} came from dense weights, which leave d open; run it with SparseEncoder.load")
    return Layout(encoder.architecture.seq_len, encoder.architecture.d_token)
