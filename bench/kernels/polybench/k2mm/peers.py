from scipy.linalg.blas import dgemm

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    p, q, w = n + n // 5, n + n // 10, n + n // 4
    return make([n, p], 1), make([p, q], 2), make([q, w], 3), make([n, w], 4)


def with_numpy(a: Array, b: Array, c: Array, d: Array) -> Array:
    return dgemm(1.0, c.T, dgemm(1.5, b.T, a.T), 1.2, d.T).T
