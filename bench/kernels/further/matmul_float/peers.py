import numpy as np

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    return make([n, n], 1).astype(np.float32), make([n, n], 2).astype(np.float32)


def with_numpy(a: Array, b: Array) -> Array:
    return a @ b
