"""What PyTorch is asked to do. Every device is asked the same, so watching it needs no card."""

import re

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

# What `torch.use_deterministic_algorithms` replaces or refuses on CUDA, with the fused attention and the embedding's
# gradient. The gradient of `max_pool1d` is not among them: a thread collects each of its numbers.
UNORDERED = re.compile(
    r"scatter|index_(add|put|copy|reduce)|^put|embedding.*backward|(adaptive.*pool|pool3d|pad|upsample|sampler).*backward"
    r"|attention.*backward|unpool|nll_loss|ctc_loss|cumsum|histc|bincount|median"
)


class Operators(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names, self.cudnn = set(), set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.names.add(name := operator.overloadpacket.__name__)
        if name.startswith("conv"):
            self.cudnn.add((torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark))
        return operator(*args, **kwargs or {})

    @property
    def unordered(self):
        return set(filter(UNORDERED.search, self.names))


class Traffic(TorchDispatchMode):
    """Lets the meta device stand for a card. It refuses operations that mix devices, and records the copies' sizes.

    A copy to the host gives zeros. Whatever else would make the host wait, such as `item`, fails on a meta tensor.
    """

    def __init__(self):
        super().__init__()
        self.uploads, self.downloads, self.n_operations, self.largest = [], [], 0, 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if (
            operator is torch.ops.aten._to_copy.default
            and (to := kwargs.get("device", args[0].device)) != args[0].device
        ):
            (self.uploads if to.type == "meta" else self.downloads).append(args[0].numel())
            return torch.zeros(args[0].shape, dtype=args[0].dtype, device=to)
        result = operator(*args, **kwargs)
        if not operator.is_view and operator.overloadpacket is not torch.ops.aten.zeros_like:
            tensors = [leaf for leaf in tree_leaves((args, kwargs, result)) if isinstance(leaf, torch.Tensor)]
            assert all(tensor.is_meta or not tensor.ndim for tensor in tensors), f"{operator} reads the host's memory"
            self.n_operations += 1
            self.largest = max([self.largest, *(tensor.numel() for tensor in tree_leaves(result))])
        return result
