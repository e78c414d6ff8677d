"""Private. Users' files and DataFrames, read into samples."""

from pipeline.files._reading import Reading
from pipeline.files._samples import Cells, Label, Layout, Samples

__all__ = ["Cells", "Label", "Layout", "Reading", "Samples"]
