"""Derives the constants of the elementary functions. Needs mpmath.

python runtime/tools/constants.py > runtime/include/saccade_constants.h
"""

import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass

from mpmath import (  # type: ignore
    atanh,
    cos,
    exp,
    log,
    lu_solve,
    matrix,
    mp,
    mpf,
    nint,
    pi,
    sin,
    sqrt,
    tanh,
    workprec,
)

mp.prec = 400
DOUBLE, FLOAT = 53, 24
NODES = 100


def rounded(value: mpf, bits: int) -> mpf:
    with workprec(bits):
        return +mpf(value)


def literal(value: mpf) -> str:
    return re.sub(r"\.?0*p", "p", float(value).hex())


@dataclass
class Fit:
    """A polynomial near `target`. `weight` turns its error into the relative error of the whole function."""

    name: str
    meaning: str
    interval: tuple[mpf, mpf]
    target: Callable[[mpf], mpf]
    weight: Callable[[mpf], mpf]
    terms: dict[int, int]

    def solve(self, bits: int) -> tuple[list[mpf], mpf]:
        """Least squares on Chebyshev nodes, which is close to minimax. Later terms absorb each one's rounding."""
        low, high = self.interval
        nodes = [low + (high - low) * (1 + cos(pi * (i + 0.5) / NODES)) / 2 for i in range(NODES)]
        residual = matrix([self.target(x) * self.weight(x) for x in nodes])
        coefficients = []
        for power in range(self.terms[bits]):
            basis = matrix([[self.weight(x) * x**k for k in range(power, self.terms[bits])] for x in nodes])
            coefficients.append(rounded(lu_solve(basis, residual)[0], bits))
            residual -= basis[:, 0] * coefficients[-1]
        return coefficients, max(abs(error) for error in residual)


def atanh_tail(z: mpf) -> mpf:
    return (2 * atanh(sqrt(z)) / sqrt(z) - 2) / z


# Each interval is a little wider than the exact reduction gives.
EXP_RANGE = (mpf(-0.3467), mpf(0.3467))
LOG_RANGE = (mpf(0), mpf(0.02944))
ANGLE_RANGE = (mpf(0), mpf(0.79) ** 2)

FITS = [
    Fit(
        "EXP",
        "exp(x) = 1 + x + x^2 P(x)",
        EXP_RANGE,
        lambda x: (exp(x) - 1 - x) / x**2,
        lambda x: x**2 / exp(x),
        {DOUBLE: 10, FLOAT: 5},
    ),
    Fit("LOG", "2 atanh(s) = 2 s + s^3 P(s^2)", LOG_RANGE, atanh_tail, lambda z: z / 2, {DOUBLE: 7, FLOAT: 3}),
    Fit(
        "FINE_LOG",
        "2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2)",
        LOG_RANGE,
        lambda z: (atanh_tail(z) - mpf(2) / 3) / z,
        lambda z: z**2 / 2,
        {DOUBLE: 8, FLOAT: 3},
    ),
    Fit(
        "SIN",
        "sin(x) = x + x^3 P(x^2)",
        ANGLE_RANGE,
        lambda z: (sin(sqrt(z)) / sqrt(z) - 1) / z,
        lambda z: z * sqrt(z) / sin(sqrt(z)),
        {DOUBLE: 6, FLOAT: 3},
    ),
    Fit(
        "COS",
        "cos(x) = 1 - x^2 / 2 + x^4 P(x^2)",
        ANGLE_RANGE,
        lambda z: (cos(sqrt(z)) - 1 + z / 2) / z**2,
        lambda z: z**2 / cos(sqrt(z)),
        {DOUBLE: 6, FLOAT: 3},
    ),
    Fit(
        "TANH",
        "tanh(x) = x + x^3 P(x^2)",
        (mpf(0), mpf(0.625) ** 2),
        lambda z: (tanh(sqrt(z)) / sqrt(z) - 1) / z,
        lambda z: z * sqrt(z) / tanh(sqrt(z)),
        {DOUBLE: 11, FLOAT: 5},
    ),
]


def define(head: str, body: str) -> None:
    print(" \\\n".join(textwrap.wrap(f"#define {head} {body}", 116, subsequent_indent="    ", break_on_hyphens=False)))


def define_parts(name: str, value: mpf, double_ends: list[int | None], float_ends: list[int | None]) -> None:
    """Splits `value` into a sum. A part ends at the given binary place, or has full precision if that is None."""

    def parts(ends: list[int | None], bits: int) -> list[mpf]:
        found: list[mpf] = []
        for end in ends:
            rest = value - sum(found)
            found.append(rounded(rest if end is None else nint(rest * 2**end) / 2**end, bits))
        return found

    for index, (wide, narrow) in enumerate(zip(parts(double_ends, DOUBLE), parts(float_ends, FLOAT), strict=True), 1):
        suffix = f"_{index}" if len(double_ends) > 1 else ""
        define(f"SACV_{name}{suffix}", f"SACV_SPLAT(SACV_PICK({literal(wide)}, {literal(narrow)}))")


def main() -> None:
    print("/* Written by runtime/tools/constants.py. NAME_1, NAME_2, ... add up to the constant. */")
    print("#ifndef SACCADE_CONSTANTS_H\n#define SACCADE_CONSTANTS_H\n")
    define_parts("LOG2_E", 1 / log(2), [None], [None])
    define_parts("SQRT_HALF", sqrt(0.5), [None], [None])
    define_parts("TWO_OVER_PI", 2 / pi, [None], [None])
    define_parts("TWO_THIRDS", mpf(2) / 3, [None] * 2, [None] * 2)
    define_parts("HALF_PI", pi / 2, [None] * 3, [None] * 3)
    print("/* All but the last part of these are short, so that their products with a small integer are exact. */")
    define_parts("LN2", log(2), [42, None], [16, None])
    define_parts("SHORT_HALF_PI", pi / 2, [32, 53, 86, None], [14, 24, 39, None])
    for fit in FITS:
        solutions = [fit.solve(bits) for bits in (DOUBLE, FLOAT)]
        errors = " and ".join(f"2^{float(log(error, 2)):.1f}" for _, error in solutions)
        print(f"\n/* {fit.meaning}, with relative errors of {errors}. */")
        bodies = [f"SACV_POLY{len(terms)}(x, {', '.join(map(literal, terms))})" for terms, _ in solutions]
        define(f"SACV_{fit.name}_P(x)", f"SACV_PICK({', '.join(bodies)})")
    print("\n#endif")


if __name__ == "__main__":
    main()
