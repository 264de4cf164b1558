/* The functions that never round. See saccade_elementary.h. */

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

#ifdef SAC_WANT_FMOD
SACV_RARE_BY_LIBM_2(fmod)

/* The rounded quotient is right or one too large, and either remainder is a real. Without a fused multiply-add,
   `product_error` is exact only for a quotient of half a real's bits. */
SACV_INLINE SACV_REAL SACV_NAME(fmod)(SACV_REAL x, SACV_REAL y) {
    SACV_REAL size = SACV_NAME(fabs)(x), divisor = SACV_NAME(fabs)(y), quotient = SACV_NAME(floor)(size / divisor);
    SACV_REAL excess = SACV_NAME(product_error)(quotient, divisor, size);
    SACV_REAL rest = SACV_ONLY(SACV_MASK(excess > 0), divisor) - excess;
    SACV_REAL result = SACV_FLIP_SIGN(SACV_NAME(fabs)(rest), SACV_TO_BITS(x));
    SACV_REAL limit = SACV_SPLAT(SACV_HAS_FMA ? SACV_PICK(0x1p52, 0x1p23) : SACV_PICK(0x1p24, 0x1p10));
    SACV_BITS rare = ~(SACV_MASK(quotient < limit) & SACV_MASK(SACV_NAME(fabs)(rest) < divisor));
    return SACV_UNLESS_RARE(fmod, x, y);
}
#endif
