from dataclasses import dataclass, replace

from pipeline.core import Attention, InputError, Norm, Projection, Sizes, Variant


@dataclass(frozen=True)
class Block:
    """The slots of encoding (6), which every token repeats h * I times.

    In order: the token, a one, the position as a one-hot, and the work slots a = 0, b = 1, c = 0.
    """

    seq_len: int
    d_token: int

    @property
    def width(self) -> int:
        return self.d_token + self.seq_len + 4

    @property
    def one(self) -> int:
        return self.d_token

    def one_hot(self, position: int) -> int:
        return self.d_token + 1 + position

    @property
    def a(self) -> int:
        return self.width - 3

    @property
    def b(self) -> int:
        return self.width - 2

    @property
    def c(self) -> int:
        return self.width - 1


@dataclass(frozen=True)
class Architecture:
    """The shapes of an encoder's weights.

    Shapes fix only d_v = I * (d + l + 4), not I and d apart. Where nothing else is known, as with
    dense weights from a user, `d_token` is None and each input's width decides.
    """

    seq_len: int
    d_token: int | None
    n_layers: int
    n_heads: int
    d_v: int
    d_ff: int
    d_k: int = 2

    @classmethod
    def of(cls, sizes: Sizes, block: Block) -> "Architecture":
        d_v = sizes.n_copies * block.width
        return cls(block.seq_len, block.d_token, sizes.n_layers, sizes.n_heads, d_v, sizes.d_ff)

    @property
    def d_model(self) -> int:
        return self.n_heads * self.d_v

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Every weight array of eqs. (8) and (16) and of the readout."""
        N, h = self.n_layers, self.n_heads
        return {
            "W_Q": (N, h, self.d_k, self.d_model),
            "W_K": (N, h, self.d_k, self.d_model),
            "W_V": (N, h, self.d_v, self.d_model),
            "W_1": (N, self.d_ff, self.d_model),
            "b_1": (N, self.d_ff),
            "W_2": (N, self.d_model, self.d_ff),
            "b_2": (N, self.d_model),
            "w": (self.seq_len, self.d_model),
            "b": (),
        }

    def shapes_of(self, variant: Variant) -> dict[str, tuple[int, ...]]:
        """With softmax, queries and keys are as wide as values, as in the standard encoder."""
        shapes = (replace(self, d_k=self.d_v) if variant.attention == Attention.softmax else self).shapes
        if variant.norm == Norm.layer:
            shapes |= dict.fromkeys(("gain", "shift"), (self.n_layers, 2, self.d_model))
        if variant.projection == Projection.linear:
            shapes["W_O"] = self.n_layers, self.d_model, self.d_model
        return shapes

    def block_for(self, input_shape: tuple[int, ...]) -> Block:
        """The encoding of inputs of this shape, if these weights can read them."""
        l = self.seq_len
        if len(input_shape) == 3 and input_shape[1] == l:
            block = Block(l, input_shape[2])
            if self.d_token in (None, block.d_token) and self.d_v % block.width == 0:
                return block
        rule = "" if self.d_token else f" where d + {l + 4} divides d_v = {self.d_v}"
        raise InputError(
            f"this encoder takes inputs of shape [batch, {l}, {self.d_token or 'd'}]{rule}, not {list(input_shape)}"
        )

    def __str__(self) -> str:
        tokens = f"l={self.seq_len}"
        width = f"d_v={self.d_v}"
        if self.d_token:
            tokens += f", d={self.d_token}"
            width = f"I={self.d_v // Block(self.seq_len, self.d_token).width}"
        return f"{tokens}, h={self.n_heads}, {width}, N={self.n_layers}, d_ff={self.d_ff}"
