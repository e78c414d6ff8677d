"""A pretrained encoder cut in two: frozen layers, whose states are kept, and last layers to be trained."""

from collections.abc import Sequence
from copy import deepcopy
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from pipeline.core import InputError
from pipeline.pretrained._loading import PROBE, Pretrained, load, of_equal_length

if TYPE_CHECKING:
    import torch

_KEY = "learner.model"
_MOST_KEPT = 2**30  # numbers, of four bytes each; texts beyond that are computed again whenever they are needed


class Halves:
    def __init__(self, whole: Pretrained, n_trained: int, most_tokens: int, device: str) -> None:
        import torch

        self.width = whole.width
        self._whole, self._most_tokens, self._device = whole, most_tokens, device
        self._kept: dict[str, torch.Tensor] = {}
        self._n_kept = 0
        self._lower, _ = _with_layers(whole.network, slice(None, -n_trained))
        self._upper, layers = _with_layers(whole.network, slice(-n_trained, None))
        self._upper.embeddings = _passage()
        # After the last attention only [CLS] matters, and leaving the other tokens out saves a third of the training.
        layers[-1].attention.register_forward_hook(lambda module, given, found: (found[0][:, :1], *found[1:]))

    def frozen_states(self, texts: Sequence[str]) -> list["torch.Tensor"]:
        """What the trained layers take, for each text's tokens."""
        import torch

        new = [text for text in dict.fromkeys(texts) if text not in self._kept]
        found: dict[str, torch.Tensor] = {}
        with torch.no_grad():
            for places, tokens in of_equal_length(self._whole.token_ids(new, self._most_tokens), self._device):
                states = self._lower(tokens).last_hidden_state
                found |= {new[place]: one for place, one in zip(places, states, strict=True)}
        for text, states in found.items():
            if self._n_kept + states.numel() <= _MOST_KEPT:
                self._kept[text], self._n_kept = states.to("cpu", copy=True), self._n_kept + states.numel()
        return [(found[text] if text in found else self._kept[text]).to(self._device) for text in texts]

    def last_layers(self) -> "torch.nn.Module":
        """A copy, which `first_states` runs."""
        return deepcopy(self._upper).requires_grad_(True)

    @staticmethod
    def first_states(last_layers: "torch.nn.Module", frozen: Sequence["torch.Tensor"]) -> "torch.Tensor":
        """The final state of each text's [CLS]."""
        import torch

        padded = torch.nn.utils.rnn.pad_sequence(list(frozen), batch_first=True)
        mask = torch.arange(padded.shape[1]) < torch.tensor([len(states) for states in frozen])[:, None]
        return last_layers(inputs_embeds=padded, attention_mask=mask.to(padded.device)).last_hidden_state[:, 0]

    def make_the_whole(self) -> bool:
        import torch

        texts = [PROBE, ""]
        ids = self._whole.token_ids(texts, self._most_tokens)
        wanted = [self._whole.network(torch.tensor([one], device=self._device)).last_hidden_state[0, 0] for one in ids]
        return torch.allclose(self.first_states(self._upper, self.frozen_states(texts)), torch.stack(wanted), atol=1e-3)


@lru_cache(maxsize=1)
def halves(name: str, n_trained: int, most_tokens: int, device: str) -> Halves:
    """A worker keeps them, so that its trials share the frozen states."""
    whole = load(name, _KEY, device)
    if n_trained > (n_layers := getattr(whole.network.config, "num_hidden_layers", n_trained)):
        raise InputError(f"learner.layers: {name} has only {n_layers}; lower it")
    try:
        if (found := Halves(whole, n_trained, most_tokens, device)).make_the_whole():
            return found
    except (AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError):
        pass
    raise InputError(f"{_KEY}: {name} is not built like BERT; name a BERT, DistilBERT or RoBERTa model")


def _with_layers(network: Any, part: slice) -> tuple[Any, Any]:
    """A network that shares its weights, and its layers. As it is run whole, masks are left to `transformers`."""
    import torch

    copy = deepcopy(network, {id(weight): weight for weight in network.parameters()})
    if getattr(copy, "pooler", None):
        copy.pooler = None
    (path,) = (
        name
        for name, module in copy.named_modules()
        if isinstance(module, torch.nn.ModuleList) and len(module) == network.config.num_hidden_layers
    )
    copy.set_submodule(path, copy.get_submodule(path)[part])
    return copy, copy.get_submodule(path)


def _passage() -> "torch.nn.Module":
    """Stands in for the embeddings, and adds no positions."""
    import torch

    class Passage(torch.nn.Module):
        def forward(self, input_ids: None = None, inputs_embeds: Any = None, *others: Any, **more: Any) -> torch.Tensor:
            return inputs_embeds

    return Passage()
