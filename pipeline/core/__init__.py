"""Private. The vocabulary that every other package shares.

Python names are words. The paper's letters stay in what users read and type, and in functions that
cite an equation:

    n  n_samples    l  seq_len     d    d_token        p     smoothness
    h  n_heads      I  n_copies    N    n_layers       K     order
    L_n  max_nonzeros              m(x) posterior
"""

from pipeline.core._caches import cache_variables, cached_kernel
from pipeline.core._dataset import MAX_INPUTS, Dataset, Texts, Tokens
from pipeline.core._errors import InputError, did_you_mean
from pipeline.core._files import write_atomically
from pipeline.core._sanitizing import inert, redact
from pipeline.core._scaling import Scaling
from pipeline.core._seeds import derive_seed
from pipeline.core._sizes import NO_BUDGET, NO_SIZES, RATES, SYMBOLS, USED_UP, Setting, Sizes
from pipeline.core._variant import CHOICES, PAPER, VARIANTS, Attention, Choice, Norm, Positions, Projection, Variant
from pipeline.core._version import __version__

__all__ = [
    "CHOICES",
    "MAX_INPUTS",
    "NO_BUDGET",
    "NO_SIZES",
    "PAPER",
    "RATES",
    "SYMBOLS",
    "USED_UP",
    "VARIANTS",
    "Attention",
    "Choice",
    "Dataset",
    "InputError",
    "Norm",
    "Positions",
    "Projection",
    "Scaling",
    "Setting",
    "Sizes",
    "Texts",
    "Tokens",
    "Variant",
    "__version__",
    "cache_variables",
    "cached_kernel",
    "derive_seed",
    "did_you_mean",
    "inert",
    "redact",
    "write_atomically",
]
