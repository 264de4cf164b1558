from scipy.linalg.blas import dsyrk

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    return make([n, n], 1), make([n, n - n // 6], 2)


def with_numpy(c: Array, a: Array) -> Array:
    return dsyrk(1.5, a.T, 1.2, c.T, trans=1).T
