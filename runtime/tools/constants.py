"""Derives the constants of the elementary functions. Needs mpmath.

python runtime/tools/constants.py > runtime/include/saccade_constants.h
"""

import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass

from mpmath import (  # type: ignore
    asin,
    atan,
    atanh,
    cos,
    cosh,
    erf,
    erfc,
    exp,
    log,
    lu_solve,
    matrix,
    mp,
    mpf,
    nint,
    pi,
    rgamma,
    sin,
    sinh,
    sqrt,
    tan,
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
    # The fit for `float`, where that is of another function or on another interval.
    narrow: "Fit | None" = None

    def solve(self, bits: int) -> tuple[list[mpf], mpf]:
        """Least squares on Chebyshev nodes, which is close to minimax. Later terms absorb each one's rounding."""
        if bits == FLOAT and self.narrow:
            return self.narrow.solve(bits)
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


def odd_fit(name: str, function: Callable[[mpf], mpf], reach: mpf, terms: dict[int, int]) -> Fit:
    return Fit(
        name.upper(),
        f"{name}(x) = x + x^3 P(x^2)",
        (mpf(0), reach**2),
        lambda z: (function(sqrt(z)) / sqrt(z) - 1) / z,
        lambda z: z * sqrt(z) / function(sqrt(z)),
        terms,
    )


def log_erfc_fit(reach: int, terms: dict[int, int], narrow: Fit | None = None) -> Fit:
    meaning = "erf(1 + x) = 1 - exp(P(x))"
    interval = (mpf(0), mpf(reach - 1))
    return Fit("LOG_ERFC", meaning, interval, lambda x: log(erfc(1 + x)), lambda x: erfc(1 + x), terms, narrow)


def erfc_fit(scale: int, reach: float, terms: dict[int, int], narrow: Fit | None = None) -> Fit:
    centre = mpf(0.375)

    def scaled(t: mpf) -> mpf:
        a = scale * t / (1 - t)
        return erfc(a) * exp(a * a) * (1 + 2 * a)

    return Fit(
        "ERFC",
        "erfc(a) exp(a^2) (1 + 2 a) = 1 + t P(t - 3/8)",
        (-centre, reach / (reach + scale) - centre),
        lambda x: (scaled(x + centre) - 1) / (x + centre),
        lambda x: (x + centre) / scaled(x + centre),
        terms,
        narrow,
    )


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
    odd_fit("sin", sin, mpf(0.79), {DOUBLE: 6, FLOAT: 3}),
    Fit(
        "COS",
        "cos(x) = 1 - x^2 / 2 + x^4 P(x^2)",
        ANGLE_RANGE,
        lambda z: (cos(sqrt(z)) - 1 + z / 2) / z**2,
        lambda z: z**2 / cos(sqrt(z)),
        {DOUBLE: 6, FLOAT: 3},
    ),
    Fit(
        "COT",
        "x cot(x) = 1 + x^2 P(x^2)",
        ANGLE_RANGE,
        lambda z: (sqrt(z) / tan(sqrt(z)) - 1) / z,
        lambda z: sqrt(z) * tan(sqrt(z)),
        {DOUBLE: 9, FLOAT: 4},
    ),
    odd_fit("asin", asin, mpf(0.5), {DOUBLE: 12, FLOAT: 5}),
    odd_fit("atan", atan, mpf(0.4143), {DOUBLE: 11, FLOAT: 4}),
    odd_fit("tanh", tanh, mpf(0.625), {DOUBLE: 11, FLOAT: 5}),
    odd_fit("sinh", sinh, EXP_RANGE[1], {DOUBLE: 5, FLOAT: 2}),
    Fit(
        "COSH",
        "cosh(x) = 1 + x^2 P(x^2)",
        (mpf(0), EXP_RANGE[1] ** 2),
        lambda z: (cosh(sqrt(z)) - 1) / z,
        lambda z: z,
        {DOUBLE: 5, FLOAT: 3},
    ),
    Fit(
        "EXPM1",
        "expm1(x) = x + x^2 P(x)",
        EXP_RANGE,
        lambda x: (exp(x) - 1 - x) / x**2,
        lambda x: x**2 / (exp(x) - 1),
        {DOUBLE: 11, FLOAT: 5},
    ),
    Fit(
        "EXP2",
        "2^x = 1 + x log(2) + x^2 P(x)",
        (mpf(-0.5), mpf(0.5)),
        lambda x: (2**x - 1 - x * log(2)) / x**2,
        lambda x: x**2 / 2**x,
        {DOUBLE: 10, FLOAT: 5},
    ),
    Fit(
        "CBRT",
        "(1 - x)^(-1/3) = 1 + x P(x)",
        (mpf(-0.11), mpf(0.11)),
        lambda x: ((1 - x) ** (mpf(-1) / 3) - 1) / x,
        lambda x: x,
        {DOUBLE: 6, FLOAT: 3},
    ),
    Fit(
        "ERF",
        "erf(x) = x + x P(x^2)",
        (mpf(0), mpf(1)),
        lambda z: erf(sqrt(z)) / sqrt(z) - 1,
        lambda z: sqrt(z) / erf(sqrt(z)),
        {DOUBLE: 12, FLOAT: 7},
    ),
    Fit(
        "INVERSE_GAMMA",
        "1 / gamma(1 + x) = 1 + x P(x)",
        (mpf(-0.5), mpf(0.5)),
        lambda x: (rgamma(1 + x) - 1) / x,
        lambda x: x / rgamma(1 + x),
        {DOUBLE: 15, FLOAT: 8},
    ),
    log_erfc_fit(6, {DOUBLE: 17}, log_erfc_fit(4, {FLOAT: 7})),
    erfc_fit(4, 26.5, {DOUBLE: 21}, erfc_fit(2, 9.1, {FLOAT: 9})),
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


def define_polynomials(most_terms: int) -> None:
    print("\n/* Horner's rule on pairs of terms, which halves the chain of dependences for one more product. */")
    define("SACV_POLY1(x, a)", "SACV_SPLAT(a)")
    define("SACV_POLY2(x, a, b)", "SACV_MADD(x, SACV_SPLAT(b), SACV_SPLAT(a))")
    for terms in range(3, most_terms + 1):
        rest = f"SACV_POLY{terms - 2}(x, __VA_ARGS__)"
        define(f"SACV_POLY{terms}(x, a, b, ...)", f"SACV_MADD(x * x, {rest}, SACV_POLY2(x, a, b))")


def main() -> None:
    print("/* Written by runtime/tools/constants.py. NAME_1, NAME_2, ... add up to the constant. */")
    print("#ifndef SACCADE_CONSTANTS_H\n#define SACCADE_CONSTANTS_H\n")
    define_parts("LOG2_E", 1 / log(2), [None], [None])
    define_parts("LOG10_E", 1 / log(10), [None], [None])
    define_parts("LN2", log(2), [None], [None])
    define_parts("LN10", log(10), [None] * 2, [None] * 2)
    define_parts("TAN_EIGHTH_PI", tan(pi / 8), [None], [None])
    define_parts("TAN_THREE_EIGHTHS_PI", tan(3 * pi / 8), [None], [None])
    define_parts("SQRT_HALF", sqrt(0.5), [None], [None])
    define_parts("TWO_OVER_PI", 2 / pi, [None], [None])
    define_parts("TWO_THIRDS", mpf(2) / 3, [None] * 2, [None] * 2)
    define_parts("HALF_PI", pi / 2, [None] * 3, [None] * 3)
    print("/* All but the last part of these are short, so that their products with a small integer are exact. */")
    define_parts("LN2", log(2), [42, None], [16, None])
    define_parts("LOG10_2", log(2, 10), [42, None], [16, None])
    define_parts("SHORT_HALF_PI", pi / 2, [32, 53, 86, None], [14, 24, 39, None])
    define_polynomials(max(fit.terms[DOUBLE] for fit in FITS))
    for fit in FITS:
        solutions = [fit.solve(bits) for bits in (DOUBLE, FLOAT)]
        errors = " and ".join(f"2^{float(log(error, 2)):.1f}" for _, error in solutions)
        print(f"\n/* {fit.meaning}, with relative errors of {errors}. */")
        bodies = [f"SACV_POLY{len(terms)}(x, {', '.join(map(literal, terms))})" for terms, _ in solutions]
        define(f"SACV_{fit.name}_P(x)", f"SACV_PICK({', '.join(bodies)})")
    print("\n#endif")


if __name__ == "__main__":
    main()
