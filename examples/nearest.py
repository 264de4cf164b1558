"""Speed up one NumPy function: the distance from each point to its nearest other point.

NumPy stores the differences of all pairs. SaC says the same, and Saccade makes one loop nest of it that stores nothing.

    python nearest.py [POINTS]
"""

import sys
import timeit

import numpy as np
from numpy.typing import NDArray

import saccade


def nearest(points: NDArray[np.float64]) -> NDArray[np.float64]:
    squares = ((points[:, None, :] - points[None, :, :]) ** 2).sum(axis=2)
    np.fill_diagonal(squares, np.inf)
    return np.sqrt(squares.min(axis=1))


fast = saccade.compile("""
use Array: all;
use Math: all;

double square(double[3] v) { return sum(v * v); }

double[n] nearest(double[n,3] points)
{
    squares = { [i,j] -> i == j ? 1e308 : square(points[i] - points[j]) | [i,j] < [n,n] };
    return { [i] -> sqrt(minval(squares[i])) | [i] < [n] };
}
""")


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 3000
    points = np.sin(np.arange(3.0 * count) ** 2).reshape(count, 3)
    distances = fast.nearest(points)
    print(f"mean distance: {distances.mean():.6f}")
    print("agrees with NumPy:", np.allclose(distances, nearest(points)))
    for name, function in [("NumPy", nearest), ("SaC", fast.nearest)]:
        seconds = min(timeit.repeat("f(points)", globals={"f": function, "points": points}, number=1, repeat=3))
        print(f"{name}: {1000 * seconds:.1f} ms")


if __name__ == "__main__":
    main()
