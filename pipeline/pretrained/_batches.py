"""Texts' tokens in batches. Each comes with the places of its texts, and an empty text is in none."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

Ids = Sequence[list[int]]

_TOKENS_ON_A_GPU = 32_768
_TOKENS_ON_A_CPU = 2048
_PADDED_ON_A_CPU = 256  # fewer waste less on padding, and more on reading the weights again


def of_equal_length(ids: Ids, device: str) -> Iterator[tuple[list[int], "Tensor"]]:
    """For thousands of texts at once. Nothing is padded, so the model need not heed a mask."""
    import torch

    most = _TOKENS_ON_A_CPU if _is_cpu(device) else _TOKENS_ON_A_GPU
    for length, alike in groupby(_by_length(ids), lambda place: len(ids[place])):
        places, step = list(alike), most // length + 1
        for start in range(0, len(places), step):
            batch = places[start : start + step]
            yield batch, torch.tensor([ids[place] for place in batch], device=device)


def padded(ids: Ids, padding: int, device: str) -> Iterator[tuple[list[int], "Tensor", "Tensor"]]:
    """For the few texts of a training step, which a GPU takes in one batch. Also gives where a token is no padding."""
    import torch

    most, waiting = _PADDED_ON_A_CPU if _is_cpu(device) else _TOKENS_ON_A_GPU, _by_length(ids)
    while waiting:
        longest = len(ids[waiting[-1]])
        count = max(most // longest, 1)
        waiting, batch = waiting[:-count], waiting[-count:]
        tokens = torch.tensor([ids[place] + [padding] * (longest - len(ids[place])) for place in batch], device=device)
        yield batch, tokens, mask_of([len(ids[place]) for place in batch]).to(device)


def mask_of(lengths: list[int]) -> "Tensor":
    """[text, token]: whether the text is long enough to have that token."""
    import torch

    return torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]


def _by_length(ids: Ids) -> list[int]:
    return sorted((place for place, tokens in enumerate(ids) if tokens), key=lambda place: len(ids[place]))


def _is_cpu(device: str) -> bool:
    return device.startswith("cpu")
