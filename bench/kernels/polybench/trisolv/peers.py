import numpy as np
from scipy.linalg.blas import dtrsv

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    a = make([n, n], 1)
    np.fill_diagonal(a, n)
    return a, make([n], 2)


def with_numpy(a: Array, b: Array) -> Array:
    return dtrsv(a.T, b, trans=1)
