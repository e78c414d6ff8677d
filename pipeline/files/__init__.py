"""Private. Users' files and DataFrames, read into samples. docs/files.md has the rules."""

from pipeline.files._categories import codes_of, synonyms
from pipeline.files._categories import key as category_key
from pipeline.files._frames import as_texts, from_array, from_frame, from_symbols, is_frame
from pipeline.files._labels import class_order
from pipeline.files._numbers import MISSING, NO_NUMBER
from pipeline.files._reading import Reading
from pipeline.files._samples import Cells, Label, Layout, Samples
from pipeline.files._source import FLAGS, KEYS, Spelling
from pipeline.files._streaming import stream_samples
from pipeline.files._training import read_pair, read_samples

__all__ = [
    "FLAGS",
    "KEYS",
    "MISSING",
    "NO_NUMBER",
    "Cells",
    "Label",
    "Layout",
    "Reading",
    "Samples",
    "Spelling",
    "as_texts",
    "category_key",
    "class_order",
    "codes_of",
    "from_array",
    "from_frame",
    "from_symbols",
    "is_frame",
    "read_pair",
    "read_samples",
    "stream_samples",
    "synonyms",
]
