"""Holding a worker's process to what its trials reserved. Ray keeps the accounts, but enforces nothing."""

from pipeline.core import WorkerError

_POOLS = ("OMP", "OPENBLAS", "MKL", "NUMBA")
_USABLE_MEMORY = 0.9  # of a share of a card; each process also has a CUDA context, which PyTorch does not count


class LostDevice(RuntimeError):
    """Some CUDA errors are sticky: every later call in the process fails too, so its worker has to be replaced."""


def thread_settings(cpus: float) -> dict[str, str]:
    """The environment for a new worker. Libraries size their pools from it when they are loaded."""
    return {f"{pool}_NUM_THREADS": str(max(1, int(cpus))) for pool in _POOLS}


def claim_device(gpus: float) -> str:
    """The device for a process that was assigned this much of a GPU, and sees no other card."""
    if not gpus:
        return "cpu"
    import torch

    try:
        if gpus < 1:
            torch.cuda.set_per_process_memory_fraction(_USABLE_MEMORY * gpus)
        torch.cuda.synchronize()  # fails here, and not in each trial, if the card cannot be opened
    except (AssertionError, RuntimeError) as error:  # a build without CUDA asserts
        reason = str(error).strip().partition("\n")[0]
        raise WorkerError(
            f"resources.gpus: a trial was given a GPU that PyTorch {torch.__version__} cannot use ({reason}); "
            "install a build of PyTorch that matches the card's driver, or set resources.gpus to 0"
        ) from None
    return "cuda"


def device_works(device: str) -> bool:
    if device == "cpu":
        return True
    import torch

    try:
        torch.cuda.synchronize()
    except RuntimeError:
        return False
    return True
