from scipy.linalg.blas import dtrmm

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    return make([n, n], 1), make([n, n + n // 5], 2)


def with_numpy(a: Array, b: Array) -> Array:
    return dtrmm(1.5, a.T, b.T, side=1, trans_a=1, diag=1).T
