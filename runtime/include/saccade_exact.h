/* The functions whose results are exact, or rounded only once. See saccade_elementary.h. */

#ifdef SAC_WANT_COPYSIGN
SACV_INLINE SACV_REAL SACV_NAME(copysign)(SACV_REAL x, SACV_REAL y) {
    return SACV_FLIP_SIGN(SACV_NAME(fabs)(x), SACV_TO_BITS(y));
}
#endif

#ifdef SAC_WANT_TRUNC
SACV_INLINE SACV_REAL SACV_NAME(trunc)(SACV_REAL x) {
    return SACV_FLIP_SIGN(SACV_NAME(floor)(SACV_NAME(fabs)(x)), SACV_TO_BITS(x));
}
#endif

#ifdef SAC_WANT_ROUND
/* Adding a whole half would take the real just below a half to 1. */
SACV_INLINE SACV_REAL SACV_NAME(round)(SACV_REAL x) {
    SACV_REAL almost_half = SACV_TO_REAL(SACV_BITS_OF(0.5) - 1);
    return SACV_FLIP_SIGN(SACV_NAME(floor)(SACV_NAME(fabs)(x) + almost_half), SACV_TO_BITS(x));
}
#endif

#ifdef SAC_WANT_RINT
/* From `whole` up every real is an integer, so adding it rounds the fraction away. */
SACV_INLINE SACV_REAL SACV_NAME(rint)(SACV_REAL x) {
    SACV_REAL size = SACV_NAME(fabs)(x), whole = SACV_SPLAT(SACV_LEAST_NORMAL);
    whole = SACV_ONLY(SACV_MASK(size < whole), whole);
    return SACV_FLIP_SIGN(size + whole - whole, SACV_TO_BITS(x));
}
#endif

/* Without a fused multiply-add, `product_error` is exact only for a quotient of half a real's bits. */
#define SACV_EXACT_QUOTIENT SACV_SPLAT(SACV_HAS_FMA ? SACV_PICK(0x1p51, 0x1p22) : SACV_PICK(0x1p24, 0x1p10))

#ifdef SAC_WANT_FMOD
SACV_RARE_BY_LIBM_2(fmod)

/* The rounded quotient is right or one too large, and either remainder is a real. */
SACV_INLINE SACV_REAL SACV_NAME(fmod)(SACV_REAL x, SACV_REAL y) {
    SACV_REAL size = SACV_NAME(fabs)(x), divisor = SACV_NAME(fabs)(y), quotient = SACV_NAME(floor)(size / divisor);
    SACV_REAL excess = SACV_NAME(product_error)(quotient, divisor, size);
    SACV_REAL rest = SACV_ONLY(SACV_MASK(excess > 0), divisor) - excess;
    SACV_REAL result = SACV_FLIP_SIGN(SACV_NAME(fabs)(rest), SACV_TO_BITS(x));
    SACV_BITS rare = ~(SACV_MASK(quotient < SACV_EXACT_QUOTIENT) & SACV_MASK(SACV_NAME(fabs)(rest) < divisor));
    return SACV_UNLESS_RARE(fmod, x, y);
}
#endif

#ifdef SAC_WANT_REMAINDER
SACV_RARE_BY_LIBM_2(remainder)

/* The rounded quotient can be wrong only where the remainder comes to half the divisor or more. */
SACV_INLINE SACV_REAL SACV_NAME(remainder)(SACV_REAL x, SACV_REAL y) {
    SACV_REAL size = SACV_NAME(fabs)(x), divisor = SACV_NAME(fabs)(y);
    SACV_REAL quotient = size / divisor + SACV_ROUNDER - SACV_ROUNDER;
    SACV_REAL rest = SACV_SPLAT(0) - SACV_NAME(product_error)(quotient, divisor, size);
    SACV_REAL result = SACV_FLIP_SIGN(rest, SACV_TO_BITS(x));
    SACV_BITS rare = ~(SACV_MASK(quotient < SACV_EXACT_QUOTIENT) & SACV_MASK(2 * SACV_NAME(fabs)(rest) < divisor));
    return SACV_UNLESS_RARE(remainder, x, y);
}
#endif

#ifdef SAC_WANT_LOGB
SACV_RARE_BY_LIBM(logb)

SACV_INLINE SACV_REAL SACV_NAME(logb)(SACV_REAL x) {
    SACV_REAL size = SACV_NAME(fabs)(x);
    SACV_REAL biased = SACV_TO_REAL(SACV_TO_BITS(size) >> SACV_FRACTION_BITS | SACV_TO_BITS(SACV_ROUNDER));
    SACV_REAL result = biased - (SACV_ROUNDER + SACV_PICK(1023, 127));
    SACV_BITS rare = SACV_ABNORMAL(size);
    return SACV_UNLESS_RARE(logb, x);
}
#endif

#ifdef SAC_WANT_SCALB
SACV_RARE_LANES(scalb, SACV_LIBM(ldexp)(SACV_LANE(x), SACV_LANE(y)), SACV_REAL x, SACV_REAL y)

/* x * 2^y, for a whole y. */
SACV_INLINE SACV_REAL SACV_NAME(scalb)(SACV_REAL x, SACV_REAL y) {
    SACV_REAL result = x * SACV_SCALE(SACV_SPLAT(1), SACV_TO_BITS(y + SACV_ROUNDER)), far = SACV_SPLAT(4096);
    SACV_BITS rare = SACV_EXCEEDS(SACV_NAME(fabs)(y), SACV_PICK(1022, 126));
    return SACV_UNLESS_RARE(scalb, x, SACV_NAME(max)(SACV_NAME(min)(y, far), -far));
}
#endif

#ifdef SAC_WANT_FMA
SACV_INLINE SACV_REAL SACV_NAME(fma)(SACV_REAL x, SACV_REAL y, SACV_REAL z) {
#if SACV_HAS_FMA
    return SACV_MADD(x, y, z);
#else
    SACV_EACH_LANE SACV_LANE(z) = SACV_LIBM(fma)(SACV_LANE(x), SACV_LANE(y), SACV_LANE(z));
    return z;
#endif
}
#endif
