/* Logarithms and inverse hyperbolic functions. See saccade_elementary.h. */

#if defined SAC_WANT_LOG1P || defined SAC_WANT_ASINH || defined SAC_WANT_ACOSH || defined SAC_WANT_ATANH
#define SACV_NEEDS_LOG1P
#endif

#if defined SAC_WANT_LOG || defined SAC_WANT_LOG2 || defined SAC_WANT_LOG10 || defined SAC_WANT_POW || \
    defined SACV_NEEDS_LOG1P
/* x = result * 2^k, with the result between the square roots of 1/2 and 2. */
SACV_INLINE SACV_REAL SACV_NAME(log_split)(SACV_REAL x, SACV_REAL *k) {
    SACV_BITS least = SACV_TO_BITS(SACV_SQRT_HALF), shifted = SACV_TO_BITS(x) + (SACV_BITS_OF(1) - least);
    SACV_REAL biased = SACV_TO_REAL((shifted >> SACV_FRACTION_BITS) | SACV_TO_BITS(SACV_ROUNDER));
    *k = biased - (SACV_ROUNDER + SACV_PICK(1023, 127));
    return SACV_TO_REAL((shifted & (SACV_LEAST_NORMAL - 1)) + least);
}

/* log(1 + f) - f + extra, for such a result. With s = f / (2 + f), log(1 + f) is 2 atanh(s).
   Its first term is 2 s = f - s f, which keeps the rounding of s out of f. */
SACV_INLINE SACV_REAL SACV_NAME(log_tail)(SACV_REAL f, SACV_REAL extra) {
    SACV_REAL s = f / (f + 2), z = s * s;
    return SACV_MADD(s, SACV_MADD(z, SACV_LOG_P(z), -f), extra);
}
#endif

#ifdef SAC_WANT_LOG
SACV_RARE_BY_LIBM(log)

SACV_INLINE SACV_REAL SACV_NAME(log)(SACV_REAL x) {
    SACV_REAL k, f = SACV_NAME(log_split)(x, &k) - 1;
    SACV_REAL result = SACV_MADD(k, SACV_LN2_1, f) + SACV_NAME(log_tail)(f, k * SACV_LN2_2);
    SACV_BITS rare = SACV_ABNORMAL(x);
    return SACV_UNLESS_RARE(log, x);
}
#endif

#ifdef SAC_WANT_LOG2
SACV_RARE_BY_LIBM(log2)

SACV_INLINE SACV_REAL SACV_NAME(log2)(SACV_REAL x) {
    SACV_REAL k, f = SACV_NAME(log_split)(x, &k) - 1;
    SACV_REAL result = SACV_MADD(SACV_NAME(log_tail)(f, SACV_SPLAT(0)), SACV_LOG2_E, SACV_MADD(f, SACV_LOG2_E, k));
    SACV_BITS rare = SACV_ABNORMAL(x);
    return SACV_UNLESS_RARE(log2, x);
}
#endif

#ifdef SAC_WANT_LOG10
SACV_RARE_BY_LIBM(log10)

/* Only the last addition rounds by as much as the result's last place, so powers of ten give integers. */
SACV_INLINE SACV_REAL SACV_NAME(log10)(SACV_REAL x) {
    SACV_REAL k, f = SACV_NAME(log_split)(x, &k) - 1;
    SACV_REAL tail = SACV_MADD(SACV_NAME(log_tail)(f, SACV_SPLAT(0)), SACV_LOG10_E, k * SACV_LOG10_2_2);
    SACV_REAL result = SACV_MADD(k, SACV_LOG10_2_1, SACV_MADD(f, SACV_LOG10_E, tail));
    SACV_BITS rare = SACV_ABNORMAL(x);
    return SACV_UNLESS_RARE(log10, x);
}
#endif

#ifdef SACV_NEEDS_LOG1P
/* log(1 + x), where 1 + x is normal and not near overflow. The rounded sum gives only k; f comes from x itself. */
SACV_INLINE SACV_REAL SACV_NAME(plain_log1p)(SACV_REAL x) {
    SACV_REAL k, sum = x + 1, fraction = SACV_NAME(log_split)(sum, &k);
    SACV_REAL scale = SACV_TO_REAL(SACV_BITS_OF(1) + SACV_TO_BITS(fraction) - SACV_TO_BITS(sum));
    SACV_REAL f = SACV_MADD(x, scale, scale - 1);
    return SACV_MADD(k, SACV_LN2_1, f) + SACV_NAME(log_tail)(f, k * SACV_LN2_2);
}
#undef SACV_NEEDS_LOG1P
#endif

/* The square of this is far from overflow. */
#define SACV_LARGE SACV_PICK(0x1p500, 0x1p60)

#ifdef SAC_WANT_LOG1P
SACV_RARE_BY_LIBM(log1p)

SACV_INLINE SACV_REAL SACV_NAME(log1p)(SACV_REAL x) {
    SACV_REAL result = SACV_TO_REAL(SACV_TO_BITS(SACV_NAME(plain_log1p)(x)) | (SACV_TO_BITS(x) & SACV_SIGN_BIT));
    SACV_BITS rare = SACV_MASK(x <= -1) | SACV_EXCEEDS(SACV_NAME(fabs)(x), SACV_LARGE);
    return SACV_UNLESS_RARE(log1p, x);
}
#endif

#ifdef SAC_WANT_ASINH
SACV_RARE_BY_LIBM(asinh)

/* log(1 + size + (sqrt(1 + size^2) - 1)). One of Newton's steps gives the difference back the bits that it loses.
   Its slope, 1 / (2 root), must be precise only near 1, so it comes from the bits with no division. */
SACV_INLINE SACV_REAL SACV_NAME(asinh)(SACV_REAL x) {
    SACV_REAL size = SACV_NAME(fabs)(x), root = SACV_NAME(sqrt)(SACV_MADD(x, x, SACV_SPLAT(1))), rise = root - 1;
    SACV_REAL slope = SACV_TO_REAL(SACV_BITS_OF(1) + SACV_BITS_OF(0.5) - SACV_TO_BITS(root));
    SACV_REAL residual = SACV_MADD(-rise, rise, SACV_MADD(x, x, -rise - rise));
    SACV_REAL result = SACV_NAME(plain_log1p)(size + SACV_MADD(residual, slope, rise));
    result = SACV_FLIP_SIGN(result, SACV_TO_BITS(x));
    SACV_BITS rare = SACV_EXCEEDS(size, SACV_LARGE);
    return SACV_UNLESS_RARE(asinh, x);
}
#endif

#ifdef SAC_WANT_ACOSH
SACV_RARE_BY_LIBM(acosh)

SACV_INLINE SACV_REAL SACV_NAME(acosh)(SACV_REAL x) {
    SACV_REAL rise = x - 1, result = SACV_NAME(plain_log1p)(rise + SACV_NAME(sqrt)(SACV_MADD(rise, rise, rise + rise)));
    SACV_BITS rare = SACV_TO_BITS(rise) | SACV_EXCEEDS(x, SACV_LARGE);
    return SACV_UNLESS_RARE(acosh, x);
}
#endif

#ifdef SAC_WANT_ATANH
SACV_RARE_BY_LIBM(atanh)

SACV_INLINE SACV_REAL SACV_NAME(atanh)(SACV_REAL x) {
    SACV_REAL size = SACV_NAME(fabs)(x), twice = size + size;
    SACV_REAL half = SACV_FLIP_SIGN(SACV_SPLAT(0.5), SACV_TO_BITS(x));
    SACV_REAL result = half * SACV_NAME(plain_log1p)(SACV_MADD(twice, size / (1 - size), twice));
    SACV_BITS rare = SACV_BITS_OF(1) - 1 - SACV_TO_BITS(size);
    return SACV_UNLESS_RARE(atanh, x);
}
#endif
