from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    return (make([n, 32], 1),)


def with_numpy(x: Array) -> Array:
    return x.T @ x
