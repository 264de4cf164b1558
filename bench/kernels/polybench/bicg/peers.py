import numpy as np

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    return make([n + n // 10, n], 1), make([n], 2), make([n + n // 10], 3)


def with_numpy(a: Array, p: Array, r: Array) -> Array:
    return np.concatenate([r @ a, a @ p])
