"""A small softmax Transformer and a small CNN for sequences, each tuned by successive halving on validation rows."""

import math
import time
from copy import deepcopy

import torch
from sklearn.model_selection import ParameterGrid
from torch import nn
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

BATCH = 64
ROUNDS = 3


class Readout(nn.Module):
    """A perceptron of the maximum and the mean over positions, and of the first position."""

    def __init__(self, width, d_first):
        super().__init__()
        size = 2 * width + d_first
        # Pooled values vary little about a large mean, and are learnt far more slowly without the normalisation.
        self.layers = nn.Sequential(nn.BatchNorm1d(size), nn.Linear(size, 16), nn.GELU(), nn.Linear(16, 1))

    def forward(self, states, first):
        return self.layers(torch.cat([states.max(1).values, states.mean(1), first], 1))[:, 0]


class Block(nn.Module):
    """Each head has a learnt bias for every relative position. Half of the heads start out looking at a neighbour."""

    def __init__(self, seq_len, width, n_heads=4):
        super().__init__()
        self.n_heads = n_heads
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))
        self.offsets = torch.arange(seq_len) - torch.arange(seq_len)[:, None] + seq_len
        self.bias = nn.Parameter(torch.zeros(n_heads, 2 * seq_len))
        self.bias.data[0, seq_len + 1] = self.bias.data[1, seq_len - 1] = 0.5

    def forward(self, states):
        q, k, v = self.qkv(states).unflatten(2, (3, self.n_heads, -1)).permute(2, 0, 3, 1, 4)
        # The factor lets the biases move as fast as the scores do.
        weights = (q / math.sqrt(q.shape[-1]) @ k.mT + 10 * self.bias[:, self.offsets]).softmax(-1)
        states = states + self.out((weights @ v).transpose(1, 2).flatten(2))
        return states + self.mlp(states)


class Transformer(nn.Module):
    GRID = ({"n_layers": [1, 2], "width": [16], "rate": [0.01], "decay": [0.03, 0.3]},)

    def __init__(self, seq_len, d_token, n_layers, width):
        super().__init__()
        self.embedding = nn.Linear(d_token, width)
        self.blocks = nn.Sequential(*(Block(seq_len, width) for _ in range(n_layers)))
        self.readout = Readout(width, width)

    def forward(self, x):
        states = self.blocks(self.embedding(x))
        return self.readout(states, states[:, 0])


class CNN(nn.Module):
    GRID = (
        {"kernel": [1, 3, 7], "n_layers": [1], "width": [8], "rate": [0.01], "decay": [0.1]},
        {"kernel": [1, 3, 7], "n_layers": [2], "width": [16], "rate": [0.01], "decay": [0.3]},
    )

    def __init__(self, seq_len, d_token, kernel, n_layers, width):
        super().__init__()
        self.kernel = kernel
        mixing = [layer for _ in range(n_layers - 1) for layer in (nn.Linear(width, width), nn.ReLU())]
        self.layers = nn.Sequential(nn.Linear(d_token * kernel, width), nn.ReLU(), *mixing)
        self.readout = Readout(width, d_token)

    def forward(self, x):
        """The windows do not leave the sequence, as in the tasks. Layers after the first have kernels of one token."""
        return self.readout(self.layers(x.unfold(1, self.kernel, 1).flatten(2)), x[:, 0])


@torch.no_grad()
def predict(network, x):
    return torch.cat([network.eval()(part).sigmoid() for part in torch.as_tensor(x).float().split(256)]).numpy()


class Run:
    """AdamW on one setting. `best` is the moving average of the weights, at its best epoch on the validation rows."""

    def __init__(self, kind, shape, setting):
        self.setting, self.epochs, self.brier = setting, 0, math.inf
        self.network = self.best = kind(*shape, **{k: v for k, v in setting.items() if k not in ("rate", "decay")})
        self.average = AveragedModel(self.network, multi_avg_fn=get_ema_multi_avg_fn(0.9), use_buffers=True)
        self.optimizer = torch.optim.AdamW(
            self.network.parameters(), setting["rate"], weight_decay=setting["decay"], fused=True
        )

    def train(self, training, validation, seconds, anneal):
        x, y, start = torch.tensor(training.x).float(), torch.tensor(training.y).float(), time.process_time()
        while (spent := (time.process_time() - start) / seconds) < 1:
            self.optimizer.param_groups[0]["lr"] = self.setting["rate"] * (1 - anneal * spent)
            for step, rows in enumerate(torch.randperm(len(x)).split(BATCH)):
                self.optimizer.zero_grad()
                functional.binary_cross_entropy_with_logits(self.network(x[rows]), y[rows]).backward()
                self.optimizer.step()
                if step % 8 == 0:
                    self.average.update_parameters(self.network)
            self.epochs += 1
            if (brier := ((predict(self.average, validation.x) - validation.y) ** 2).mean()) < self.brier:
                self.brier, self.best = brier, deepcopy(self.average.module)


def tuned(kind, training, validation, seconds):
    """All settings, the better two and then the best get a third of the CPU time each. The last round anneals."""
    torch.manual_seed(0)
    runs = [Run(kind, training.x.shape[1:], setting) for setting in ParameterGrid(list(kind.GRID))]
    for kept in (len(runs), 2, 1):
        runs = sorted(runs, key=lambda run: run.brier)[:kept]
        for run in runs:
            run.train(training, validation, seconds / ROUNDS / kept, anneal=kept == 1)
    return runs[0]
