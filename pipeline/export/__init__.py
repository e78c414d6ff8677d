"""Private. A model as a file that runs without hardmax: an ONNX graph, or a Python module with no imports."""

from pipeline.export._formats import FORMATS, exported

__all__ = ["FORMATS", "exported"]
