"""A study's winner as an MLflow model. It brings its own copy of this package, and nothing in it is pickled."""

import re
import warnings
from contextlib import suppress
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from mlflow.entities import LoggedModel, LoggedModelOutput, Metric
from mlflow.models import ModelSignature
from mlflow.pyfunc import save_model
from mlflow.types import ColSpec, Schema, TensorSpec
from mlflow.types.schema import AnyType

from pipeline.model import Model, Preprocessor
from pipeline.tracking import _labels
from pipeline.tracking._markdown import DESCRIPTION, revised
from pipeline.tracking._runs import Runs
from pipeline.tracking._writing import as_text

_PACKAGE = Path(__file__).parents[1]
_OWN_NAME = re.compile(rb'(?<=from )pipeline\b|(?<=")pipeline(?=\.\w)')  # in an import, or in a module's name
_NOT_IN_A_NAME = re.compile(r"""[/:.%"']""")
_LONGEST_NAME = 200
_NEEDED = ("jaxtyping", "numpy", "pandas", "pyarrow", "pydantic", "safetensors")
_FOR_THE_KERNELS = ("filelock", "numba", "scipy", "threadpoolctl")  # a table's model runs in NumPy
_TYPES = {str: "string", int: "long", float: "double", bool: "boolean"}

# An example would copy a row of the user's data into the store.
warnings.filterwarnings("ignore", ".*An input example was not provided")


def log_winner(runs: Runs, file: Path) -> str:
    """Gives its id. An earlier winner stays, since it may have been deployed; a half-written model does not."""
    model = None
    for logged in runs.client.search_logged_models([runs.experiment_id], f"source_run_id = '{runs.root}'"):
        if logged.status != "READY":
            runs.client.delete_logged_model(logged.model_id)
        elif logged.tags.get("trial_key") == file.stem:
            model = logged
    model = model or _created(runs, file)
    _describe(runs, model, file.stem)
    return model.model_id


def _describe(runs: Runs, model: LoggedModel, trial_key: str) -> None:
    """Adds what the model lacks. A model's metric is also some run's, so these are the very figures of its trial."""
    if not (found := runs.trials.find(trial_key)):
        return
    (trial, run_id, figures), client, study = found, runs.client, runs.descriptions.study
    wanted = _labels.trial_parameters(study, trial.spec) | _labels.chosen_sizes(trial) | _labels.task_parameters(study)
    if parameters := {key: text for key, text in as_text(wanted).items() if key not in model.params}:
        client.log_model_params(model.model_id, parameters)
    if not model.metrics:
        client.log_batch(run_id, [Metric(*figure, model_id=model.model_id) for figure in figures])
    description = revised(model.tags.get(DESCRIPTION, ""), runs.descriptions.of_winner(trial, run_id))
    client.set_logged_model_tags(model.model_id, {DESCRIPTION: description})


def _created(runs: Runs, file: Path) -> LoggedModel:
    client, name = runs.client, _NOT_IN_A_NAME.sub("-", runs.descriptions.study.config.name)[:_LONGEST_NAME]
    model = client.create_logged_model(runs.experiment_id, f"{name}-winner", runs.root, {"trial_key": file.stem})
    model_id = model.model_id
    try:
        with TemporaryDirectory(prefix="hardmax-") as scratch:
            client.log_model_artifacts(model_id, str(_saved(file, Path(scratch))))
    except Exception:
        with suppress(Exception):
            client.finalize_logged_model(model_id, "FAILED")
        raise
    client.log_outputs(runs.root, [LoggedModelOutput(model_id, step=0)])
    client.finalize_logged_model(model_id, "READY")
    return model


def _saved(file: Path, scratch: Path) -> Path:
    """Gives the folder of the MLflow model."""
    model, code = Model.load(file), _copy_package(scratch)
    needed = _NEEDED + _FOR_THE_KERNELS * (not model.layout.is_table) + ("torch", "transformers") * model.layout.text
    save_model(
        str(scratch / "model"),
        loader_module=f"{code.name}.model._pyfunc",
        data_path=str(file),
        code_paths=[str(code)],
        signature=_signature(model),
        pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in needed],
    )
    return scratch / "model"


def _copy_package(folder: Path) -> Path:
    """The copy is named for its contents, so it loads beside a user's `pipeline` and beside other releases' models.

    The files do not keep their modes, which may be those of a read-only installation.
    """
    names = sorted(file.relative_to(_PACKAGE) for file in _PACKAGE.rglob("*") if file.is_file())
    files = {name: (_PACKAGE / name).read_bytes() for name in names if "__pycache__" not in name.parts}
    copy = folder / f"hardmax_{sha256(b''.join(files.values())).hexdigest()[:12]}"
    for name, content in files.items():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).write_bytes(_OWN_NAME.sub(copy.name.encode(), content) if name.suffix == ".py" else content)
    return copy


def _signature(model: Model) -> ModelSignature:
    outputs = [ColSpec(AnyType(), model.layout.id)] if model.layout.id else []
    outputs.append(ColSpec(_TYPES[type(model.classes[0])], "prediction"))
    outputs += [ColSpec("double", name) for name in model.probability_columns]
    return ModelSignature(_inputs(model.preprocessor), Schema([*outputs]))


def _inputs(preprocessor: Preprocessor) -> Schema:
    """MLflow refuses integers for a double, and a missing value for an integer. So a table has no types."""
    layout = preprocessor.layout
    if layout.text:
        return Schema([ColSpec("string", name, False) for name in dict.fromkeys((*layout.columns, "text"))])
    if not layout.columns or (layout.lists and not layout.levels):
        return Schema([TensorSpec(np.dtype(np.float64), (-1, layout.seq_len, layout.n_cells))])
    keys = [name for name in (layout.id, layout.position) if name]
    return Schema([ColSpec(AnyType(), name, False) for name in (*keys, *layout.columns)])
