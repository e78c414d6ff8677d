import math


def tensor_shape(size: int, n_axes: int) -> list[int]:
    """Basis functions on each axis: they differ by one at most, and their product is the largest within `size`."""
    counts = [max(1, int(size ** (1 / n_axes)) - 1)] * n_axes  # from below, however the root is rounded
    while math.prod(larger := [*counts[1:], counts[0] + 1]) <= size:
        counts = larger
    return counts
