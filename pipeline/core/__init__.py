"""Private. The vocabulary that every other package shares.

Python names are words. The paper's letters stay in what users read and type, and in functions that
cite an equation:

    n  n_samples    l  seq_len     d    d_token        p     smoothness
    h  n_heads      I  n_copies    N    n_layers       K     order
    L_n  max_nonzeros              m(x) posterior
"""

from pipeline.core._caches import cache_variables, cached_kernel
from pipeline.core._clock import clock
from pipeline.core._dataset import MAX_INPUTS, Dataset, Texts, Tokens
from pipeline.core._errors import InputError, StudyError, WorkerError, did_you_mean, one_line, shortened
from pipeline.core._files import write_atomically
from pipeline.core._memory import OutOfMemory, naming_lack_of_memory
from pipeline.core._process import environment, output_to
from pipeline.core._sanitizing import Verbatim, inert, printable, redact
from pipeline.core._scaling import Scaling
from pipeline.core._seeds import derive_seed
from pipeline.core._signals import INTERRUPTED, heed_signals, insist_on_stopping, stop_on_signals
from pipeline.core._sizes import NO_LIMIT, NO_SIZES, OPEN_SIZES, RATES, SYMBOLS, USED_UP, Mode, Setting, Sizes
from pipeline.core._variant import CHOICES, PAPER, VARIANTS, Attention, Choice, Norm, Positions, Projection, Variant
from pipeline.core._version import __version__

__all__ = [
    "CHOICES",
    "INTERRUPTED",
    "MAX_INPUTS",
    "NO_LIMIT",
    "NO_SIZES",
    "OPEN_SIZES",
    "PAPER",
    "RATES",
    "SYMBOLS",
    "USED_UP",
    "VARIANTS",
    "Attention",
    "Choice",
    "Dataset",
    "InputError",
    "Mode",
    "Norm",
    "OutOfMemory",
    "Positions",
    "Projection",
    "Scaling",
    "Setting",
    "Sizes",
    "StudyError",
    "Texts",
    "Tokens",
    "Variant",
    "Verbatim",
    "WorkerError",
    "__version__",
    "cache_variables",
    "cached_kernel",
    "clock",
    "derive_seed",
    "did_you_mean",
    "environment",
    "heed_signals",
    "inert",
    "insist_on_stopping",
    "naming_lack_of_memory",
    "one_line",
    "output_to",
    "printable",
    "redact",
    "shortened",
    "stop_on_signals",
    "write_atomically",
]
