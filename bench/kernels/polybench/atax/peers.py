from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    return make([n + 100, n], 1), make([n], 2)


def with_numpy(a: Array, x: Array) -> Array:
    return (a @ x) @ a
