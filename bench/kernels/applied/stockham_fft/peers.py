import numpy as np

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    return [make([2 << n], 1).view(np.complex128)]


def with_numpy(x: Array) -> Array:
    return np.fft.fft(x).view(np.float64)
