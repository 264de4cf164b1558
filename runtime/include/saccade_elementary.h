/* exp, log, sin, cos, pow and tanh for the type that saccade_vector.h is defining.

   Each reduces its argument and evaluates a polynomial, with no table and no branch. One test then sends the rare
   lanes, those with the top bit set in `rare`, to a function out of line that leaves the other lanes as they are. */

#ifndef SACCADE_ELEMENTARY_H
#define SACCADE_ELEMENTARY_H

#include "saccade_constants.h"

#define SACV_MADD SACV_NAME(madd)
#define SACV_OUT_OF_LINE static __attribute__((noinline, cold, unused))
#define SACV_IS_RARE(rare) __builtin_expect(SACV_NAME(any_sign)(rare), 0)
#define SACV_BITS_OF(constant) SACV_TO_BITS(SACV_SPLAT(constant))
#define SACV_FLIP_SIGN(x, bits) SACV_TO_REAL(SACV_TO_BITS(x) ^ ((bits) & SACV_SIGN_BIT))
#define SACV_LEAST_NORMAL ((SACV_WORD)1 << SACV_FRACTION_BITS)

/* These two set the top bit: if `size` is above the limit or NaN; unless x is positive, normal and finite. */
#define SACV_EXCEEDS(size, limit) (SACV_BITS_OF(limit) - SACV_TO_BITS(size))
#define SACV_ABNORMAL(x) ((SACV_TO_BITS(x) - SACV_LEAST_NORMAL) | (SACV_TO_BITS(x) + SACV_LEAST_NORMAL))

/* Adding this rounds to an integer, and leaves that integer in the low bits of the sum. */
#define SACV_ROUNDER SACV_SPLAT(SACV_PICK(0x1.8p52, 0x1.8p23))
/* x * 2^n for the n in the low bits of `bits`, if the result is normal. */
#define SACV_SCALE(x, bits) SACV_TO_REAL(SACV_TO_BITS(x) + ((bits) << SACV_FRACTION_BITS))
#define SACV_EXP_LIMIT SACV_PICK(708, 87)

/* Horner's rule on pairs of terms, which halves the chain of dependences for one more product. */
#define SACV_POLY1(x, a) SACV_SPLAT(a)
#define SACV_POLY2(x, a, b) SACV_MADD(x, SACV_SPLAT(b), SACV_SPLAT(a))
#define SACV_PAIR(rest, x, a, b) SACV_MADD(x * x, rest, SACV_POLY2(x, a, b))
#define SACV_POLY3(x, a, b, ...) SACV_PAIR(SACV_POLY1(x, __VA_ARGS__), x, a, b)
#define SACV_POLY4(x, a, b, ...) SACV_PAIR(SACV_POLY2(x, __VA_ARGS__), x, a, b)
#define SACV_POLY5(x, a, b, ...) SACV_PAIR(SACV_POLY3(x, __VA_ARGS__), x, a, b)
#define SACV_POLY6(x, a, b, ...) SACV_PAIR(SACV_POLY4(x, __VA_ARGS__), x, a, b)
#define SACV_POLY7(x, a, b, ...) SACV_PAIR(SACV_POLY5(x, __VA_ARGS__), x, a, b)
#define SACV_POLY8(x, a, b, ...) SACV_PAIR(SACV_POLY6(x, __VA_ARGS__), x, a, b)
#define SACV_POLY9(x, a, b, ...) SACV_PAIR(SACV_POLY7(x, __VA_ARGS__), x, a, b)
#define SACV_POLY10(x, a, b, ...) SACV_PAIR(SACV_POLY8(x, __VA_ARGS__), x, a, b)
#define SACV_POLY11(x, a, b, ...) SACV_PAIR(SACV_POLY9(x, __VA_ARGS__), x, a, b)

/* Replaces the rare lanes of `result` with the C library's answer. */
#define SACV_ASK_LIBM(name, ...) \
    SACV_EACH_LANE if (SACV_LANE(rare) & SACV_SIGN_BIT) SACV_LANE(result) = SACV_LIBM(name)(__VA_ARGS__)

#endif

#if defined SAC_WANT_EXP || defined SAC_WANT_TANH
/* exp(x) = result * 2^n, with n in the low bits of `*exponent`. */
SACV_INLINE SACV_REAL SACV_NAME(exp_split)(SACV_REAL x, SACV_BITS *exponent) {
    SACV_REAL rounded = SACV_MADD(x, SACV_LOG2_E, SACV_ROUNDER), n = rounded - SACV_ROUNDER;
    SACV_REAL r = SACV_MADD(n, -SACV_LN2_2, SACV_MADD(n, -SACV_LN2_1, x));
    *exponent = SACV_TO_BITS(rounded);
    return SACV_MADD(r * r, SACV_EXP_P(r), r) + 1;
}
#endif

#ifdef SAC_WANT_EXP
/* Softmax and Gaussians underflow often, so this path is vectorised too. It scales in two steps. */
SACV_OUT_OF_LINE SACV_REAL SACV_NAME(exp_rare)(SACV_REAL x) {
    SACV_REAL far = SACV_SPLAT(SACV_PICK(746, 104)), zero = SACV_SPLAT(0);
    /* Computing an underflow is slow on some processors, so lanes that will be zero take no part. */
    SACV_BITS vanishes = SACV_MASK(x < -far), exponent;
    SACV_REAL bounded = SACV_NAME(blend)(vanishes, zero, SACV_NAME(min)(x, far));
    SACV_REAL fraction = SACV_NAME(exp_split)(bounded, &exponent);
    SACV_BITS half = exponent >> 1;
    SACV_REAL result = SACV_SCALE(fraction, exponent - half) * SACV_SCALE(SACV_SPLAT(1), half);
    return SACV_NAME(blend)(SACV_MASK(x != x), x + x, SACV_NAME(blend)(vanishes, zero, result));
}

SACV_INLINE SACV_REAL SACV_NAME(exp)(SACV_REAL x) {
    if (SACV_IS_RARE(SACV_EXCEEDS(SACV_NAME(fabs)(x), SACV_EXP_LIMIT))) return SACV_NAME(exp_rare)(x);
    SACV_BITS exponent;
    SACV_REAL fraction = SACV_NAME(exp_split)(x, &exponent);
    return SACV_SCALE(fraction, exponent);
}
#endif

#ifdef SAC_WANT_TANH
SACV_INLINE SACV_REAL SACV_NAME(tanh)(SACV_REAL x) {
    /* Past 20 the result rounds to 1. A NaN passes through `min`, and takes the polynomial. */
    SACV_REAL size = SACV_NAME(min)(SACV_SPLAT(20), SACV_NAME(fabs)(x)), z = size * size;
    SACV_BITS exponent;
    SACV_REAL fraction = SACV_NAME(exp_split)(size + size, &exponent);
    SACV_REAL large = 1 - 2 / (SACV_SCALE(fraction, exponent) + 1);
    SACV_REAL small = SACV_MADD(size * z, SACV_TANH_P(z), size);
    return SACV_FLIP_SIGN(SACV_NAME(blend)(SACV_MASK(size > SACV_SPLAT(0.625)), large, small), SACV_TO_BITS(x));
}
#endif

#if defined SAC_WANT_LOG || defined SAC_WANT_POW
/* x = result * 2^k, with the result between the square roots of 1/2 and 2.
   Then log(result) = 2 atanh(s), where f = result - 1 and s = f / (2 + f). */
SACV_INLINE SACV_REAL SACV_NAME(log_split)(SACV_REAL x, SACV_REAL *k) {
    SACV_BITS least = SACV_TO_BITS(SACV_SQRT_HALF), shifted = SACV_TO_BITS(x) + (SACV_BITS_OF(1) - least);
    SACV_REAL biased = SACV_TO_REAL((shifted >> SACV_FRACTION_BITS) | SACV_TO_BITS(SACV_ROUNDER));
    *k = biased - (SACV_ROUNDER + SACV_PICK(1023, 127));
    return SACV_TO_REAL((shifted & (SACV_LEAST_NORMAL - 1)) + least);
}
#endif

#ifdef SAC_WANT_LOG
SACV_OUT_OF_LINE SACV_REAL SACV_NAME(log_rare)(SACV_REAL result, SACV_BITS rare, SACV_REAL x) {
    SACV_ASK_LIBM(log, SACV_LANE(x));
    return result;
}

SACV_INLINE SACV_REAL SACV_NAME(log)(SACV_REAL x) {
    SACV_REAL k, m = SACV_NAME(log_split)(x, &k), f = m - 1, s = f / (m + 1), z = s * s;
    /* 2 s = f - s f, which keeps the rounding of s out of the leading term. */
    SACV_REAL tail = SACV_MADD(s, SACV_MADD(z, SACV_LOG_P(z), -f), k * SACV_LN2_2);
    SACV_REAL result = SACV_MADD(k, SACV_LN2_1, f) + tail;
    SACV_BITS rare = SACV_ABNORMAL(x);
    return SACV_IS_RARE(rare) ? SACV_NAME(log_rare)(result, rare, x) : result;
}
#endif

#if defined SAC_WANT_SIN || defined SAC_WANT_COS
/* sin(size + quarters * pi / 2), for a size that is not negative. */
SACV_INLINE SACV_REAL SACV_NAME(sine)(SACV_REAL size, SACV_WORD quarters, SACV_BITS *rare) {
    SACV_REAL rounded = SACV_MADD(size, SACV_TWO_OVER_PI, SACV_ROUNDER), n = rounded - SACV_ROUNDER;
#if SACV_HAS_FMA
    SACV_REAL rough = SACV_MADD(n, -SACV_HALF_PI_2, SACV_MADD(n, -SACV_HALF_PI_1, size));
    SACV_REAL r = SACV_MADD(n, -SACV_HALF_PI_3, rough);
    *rare = SACV_EXCEEDS(size, SACV_PICK(0x1p30, 0x1p16));
#else
    SACV_REAL exact = size - n * SACV_SHORT_HALF_PI_1 - n * SACV_SHORT_HALF_PI_2, third = n * SACV_SHORT_HALF_PI_3;
    SACV_REAL rough = exact - third, r = rough + (exact - rough - third - n * SACV_SHORT_HALF_PI_4);
    *rare = SACV_EXCEEDS(size, SACV_PICK(0x1p20, 0x1p9));
#endif
    /* The last part of pi matters only where r is tiny, so the polynomials need not wait for it. */
    SACV_REAL z = rough * rough, sine = SACV_MADD(r * z, SACV_SIN_P(z), r);
    SACV_REAL cosine = SACV_MADD(z, SACV_MADD(z, SACV_COS_P(z), SACV_SPLAT(-0.5)), SACV_SPLAT(1));
    SACV_BITS quadrant = (SACV_TO_BITS(rounded) + quarters) << (SAC_REAL_BITS - 2);
    return SACV_FLIP_SIGN(SACV_NAME(blend)(quadrant + quadrant, cosine, sine), quadrant);
}
#endif

#ifdef SAC_WANT_SIN
SACV_OUT_OF_LINE SACV_REAL SACV_NAME(sin_rare)(SACV_REAL result, SACV_BITS rare, SACV_REAL x) {
    SACV_ASK_LIBM(sin, SACV_LANE(x));
    return result;
}

SACV_INLINE SACV_REAL SACV_NAME(sin)(SACV_REAL x) {
    SACV_BITS rare;
    SACV_REAL result = SACV_FLIP_SIGN(SACV_NAME(sine)(SACV_NAME(fabs)(x), 0, &rare), SACV_TO_BITS(x));
    return SACV_IS_RARE(rare) ? SACV_NAME(sin_rare)(result, rare, x) : result;
}
#endif

#ifdef SAC_WANT_COS
SACV_OUT_OF_LINE SACV_REAL SACV_NAME(cos_rare)(SACV_REAL result, SACV_BITS rare, SACV_REAL x) {
    SACV_ASK_LIBM(cos, SACV_LANE(x));
    return result;
}

SACV_INLINE SACV_REAL SACV_NAME(cos)(SACV_REAL x) {
    SACV_BITS rare;
    SACV_REAL result = SACV_NAME(sine)(SACV_NAME(fabs)(x), 1, &rare);
    return SACV_IS_RARE(rare) ? SACV_NAME(cos_rare)(result, rare, x) : result;
}
#endif

#ifdef SAC_WANT_POW
/* a * b - near, to full precision, where `near` is close to the product. */
SACV_INLINE SACV_REAL SACV_NAME(product_error)(SACV_REAL a, SACV_REAL b, SACV_REAL near) {
#if SACV_HAS_FMA
    return SACV_MADD(a, b, -near);
#else
    SACV_WORD upper_half = (SACV_WORD)-1 << SACV_PICK(27, 12);
    SACV_REAL a_high = SACV_TO_REAL(SACV_TO_BITS(a) & upper_half), b_high = SACV_TO_REAL(SACV_TO_BITS(b) & upper_half);
    return a_high * b_high - near + a_high * (b - b_high) + (a - a_high) * b;
#endif
}

/* log(x) = result + *low, with about ten more bits than one real holds: pow multiplies its error by up to 709. */
SACV_INLINE SACV_REAL SACV_NAME(fine_log)(SACV_REAL x, SACV_REAL *low) {
    SACV_REAL k, m = SACV_NAME(log_split)(x, &k), f = m - 1, s = f / (m + 1), twice = s + s, z = s * s, cube = z * s;
    SACV_REAL cube_low = SACV_MADD(SACV_NAME(product_error)(s, s, z), s, SACV_NAME(product_error)(z, s, cube));
    SACV_REAL series = SACV_MADD(cube, SACV_TWO_THIRDS_1, twice);
    SACV_REAL power = k * SACV_LN2_1, high = power + series;

    /* Rounding s made the series too large by (s (2 + f) - f) / (1 + s). */
    SACV_REAL excess = SACV_NAME(product_error)(s, f, f - twice), less_s = SACV_MADD(excess, s, -excess);
    SACV_REAL tail = SACV_NAME(product_error)(cube, SACV_TWO_THIRDS_1, series - twice) + (power - high + series);
    tail = SACV_MADD(less_s, SACV_MADD(z, z, z) + 1, SACV_MADD(cube_low, SACV_TWO_THIRDS_1, tail));
    tail = SACV_MADD(k, SACV_LN2_2, tail);
    tail = SACV_MADD(cube, SACV_MADD(z, SACV_FINE_LOG_P(z), SACV_TWO_THIRDS_2), tail);

    SACV_REAL result = high + tail;
    *low = high - result + tail;
    return result;
}

/* exp(high + low). Its error before the last addition is well under half an ulp, so exact powers come out exact. */
SACV_INLINE SACV_REAL SACV_NAME(fine_exp)(SACV_REAL high, SACV_REAL low) {
    SACV_REAL rounded = SACV_MADD(high, SACV_LOG2_E, SACV_ROUNDER), n = rounded - SACV_ROUNDER;
    SACV_REAL r_high = SACV_MADD(n, -SACV_LN2_1, high), r_low = SACV_MADD(n, -SACV_LN2_2, low), r = r_high + r_low;
    SACV_REAL linear = 1 + r_high, tail = SACV_MADD(r * r, SACV_EXP_P(r), 1 - linear + r_high + r_low);
    return SACV_SCALE(linear + tail, SACV_TO_BITS(rounded));
}

SACV_OUT_OF_LINE SACV_REAL SACV_NAME(pow_rare)(SACV_REAL result, SACV_BITS rare, SACV_REAL x, SACV_REAL y) {
    SACV_ASK_LIBM(pow, SACV_LANE(x), SACV_LANE(y));
    return result;
}

SACV_INLINE SACV_REAL SACV_NAME(pow)(SACV_REAL x, SACV_REAL y) {
    SACV_BITS is_square = SACV_MASK(y == 2);
    if (!SACV_NAME(any_sign)(~is_square)) return x * x;

    SACV_REAL size = SACV_NAME(fabs)(x), log_low, log_high = SACV_NAME(fine_log)(size, &log_low), high = y * log_high;
    SACV_REAL result = SACV_NAME(fine_exp)(high, SACV_MADD(y, log_low, SACV_NAME(product_error)(y, log_high, high)));

    /* A negative x needs an integer y, whose parity gives the sign. */
    SACV_REAL y_size = SACV_NAME(fabs)(y), rounded = y_size + SACV_ROUNDER;
    SACV_BITS unclear = SACV_MASK(rounded - SACV_ROUNDER != y_size) | SACV_EXCEEDS(y_size, SACV_PICK(0x1p51, 0x1p22));
    result = SACV_FLIP_SIGN(result, SACV_TO_BITS(x) & SACV_TO_BITS(rounded) << (SAC_REAL_BITS - 1));
    result = SACV_NAME(blend)(is_square, x * x, result);

    SACV_BITS rare = SACV_ABNORMAL(size) | SACV_EXCEEDS(SACV_NAME(fabs)(high), SACV_EXP_LIMIT);
    rare = (rare | (SACV_TO_BITS(x) & unclear)) & ~is_square;
    return SACV_IS_RARE(rare) ? SACV_NAME(pow_rare)(result, rare, x, y) : result;
}
#endif
