from hashlib import sha256


def derive_seed(seed: int, *purpose: str | int) -> int:
    """An independent 32-bit seed for each purpose, the same in every process and release."""
    digest = sha256("/".join(map(str, (seed, *purpose))).encode()).digest()
    return int.from_bytes(digest[:4], "big")
