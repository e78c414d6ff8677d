from importlib.util import find_spec

from pipeline.core import InputError
from pipeline.export._python import as_python
from pipeline.model import Model

FORMATS = (".onnx", ".py")


def exported(model: Model, ending: str) -> bytes:
    if model.layout.text:
        raise InputError(
            "MODEL reads texts through a pretrained model, which an export cannot hold; "
            "use `hardmax predict`, or a study's MLflow model"
        )
    if ending == ".py":
        return as_python(model).encode()
    if not find_spec("onnx"):
        raise InputError("--out: ONNX needs the onnx package; run pip install onnx, or export a .py file")
    from pipeline.export._onnx import as_onnx

    return as_onnx(model).SerializeToString()
