/* The error function, its complement, and the gamma function. See saccade_elementary.h. */

#ifdef SAC_WANT_ERF
/* Up to 1 a polynomial; past it, 1 - exp(another). A range that no lane is in is not computed. */
SACV_INLINE SACV_REAL SACV_NAME(erf)(SACV_REAL x) {
    SACV_REAL size = SACV_NAME(fabs)(x), result = size;
    SACV_BITS is_large = SACV_MASK(size > 1);
    if (SACV_NAME(any_sign)(~is_large)) {
        SACV_REAL z = x * x;
        result = SACV_MADD(size, SACV_ERF_P(z), size);
    }
    if (SACV_NAME(any_sign)(is_large)) {
        /* From here on the result rounds to 1. */
        SACV_REAL bounded = SACV_NAME(min)(size, SACV_SPLAT(SACV_PICK(6, 4))), beyond = bounded - 1;
        SACV_BITS exponent;
        SACV_REAL fraction = SACV_NAME(exp_split)(SACV_LOG_ERFC_P(beyond), &exponent);
        result = SACV_BLEND_BY(is_large, 1 - SACV_SCALE(fraction, exponent), result);
    }
    return SACV_FLIP_SIGN(result, SACV_TO_BITS(x));
}
#endif

#ifdef SAC_WANT_ERFC
SACV_RARE_BY_LIBM(erfc)

/* erfc(a) exp(a^2) (1 + 2 a) stays near 1, and is a smooth function of t = a / (a + c), which is below 1. */
SACV_INLINE SACV_REAL SACV_NAME(erfc)(SACV_REAL x) {
    /* Between these two the result is subnormal, and past them zero. A NaN passes through `min`. */
    SACV_REAL normal = SACV_SPLAT(SACV_PICK(26.5, 9.1)), vanishing = SACV_SPLAT(SACV_PICK(27.3, 10.1));
    SACV_REAL size = SACV_NAME(min)(normal, SACV_NAME(fabs)(x)), square = size * size;
    SACV_REAL gaussian = SACV_NAME(fine_exp)(-square, -SACV_NAME(product_error)(size, size, square));
    SACV_REAL t = size / (size + SACV_PICK(4, 2)), centred = t - SACV_SPLAT(0.375);
    SACV_REAL tail = SACV_MADD(gaussian * t, SACV_ERFC_P(centred), gaussian) / SACV_MADD(size, SACV_SPLAT(2), SACV_SPLAT(1));
    SACV_REAL result = SACV_BLEND_BY(SACV_MASK(x < 0), 2 - tail, SACV_ONLY(~SACV_MASK(x > normal), tail));
    SACV_BITS rare = SACV_MASK(x > normal) & SACV_MASK(x < vanishing);
    return SACV_UNLESS_RARE(erfc, x);
}
#endif

#ifdef SAC_WANT_TGAMMA
SACV_RARE_BY_LIBM(tgamma)

/* For x = n + t, with n the nearest integer, gamma(x) is gamma(1 + t) times the factors t + 1 to t + n - 1, or over the
   factors t + n to t. Each factor is exact, and `low` gathers what their product loses, so factorials are exact too. */
SACV_INLINE SACV_REAL SACV_NAME(tgamma)(SACV_REAL x) {
    SACV_REAL n = x + SACV_ROUNDER - SACV_ROUNDER, t = x - n, zero = SACV_SPLAT(0), one = SACV_SPLAT(1);
    SACV_REAL size = SACV_NAME(fabs)(x), high = one, low = zero;
    SACV_BITS rare = SACV_EXCEEDS(size, 32) | (SACV_MASK(n <= 0) & SACV_MASK(SACV_NAME(fabs)(t) < SACV_SPLAT(0x1p-60)));
    SACV_REAL left = SACV_BLEND_BY(rare, zero, SACV_NAME(fabs)(n - 1)), step = SACV_IF_LESS(zero, n, one, -one);
    for (SACV_REAL factor = t + SACV_IF_LESS(zero, n, one, zero); SACV_NAME(any_sign)(SACV_MASK(left > 0)); left -= 1) {
        SACV_REAL product = high * factor;
        low = SACV_IF_LESS(zero, left, SACV_MADD(low, factor, SACV_NAME(product_error)(high, factor, product)), low);
        high = SACV_IF_LESS(zero, left, product, high);
        factor += step;
    }
    SACV_REAL product = high + low, inverse = SACV_MADD(t, SACV_INVERSE_GAMMA_P(t), one);
    SACV_REAL result = SACV_IF_LESS(zero, n, product, one) / SACV_IF_LESS(zero, n, inverse, inverse * product);
    return SACV_UNLESS_RARE(tgamma, x);
}
#endif
