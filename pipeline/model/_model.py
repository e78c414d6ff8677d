from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from pydantic import TypeAdapter

from pipeline.core import Dataset, InputError, Scaling, Tokens
from pipeline.encoder import Block, SparseWeights, Stored, opened
from pipeline.engine import PlainProgram
from pipeline.files import Cells, Label, Layout, Samples
from pipeline.learners import Classifier, EncoderClassifier, OneAgainstRest, probabilities, with_two_tokens
from pipeline.model._decision import Decision
from pipeline.model._effects import Effects
from pipeline.model._preprocessor import Indicator, Preprocessor, UserDataset
from pipeline.model._ranges import warn_of_ranges
from pipeline.model._reduction import Reduction
from pipeline.pretrained import Embedder, Embedding


@dataclass(frozen=True)
class Model:
    """A fitted classifier, with all that it needs to read new data. `fit_model` makes one, and `load` reads one."""

    classifier: Classifier
    preprocessor: Preprocessor
    classes: tuple[Label, ...] = (0, 1)
    effects: Effects | None = None
    decision: Decision = field(default_factory=Decision)
    is_plain: bool = False  # whether `probabilities` runs the encoders in NumPy

    @classmethod
    def of_encoders(
        cls, encoders: Iterable[SparseWeights], preprocessor: Preprocessor, classes: tuple[Label, ...] = (0, 1)
    ) -> "Model":
        members = tuple(EncoderClassifier(weights, heads_used=0) for weights in encoders)
        return cls(OneAgainstRest(members), preprocessor, classes)

    @property
    def encoders(self) -> tuple[SparseWeights, ...]:
        """One for two classes, and otherwise one for each. A model that has none has no file either."""
        return self.classifier.encoders

    @property
    def layout(self) -> Layout:
        return self.preprocessor.layout

    @property
    def nnz(self) -> int:
        """The nonzero weights of the whole model. L_n limits those of each class's encoder."""
        return sum(member.nnz for member in self._members)

    @property
    def terms(self) -> int | None:
        """The most that any class has. None unless the learner builds its classifiers of terms."""
        return max((terms for one in self._members if (terms := getattr(one, "terms", None)) is not None), default=None)

    @property
    def _members(self) -> tuple[Classifier, ...]:
        return self.classifier.members if isinstance(self.classifier, OneAgainstRest) else (self.classifier,)

    @property
    def cells_read(self) -> list[int]:
        """Those of a token's cells on which the encoders depend."""
        read = np.concatenate([encoder.inputs_read(self.preprocessor.d_token) for encoder in self.encoders])
        return self.preprocessor.cells_behind(read)

    def decision_function(self, data: Dataset) -> Float[np.ndarray, "sample *label"]:
        if not isinstance(data, UserDataset):
            return self.classifier.decision_function(data.x)
        return self._estimates(data.x, data.layout, data.lengths)

    def probabilities(self, samples: Samples) -> Float[np.ndarray, "sample label"]:
        cells, reduction = samples.cells, self.preprocessor.reduction
        if reduction and samples.texts is not None:
            cells = reduction.embedder(samples.texts, "auto")
        return probabilities(self._estimates(cells, samples.layout, samples.lengths))

    def _estimates(
        self, cells: Cells, layout: Layout, lengths: np.ndarray | None
    ) -> Float[np.ndarray, "sample *label"]:
        estimate = self._plain_estimates if self.is_plain else self.classifier.decision_function
        return np.concatenate([estimate(x) for x in self.preprocessor.in_batches(cells, layout, lengths)])

    def _plain_estimates(self, x: Tokens) -> Float[np.ndarray, "sample *label"]:
        f = self.plain_program(with_two_tokens(x))
        return f if self.encoders[1:] else f[:, 0]

    def with_effects(self, training: Dataset) -> "Model":
        """Only a user's own columns have any. A text's are principal components, which would tell nothing."""
        if not isinstance(training, UserDataset) or self.layout.text or not self.encoders:
            return self
        samples = Samples(training.layout, training.x, lengths=training.lengths)
        return replace(self, effects=Effects.measure(self.probabilities, samples, self.cells_read))

    def in_numpy(self) -> "Model":
        """For a process that has few rows to predict, or no Numba."""
        return replace(self, is_plain=True)

    @cached_property
    def plain_program(self) -> PlainProgram:
        shape = self.encoders[0].architecture
        return PlainProgram.of(self.encoders, Block(shape.seq_len, self.preprocessor.d_token))

    def embedding_by(self, name: str, key: str) -> "Model":
        """With its pretrained model under another name or folder, which the option `key` gave."""
        if not (reduction := self.preprocessor.reduction):
            raise InputError(f"{key}: this model reads no texts; leave it out")
        embedding = reduction.embedder.embedding.model_copy(update={"model": name})
        reduction = replace(reduction, embedder=Embedder(embedding, reduction.embedder.probe, key))
        return replace(self, preprocessor=replace(self.preprocessor, reduction=reduction))

    @property
    def probability_columns(self) -> list[str]:
        return [f"probability_{label}" for label in self.classes]

    def predictions(self, samples: Samples) -> pd.DataFrame:
        """A row for each sample: its id if it has one, the prediction, and the probability of each class."""
        warn_of_ranges(self.preprocessor, samples)
        estimates = self.probabilities(samples)
        table = pd.DataFrame(estimates, columns=self.probability_columns)
        table.insert(0, "prediction", pd.Series(self.classes).to_numpy()[self.decision(estimates)])
        if samples.ids is not None:
            table.insert(0, str(self.layout.id), samples.ids, allow_duplicates=True)
        return table

    def serialize(self) -> bytes:
        """docs/formats.md describes the file."""
        preprocessor, layout = self.preprocessor, self.layout
        tensors = {"fill": preprocessor.fill}
        if preprocessor.scaling:
            tensors |= {f"scaling.{name}": array for name, array in asdict(preprocessor.scaling).items()}
        header = asdict(layout) | {"classes": self.classes, "indicators": preprocessor.indicators}
        for name in ("dates", "is_time", "decimal", "thousands", "separator"):  # so that other models keep their bytes
            if header[name] == getattr(Layout(0, 0), name):
                del header[name]
        if self.effects:
            header["effects"] = asdict(self.effects)
        if self.decision.positive is not None:
            header["decision"] = self.decision._asdict()
        if reduction := preprocessor.reduction:
            tensors |= {"text.probe": reduction.embedder.probe, "text.centre": reduction.centre}
            tensors |= {"text.axes": reduction.axes}
            header["embedding"] = reduction.embedder.embedding.model_dump()
        return Stored(self.encoders, tensors, header).serialize()

    @classmethod
    def load(cls, path: Path) -> "Model":
        with opened(path) as (encoders, tensors, header):
            scaling = None
            if "scaling.low" in tensors:
                scaling = Scaling(*(tensors[f"scaling.{one.name}"] for one in fields(Scaling)))
            layout = _layout(header, encoders[0], path)
            # Format 1 knew no missing values.
            fill = tensors.get("fill", scaling.centre if scaling else np.zeros((layout.seq_len, layout.n_cells)))
            indicators = tuple(Indicator(*pair) for pair in header.get("indicators", ()))
            preprocessor = Preprocessor(layout, fill, indicators, scaling, _reduction(tensors, header))
            effects = TypeAdapter(Effects).validate_python(header["effects"]) if "effects" in header else None
            model = cls.of_encoders(encoders, preprocessor, tuple(header.get("classes", (0, 1))))
            return replace(model, effects=effects, decision=Decision(**header.get("decision", {})))


def _reduction(tensors: dict[str, np.ndarray], header: dict[str, Any]) -> Reduction | None:
    if "embedding" not in header:
        return None
    embedder = Embedder(Embedding.model_validate(header["embedding"]), tensors["text.probe"], "--embedding")
    return Reduction(embedder, tensors["text.centre"], tensors["text.axes"])


def _layout(header: dict[str, Any], encoder: SparseWeights, path: Path) -> Layout:
    """A bare encoder has none, and a table's in format 1 has only its columns."""
    if "n_cells" in header:
        return TypeAdapter(Layout).validate_python(header)
    if columns := tuple(header.get("columns", ())):
        return Layout(1, len(columns), columns, label=header["label"], all_columns=(*columns, header["label"]))
    if not encoder.architecture.d_token:
        raise InputError(f"{path} came from dense weights, which leave d open; run it with SparseEncoder.load")
    return Layout(encoder.architecture.seq_len, encoder.architecture.d_token)
