import numpy as np
from numba import njit, prange

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    return tuple(make([n, 200], s).astype(np.float32) for s in (1, 2))


@njit(cache=True, parallel=True, fastmath=True)
def with_numba(a: Array, b: Array) -> Array:
    out = np.empty((len(a), len(b)), np.float32)
    for i in prange(len(a)):
        for j in range(len(b)):
            s = np.float32(0)
            for k in range(a.shape[1]):
                s += abs(a[i, k] - b[j, k])
            out[i, j] = s
    return out
