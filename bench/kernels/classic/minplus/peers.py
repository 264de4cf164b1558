import numpy as np
from numba import njit, prange

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    return make([n, n], 1), make([n, n], 2)


@njit(cache=True, parallel=True, fastmath=True)
def with_numba(a: Array, b: Array) -> Array:
    n = len(a)
    c = np.full((n, n), 1e300)
    for i in prange(n):
        for p in range(n):
            x = a[i, p]
            for j in range(n):
                c[i, j] = min(c[i, j], x + b[p, j])
    return c
