import numba
import numpy as np

from bench.python_peer import Arguments, Array, Make


def noise(n: int, seed: int) -> Array:
    x = (np.arange(n, dtype=np.uint32) + np.uint32(seed << 28)) * np.uint32(2654435761)
    x = (x ^ x >> 15) * np.uint32(2246822519)
    return (x ^ x >> 13) / 2.0**32


def inputs(n: int, make: Make) -> Arguments:
    first = np.cumsum([0, *(1 + (noise(n, 1) * 31).astype(int))]).astype(np.uint32)
    count = int(first[n])
    return first, (noise(count, 2) * n).astype(np.uint32), make([count], 3), make([n], 4)


@numba.njit(cache=True, fastmath=True, parallel=True)
def with_numba(first: Array, column: Array, value: Array, x: Array) -> Array:
    y = np.empty_like(x)
    for i in numba.prange(x.size):
        total = 0.0
        for k in range(first[i], first[i + 1]):
            total += value[k] * x[column[k]]
        y[i] = total
    return y
