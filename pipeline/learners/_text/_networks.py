"""The two networks. Each takes texts as they are, and gives the classes' logits."""

import string
from itertools import pairwise

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from pipeline.core import Texts
from pipeline.pretrained import Halves

ALPHABET = string.ascii_lowercase + string.digits + string.punctuation + " \n"

_CONVOLUTIONS = ((7, True), (7, True), (3, False), (3, False), (3, False), (3, True))  # width, and whether it pools
_POOL = 3
_DROPOUT = 0.5
_PLACES = np.full(256, len(ALPHABET))
_PLACES[list(ALPHABET.encode())] = range(len(ALPHABET))
_TEXTS_ON_A_CPU = 8  # of about equal length at once, since padding a whole batch would be half of the work


class Convolutions(nn.Module):
    def __init__(self, n_characters: int, n_filters: int, n_hidden: int, n_classes: int) -> None:
        super().__init__()
        self.n_characters = n_frames = n_characters
        self.layers = nn.Sequential()
        for place, (width, pools) in enumerate(_CONVOLUTIONS):
            self.layers.extend([nn.Conv1d(n_filters if place else len(ALPHABET), n_filters, width), nn.ReLU()])
            self.layers.extend([nn.MaxPool1d(_POOL)] * pools)
            n_frames = (n_frames - width + 1) // (_POOL if pools else 1)
        self.layers.append(nn.Flatten())
        for n_in, n_out in pairwise([n_frames * n_filters, n_hidden, n_hidden]):
            self.layers.extend([nn.Linear(n_in, n_out), nn.ReLU(), nn.Dropout(_DROPOUT)])
        for layer in self.layers:
            if isinstance(layer, nn.Conv1d | nn.Linear):  # at PyTorch's own scale, the signal fades through nine layers
                nn.init.kaiming_normal_(layer.weight)
                nn.init.zeros_(layer.bias)  # type: ignore[arg-type]
        self.layers.append(nn.Linear(n_hidden, n_classes))

    def forward(self, texts: Texts) -> Float[Tensor, "sample label"]:
        return self.layers(one_hot(texts, self.n_characters, next(self.parameters()).device))


def one_hot(texts: Texts, n_characters: int, device: torch.device) -> Float[Tensor, "sample letter character"]:
    """In lower case. A character outside the alphabet is all zeros, as is the padding."""
    starts = (text[:n_characters].lower()[:n_characters].ljust(n_characters, "\0") for text in texts)
    codes = np.frombuffer("".join(starts).encode("utf-32-le", "surrogatepass"), np.uint32).clip(max=255)
    places = torch.from_numpy(_PLACES[codes]).to(device).view(len(texts), 1, n_characters)
    return (places == torch.arange(len(ALPHABET), device=device)[:, None]).float()


class LastLayers(nn.Module):
    """Eq. (27). The frozen layers below have no dropout, so that their states can be kept."""

    def __init__(self, pretrained: Halves, n_classes: int) -> None:
        super().__init__()
        self.pretrained = pretrained
        self.layers = pretrained.last_layers()
        self.output = nn.Linear(pretrained.width, n_classes, bias=False)

    def forward(self, texts: Texts) -> Float[Tensor, "sample label"]:
        frozen = self.pretrained.frozen_states(list(texts))
        order = torch.tensor([len(states) for states in frozen]).argsort(stable=True)
        parts = order.split(_TEXTS_ON_A_CPU if frozen[0].is_cpu else len(frozen))
        firsts = [self.pretrained.first_states(self.layers, [frozen[place] for place in part]) for part in parts]
        by_length = torch.cat(firsts).unbind()  # and not indexed, whose gradient is a scattered sum
        return self.output(torch.stack([by_length[rank] for rank in order.argsort().tolist()]))
