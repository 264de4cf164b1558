from scipy.linalg.blas import dsymm

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    return make([n, n + n // 5], 1), make([n, n], 2), make([n, n + n // 5], 3)


def with_numpy(c: Array, a: Array, b: Array) -> Array:
    return dsymm(1.5, a.T, b.T, 1.2, c.T, side=1).T
