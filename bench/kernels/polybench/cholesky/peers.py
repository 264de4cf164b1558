import numpy as np
from scipy.linalg.lapack import dpotrf

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    return (np.tril(make([n, n], 1), -1) + n * np.eye(n),)


def with_numpy(a: Array) -> Array:
    return dpotrf(a.T, clean=0)[0].T
