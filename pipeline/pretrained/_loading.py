"""A Hugging Face model by its name or folder, and texts as its tokens."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from os.path import expanduser, isdir
from pathlib import Path
from typing import Annotated, Any

from pydantic import StringConstraints

from pipeline.core import InputError, OutOfMemory, Texts, naming_lack_of_memory
from pipeline.schema import Text

ModelName = Annotated[Text, StringConstraints(min_length=1)]

PROBE = "Sparse encoders read 3 words, or none?"

_INSTALL = "run pip install '.[text]' in hardmax's folder, or pip install transformers"
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_CHARACTERS_PER_TOKEN = 100  # WordPiece's longest word; the rest of a long text is not even tokenised
_TEXTS_AT_ONCE = 4096


def anchored(name: str, folder: Path) -> str:
    """A folder's whole path, or else the name."""
    path = folder / expanduser(name)
    return str(path.absolute()) if name and isdir(path) else name


@dataclass(frozen=True)
class Pretrained:
    tokenizer: Any
    network: Any

    @property
    def width(self) -> int:
        return self.network.config.hidden_size

    def within_limit(self, n_tokens: int) -> int:
        # RoBERTa keeps two positions for itself.
        positions = getattr(self.network.config, "max_position_embeddings", n_tokens + 2) - 2
        return min(n_tokens, self.tokenizer.model_max_length, positions)

    def token_ids(self, texts: Texts | Sequence[str], most: int, with_marks: bool = True) -> list[list[int]]:
        """The start of each text. The marks are tokens such as [CLS], and count towards `most`."""
        most, ids = self.within_limit(most), []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            starts = (text[: most * _CHARACTERS_PER_TOKEN] for text in texts[start : start + _TEXTS_AT_ONCE])
            valid = [text.encode(errors="replace").decode() for text in starts]
            ids += self.tokenizer(valid, truncation=True, max_length=most, add_special_tokens=with_marks)["input_ids"]
        return ids


def resolved(device: str) -> str:
    import torch

    return device if device != "auto" else "cuda" if torch.cuda.is_available() else "cpu"


def needing_memory(name: str, key: str) -> AbstractContextManager[None]:
    """Wherever the model `name` is loaded or run. `key` is the option that gave the name."""
    return naming_lack_of_memory(f"{key}: {name}", "name a smaller model")


@lru_cache(maxsize=1)
def kept_on(device: str, name: str, key: str) -> Pretrained:
    """Loaded once for each process."""
    model = load(name, key)
    model.network.to(device)
    return model


def load(name: str, key: str) -> Pretrained:
    """On the CPU, frozen, and without dropout."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # or even a model in the cache costs a request
    try:
        import transformers
    except ModuleNotFoundError as error:
        if error.name != "transformers":
            raise
        raise InputError(f"{key}: a pretrained model needs the package transformers; {_INSTALL}") from None
    if not isdir(name) and not _HUB_NAME.fullmatch(name):
        raise InputError(f"{key}: there is no folder {name}; give a saved model's folder, or a Hugging Face name")
    try:
        with _quiet(transformers), needing_memory(name, key):
            try:  # A model that was downloaded once is not asked about again, and so cannot change.
                return _read(transformers, name, may_download=False)
            except OSError:
                return _read(transformers, name, may_download=not isdir(name))
    except OutOfMemory:
        raise
    except Exception as error:  # each kind of file fails in its own way
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
        raise InputError(
            f"{key}: {name} cannot be loaded as a text encoder ({cause}); give a Hugging Face name that this machine "
            "can download, or a folder with a saved model and its tokenizer"
        ) from None


def _read(transformers: Any, name: str, may_download: bool) -> Pretrained:
    """For a vocabulary or weights that are missing, `transformers` would make up its own."""
    import torch

    options = {"local_files_only": not may_download, "trust_remote_code": False}
    # Eager, as the fused attention's gradient on a GPU differs from run to run.
    network, found = transformers.AutoModel.from_pretrained(
        name, dtype=torch.float32, attn_implementation="eager", output_loading_info=True, **options
    )
    model = Pretrained(
        transformers.AutoTokenizer.from_pretrained(name, **options), network.eval().requires_grad_(False)
    )
    if len(model.tokenizer) <= len(model.tokenizer.all_special_ids):
        raise OSError("its tokenizer has no vocabulary")
    if missing := [weight for weight in found["missing_keys"] if not weight.startswith("pooler.")]:
        raise ValueError(f"it lacks the weight {min(missing)}")
    if not hasattr(network(torch.tensor(model.token_ids([PROBE], 32))), "last_hidden_state"):
        raise ValueError("it gives no states")
    return model


@contextmanager
def _quiet(transformers: Any) -> Iterator[None]:
    """It would list the weights of the pretraining heads, which are not needed."""
    logging = transformers.logging
    level, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if has_bars:
            logging.enable_progress_bar()
