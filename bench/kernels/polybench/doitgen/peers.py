from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    w = n + n // 10
    return make([n, n - n // 10, w], 1), make([w, w], 2)


def with_numpy(a: Array, c: Array) -> Array:
    return a.reshape(-1, len(c)) @ c
