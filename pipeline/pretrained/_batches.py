"""Texts' tokens in batches. Each comes with the places of its texts, and an empty text is in none.

Any device but "cpu" gets the batches of a GPU, so "cpu:0" runs them without one.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

Ids = Sequence[list[int]]

_TOKENS_ON_A_GPU = 32_768
_TOKENS_ON_A_CPU = 2048
# A padded text's length is a multiple of this. A CPU pays for each token of padding, and a GPU for each pass.
_MULTIPLE_ON_A_GPU = 128
_MULTIPLE_ON_A_CPU = 16
_PADDED_ON_A_GPU = 32  # texts


def of_equal_length(ids: Ids, device: str) -> Iterator[tuple[list[int], "Tensor"]]:
    """For thousands of texts at once. Nothing is padded, so the model need not heed a mask."""
    import torch

    most = _TOKENS_ON_A_CPU if device == "cpu" else _TOKENS_ON_A_GPU
    for batch, _ in _grouped([len(tokens) for tokens in ids], lambda length: most // length + 1):
        yield batch, torch.tensor([ids[place] for place in batch], device=device)


def padded(ids: Ids, padding: int, longest: int, device: str) -> Iterator[tuple[list[int], "Tensor", "Tensor"]]:
    """For the few texts of a training step. Also gives where a token is no padding. Rows beyond the texts are copies.

    States are kept for later trials, so their rounding must not depend on the rest of a batch. A text's own length
    therefore decides how far it is padded, and a GPU, which chooses its kernels by shape, always gets full batches.
    """
    import torch

    is_cpu = device == "cpu"
    multiple = _MULTIPLE_ON_A_CPU if is_cpu else _MULTIPLE_ON_A_GPU
    lengths = [min(len(tokens) + -len(tokens) % multiple, longest) for tokens in ids]

    def most_texts(length: int) -> int:
        return _TOKENS_ON_A_CPU // length + 1 if is_cpu else _PADDED_ON_A_GPU

    for batch, length in _grouped(lengths, most_texts):
        rows = [ids[place] for place in batch]
        if not is_cpu:
            rows += rows[-1:] * (_PADDED_ON_A_GPU - len(rows))
        tokens = torch.tensor([row + [padding] * (length - len(row)) for row in rows], device=device)
        yield batch, tokens, mask_of([len(row) for row in rows], length).to(device)


def mask_of(lengths: list[int], n_tokens: int) -> "Tensor":
    """[text, token]: whether the text is long enough to have that token."""
    import torch

    return torch.arange(n_tokens) < torch.tensor(lengths)[:, None]


def _grouped(lengths: list[int], most_texts: Callable[[int], int]) -> Iterator[tuple[list[int], int]]:
    """The places of texts of one length, and that length."""
    by_length = sorted((place for place, length in enumerate(lengths) if length), key=lengths.__getitem__)
    for length, alike in groupby(by_length, lengths.__getitem__):
        places, step = list(alike), most_texts(length)
        for start in range(0, len(places), step):
            yield places[start : start + step], length
