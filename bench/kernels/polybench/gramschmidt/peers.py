import numpy as np
from scipy.linalg import qr

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    return (make([n + n // 5, n], 1) + n / 4 * np.eye(n + n // 5, n),)


def with_numpy(a: Array) -> Array:
    q, r = qr(a, mode="economic", check_finite=False)  # by reflections, so the signs may differ
    signs = np.sign(r.diagonal())
    return np.vstack([q * signs, r * signs[:, None]])
