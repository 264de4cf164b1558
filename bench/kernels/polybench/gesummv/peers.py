from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    return make([n, n], 1), make([n, n], 2), make([n], 3)


def with_numpy(a: Array, b: Array, x: Array) -> Array:
    return 1.5 * (a @ x) + 1.2 * (b @ x)
