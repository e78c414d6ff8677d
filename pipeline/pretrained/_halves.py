"""A pretrained encoder cut in two: frozen layers, whose states are kept, and last layers to be trained."""

from collections.abc import Sequence
from copy import deepcopy
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Self

from pipeline.core import InputError, OutOfMemory
from pipeline.pretrained._batches import mask_of, padded
from pipeline.pretrained._loading import PROBE, Pretrained, load, needing_memory

if TYPE_CHECKING:
    import torch
    from torch import Tensor

_KEY = "learner.model"
_MOST_KEPT = 2**30  # numbers, of four bytes each; texts beyond that are computed again whenever they are needed


class Halves:
    def __init__(self, whole: Pretrained, n_trained: int, most_tokens: int) -> None:
        self.width = whole.width
        self._whole, self._most_tokens, self._device = whole, whole.within_limit(most_tokens), "cpu"
        self._kept: dict[str, Tensor] = {}  # in the machine's memory
        self._n_kept = 0
        self._lower, _ = _with_layers(whole.network, slice(None, -n_trained))
        self._upper, layers = _with_layers(whole.network, slice(-n_trained, None))
        self._upper.embeddings = _passage()
        # After the last attention only [CLS] matters, and leaving the other tokens out saves a third of the training.
        layers[-1].attention.register_forward_hook(lambda module, given, found: (found[0][:, :1], *found[1:]))

    def on(self, device: str) -> Self:
        """Moves the frozen layers. The last ones are only there to be copied."""
        self._lower.to(device)
        self._device = device
        return self

    def frozen_states(self, texts: Sequence[str]) -> list["Tensor"]:
        """What the trained layers take, for each text's tokens."""
        distinct = dict.fromkeys(texts)
        found = self._recalled([text for text in distinct if text in self._kept])
        found |= self._computed([text for text in distinct if text not in found])
        return [found[text] for text in texts]

    def last_layers(self) -> "torch.nn.Module":
        """A copy, which `first_states` runs."""
        return deepcopy(self._upper).requires_grad_(True)

    @staticmethod
    def first_states(last_layers: "torch.nn.Module", frozen: Sequence["Tensor"]) -> "Tensor":
        """The final state of each text's [CLS]."""
        import torch

        states = torch.nn.utils.rnn.pad_sequence(list(frozen), batch_first=True)
        mask = mask_of([len(one) for one in frozen], states.shape[1]).to(states.device)
        return last_layers(inputs_embeds=states, attention_mask=mask).last_hidden_state[:, 0]

    def make_the_whole(self) -> bool:
        """On the CPU. Of the two texts one is padded, so a model that heeds no mask fails too."""
        import torch

        texts = [PROBE, ""]
        ids = self._whole.token_ids(texts, self._most_tokens)
        wanted = [self._whole.network(torch.tensor([one])).last_hidden_state[0, 0] for one in ids]
        return torch.allclose(self.first_states(self._upper, self.frozen_states(texts)), torch.stack(wanted), atol=1e-3)

    def _recalled(self, texts: list[str]) -> dict[str, "Tensor"]:
        """In one copy to the device."""
        import torch

        if not (kept := [self._kept[text] for text in texts]):
            return {}
        return dict(zip(texts, torch.cat(kept).to(self._device).split([len(one) for one in kept]), strict=True))

    def _computed(self, texts: list[str]) -> dict[str, "Tensor"]:
        import torch

        ids, padding = self._whole.token_ids(texts, self._most_tokens), self._whole.tokenizer.pad_token_id or 0
        found: dict[str, Tensor] = {}
        for places, tokens, mask in padded(ids, padding, self._most_tokens, self._device):
            with torch.no_grad():
                states = self._lower(tokens, attention_mask=mask).last_hidden_state
            found |= {texts[place]: states[row, : len(ids[place])] for row, place in enumerate(places)}
        for text, states in found.items():
            if self._n_kept + states.numel() <= _MOST_KEPT:
                self._kept[text], self._n_kept = states.to("cpu", copy=True), self._n_kept + states.numel()
        return found


@lru_cache(maxsize=1)
def halves(name: str, n_trained: int, most_tokens: int, device: str) -> Halves:
    """A worker keeps them, so that its trials share the frozen states."""
    whole = load(name, _KEY)
    if n_trained > (n_layers := getattr(whole.network.config, "num_hidden_layers", n_trained)):
        raise InputError(f"learner.layers: {name} has only {n_layers}; lower it")
    # The cut is tried on the CPU, so that no error of a GPU is blamed on how the model is built.
    try:
        with needing_memory(name, _KEY):
            is_like_bert = (cut := Halves(whole, n_trained, most_tokens)).make_the_whole()
    except OutOfMemory:
        raise
    except (AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError):
        is_like_bert = False
    if not is_like_bert:
        raise InputError(f"{_KEY}: {name} is not built like BERT; name a BERT, DistilBERT or RoBERTa model")
    with needing_memory(name, _KEY):
        return cut.on(device)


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
