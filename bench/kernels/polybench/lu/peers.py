import numpy as np
from scipy.linalg.lapack import dgetrf

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    a = make([n, n], 1)
    np.fill_diagonal(a, n)
    return (a,)


def with_numpy(a: Array) -> Array:
    return dgetrf(a)[0]  # the diagonal dominates, so no rows are exchanged
