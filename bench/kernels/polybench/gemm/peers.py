from scipy.linalg.blas import dgemm

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    return make([n, n + n // 10], 1), make([n, n + n // 5], 2), make([n + n // 5, n + n // 10], 3)


def with_numpy(c: Array, a: Array, b: Array) -> Array:
    return dgemm(1.5, b.T, a.T, 1.2, c.T).T
