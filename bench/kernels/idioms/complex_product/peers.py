import numpy as np

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    return make([n, 4 * n], 1).view(np.complex128), make([n, 4 * n], 2).view(np.complex128)


def with_numpy(d: Array, h: Array) -> Array:
    return (d @ h.conj().T).view(np.float64)
