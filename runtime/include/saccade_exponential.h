/* Exponentials and hyperbolic functions. See saccade_elementary.h. */

#if defined SAC_WANT_EXP || defined SAC_WANT_TANH || defined SAC_WANT_ERF
/* exp(x) = result * 2^n, with n in the low bits of `*exponent`. */
SACV_INLINE SACV_REAL SACV_NAME(exp_split)(SACV_REAL x, SACV_BITS *exponent) {
    SACV_REAL rounded = SACV_MADD(x, SACV_LOG2_E, SACV_ROUNDER), n = rounded - SACV_ROUNDER;
    SACV_REAL r = SACV_MADD(n, -SACV_LN2_2, SACV_MADD(n, -SACV_LN2_1, x));
    *exponent = SACV_TO_BITS(rounded);
    return SACV_MADD(r * r, SACV_EXP_P(r), r) + 1;
}
#endif

#if defined SAC_WANT_POW || defined SAC_WANT_EXP10 || defined SAC_WANT_ERFC
/* exp(high + low). Its error before the last addition is well under half an ulp, so exact powers come out exact. */
SACV_INLINE SACV_REAL SACV_NAME(fine_exp)(SACV_REAL high, SACV_REAL low) {
    SACV_REAL rounded = SACV_MADD(high, SACV_LOG2_E, SACV_ROUNDER), n = rounded - SACV_ROUNDER;
    SACV_REAL r_high = SACV_MADD(n, -SACV_LN2_1, high), r_low = SACV_MADD(n, -SACV_LN2_2, low), r = r_high + r_low;
    SACV_REAL linear = 1 + r_high, tail = SACV_MADD(r * r, SACV_EXP_P(r), 1 - linear + r_high + r_low);
    return SACV_SCALE(linear + tail, SACV_TO_BITS(rounded));
}
#endif

/* Defines an exponential from its `split`. Up to `near` the result is normal; past `far` it is zero or infinite.
   Softmax and Gaussians underflow often, so the rare path is vectorised too. It scales in two steps. Computing an
   underflow is slow on some processors, so lanes that will be zero take no part. */
#ifndef SACV_EXPONENTIAL
#define SACV_EXPONENTIAL(name, near, far)                                                                        \
    SACV_OUT_OF_LINE SACV_REAL SACV_NAME(name##_rare)(SACV_REAL x) {                                             \
        SACV_BITS remains = ~SACV_MASK(x < -SACV_SPLAT(far)), exponent;                                          \
        SACV_REAL bounded = SACV_ONLY(remains, SACV_NAME(min)(x, SACV_SPLAT(far)));                              \
        SACV_REAL fraction = SACV_NAME(name##_split)(bounded, &exponent);                                        \
        SACV_BITS half = exponent >> 1;                                                                          \
        SACV_REAL result = SACV_SCALE(fraction, exponent - half) * SACV_SCALE(SACV_SPLAT(1), half);              \
        return SACV_BLEND_BY(SACV_MASK(x != x), x + x, SACV_ONLY(remains, result));                              \
    }                                                                                                            \
    SACV_INLINE SACV_REAL SACV_NAME(name)(SACV_REAL x) {                                                         \
        if (SACV_IS_RARE(SACV_EXCEEDS(SACV_NAME(fabs)(x), near))) return SACV_NAME(name##_rare)(x);              \
        SACV_BITS exponent;                                                                                      \
        SACV_REAL fraction = SACV_NAME(name##_split)(x, &exponent);                                              \
        return SACV_SCALE(fraction, exponent);                                                                   \
    }
#endif

#ifdef SAC_WANT_EXP
SACV_EXPONENTIAL(exp, SACV_EXP_LIMIT, SACV_PICK(746, 104))
#endif

#ifdef SAC_WANT_EXP2
SACV_INLINE SACV_REAL SACV_NAME(exp2_split)(SACV_REAL x, SACV_BITS *exponent) {
    SACV_REAL rounded = x + SACV_ROUNDER, r = x - (rounded - SACV_ROUNDER);
    *exponent = SACV_TO_BITS(rounded);
    return SACV_MADD(r, SACV_MADD(r, SACV_EXP2_P(r), SACV_LN2), SACV_SPLAT(1));
}

SACV_EXPONENTIAL(exp2, SACV_PICK(1021, 125), SACV_PICK(1076, 151))
#endif

#ifdef SAC_WANT_EXP10
SACV_RARE_LANES(exp10, SACV_LIBM(pow)(10, SACV_LANE(x)), SACV_REAL x)

SACV_INLINE SACV_REAL SACV_NAME(exp10)(SACV_REAL x) {
    SACV_REAL high = x * SACV_LN10_1, low = SACV_MADD(x, SACV_LN10_2, SACV_NAME(product_error)(x, SACV_LN10_1, high));
    SACV_REAL result = SACV_NAME(fine_exp)(high, low);
    SACV_BITS rare = SACV_EXCEEDS(SACV_NAME(fabs)(high), SACV_EXP_LIMIT);
    return SACV_UNLESS_RARE(exp10, x);
}
#endif

#ifdef SAC_WANT_EXPM1
SACV_RARE_BY_LIBM(expm1)

/* 2^n exp(r) - 1. The terms that may cancel are exact, and are added first. */
SACV_INLINE SACV_REAL SACV_NAME(expm1)(SACV_REAL x) {
    /* Below -40 the result rounds to -1. A NaN passes through `max`. */
    SACV_REAL bounded = SACV_NAME(max)(SACV_SPLAT(-40), x);
    SACV_REAL rounded = SACV_MADD(bounded, SACV_LOG2_E, SACV_ROUNDER), n = rounded - SACV_ROUNDER;
    SACV_REAL r_high = SACV_MADD(n, -SACV_LN2_1, bounded), r_low = n * -SACV_LN2_2, r = r_high + r_low;
    SACV_REAL power = SACV_SCALE(SACV_SPLAT(1), SACV_TO_BITS(rounded)), tail = SACV_MADD(r * r, SACV_EXPM1_P(r), r_low);
    SACV_REAL sum = SACV_MADD(power, tail, SACV_MADD(power, r_high, power - 1));
    SACV_REAL result = SACV_TO_REAL(SACV_TO_BITS(sum) | (SACV_TO_BITS(x) & SACV_SIGN_BIT));
    SACV_BITS rare = SACV_MASK(x > SACV_EXP_LIMIT);
    return SACV_UNLESS_RARE(expm1, x);
}
#endif

#if defined SAC_WANT_SINH || defined SAC_WANT_COSH
/* (exp(size) + sign exp(-size)) / 2, with no division: for size = n log(2) + r it is
   (up + sign down) cosh(r) + (up - sign down) sinh(r), where up = 2^n / 2 and down = 2^-n / 2. */
SACV_INLINE SACV_REAL SACV_NAME(hyperbolic)(SACV_REAL size, SACV_ELEMENT sign) {
    SACV_REAL rounded = SACV_MADD(size, SACV_LOG2_E, SACV_ROUNDER), n = rounded - SACV_ROUNDER;
    SACV_REAL r_high = SACV_MADD(n, -SACV_LN2_1, size), r_low = n * -SACV_LN2_2, r = r_high + r_low, z = r * r;
    SACV_REAL up = SACV_SCALE(SACV_SPLAT(0.5), SACV_TO_BITS(rounded));
    SACV_REAL down = SACV_SCALE(SACV_SPLAT(0.5 * sign), -SACV_TO_BITS(rounded)), even = up + down, odd = up - down;
    SACV_REAL tail = SACV_MADD(even * z, SACV_COSH_P(z), odd * SACV_MADD(r * z, SACV_SINH_P(z), r_low));
    return SACV_MADD(odd, r_high, even) + tail;
}
#endif

#ifdef SAC_WANT_SINH
SACV_RARE_BY_LIBM(sinh)

SACV_INLINE SACV_REAL SACV_NAME(sinh)(SACV_REAL x) {
    SACV_REAL size = SACV_NAME(fabs)(x), result = SACV_FLIP_SIGN(SACV_NAME(hyperbolic)(size, -1), SACV_TO_BITS(x));
    SACV_BITS rare = SACV_EXCEEDS(size, SACV_EXP_LIMIT);
    return SACV_UNLESS_RARE(sinh, x);
}
#endif

#ifdef SAC_WANT_COSH
SACV_RARE_BY_LIBM(cosh)

SACV_INLINE SACV_REAL SACV_NAME(cosh)(SACV_REAL x) {
    SACV_REAL size = SACV_NAME(fabs)(x), result = SACV_NAME(hyperbolic)(size, 1);
    SACV_BITS rare = SACV_EXCEEDS(size, SACV_EXP_LIMIT);
    return SACV_UNLESS_RARE(cosh, x);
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
    return SACV_FLIP_SIGN(SACV_IF_LESS(SACV_SPLAT(0.625), size, large, small), SACV_TO_BITS(x));
}
#endif
