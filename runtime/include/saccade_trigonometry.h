/* Trigonometric functions and their inverses. See saccade_elementary.h. */

#if defined SAC_WANT_SIN || defined SAC_WANT_COS || defined SAC_WANT_TAN
/* size = result + n pi / 2, for a size that is not negative, with n in the low bits of `*quarters`.
   The last part of pi matters only where the result is tiny, so `*square` does not wait for it. */
SACV_INLINE SACV_REAL SACV_NAME(angle_split)(SACV_REAL size, SACV_REAL *square, SACV_BITS *quarters, SACV_BITS *rare) {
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
    *square = rough * rough;
    *quarters = SACV_TO_BITS(rounded);
    return r;
}
#endif

#if defined SAC_WANT_SIN || defined SAC_WANT_COS
/* sin(size + shift * pi / 2). */
SACV_INLINE SACV_REAL SACV_NAME(sine)(SACV_REAL size, SACV_WORD shift, SACV_BITS *rare) {
    SACV_BITS quarters;
    SACV_REAL z, r = SACV_NAME(angle_split)(size, &z, &quarters, rare), sine = SACV_MADD(r * z, SACV_SIN_P(z), r);
    SACV_REAL cosine = SACV_MADD(z, SACV_MADD(z, SACV_COS_P(z), SACV_SPLAT(-0.5)), SACV_SPLAT(1));
    SACV_BITS quadrant = (quarters + shift) << (SAC_REAL_BITS - 2);
    return SACV_FLIP_SIGN(SACV_NAME(blend)(quadrant + quadrant, cosine, sine), quadrant);
}
#endif

#ifdef SAC_WANT_SIN
SACV_RARE_BY_LIBM(sin)

SACV_INLINE SACV_REAL SACV_NAME(sin)(SACV_REAL x) {
    SACV_BITS rare;
    SACV_REAL result = SACV_FLIP_SIGN(SACV_NAME(sine)(SACV_NAME(fabs)(x), 0, &rare), SACV_TO_BITS(x));
    return SACV_UNLESS_RARE(sin, x);
}
#endif

#ifdef SAC_WANT_COS
SACV_RARE_BY_LIBM(cos)

SACV_INLINE SACV_REAL SACV_NAME(cos)(SACV_REAL x) {
    SACV_BITS rare;
    SACV_REAL result = SACV_NAME(sine)(SACV_NAME(fabs)(x), 1, &rare);
    return SACV_UNLESS_RARE(cos, x);
}
#endif

#ifdef SAC_WANT_TAN
SACV_RARE_BY_LIBM(tan)

/* tan(r) = r / (r cot(r)), and in the odd quarters the result is -cot(r). */
SACV_INLINE SACV_REAL SACV_NAME(tan)(SACV_REAL x) {
    SACV_BITS quarters, rare;
    SACV_REAL z, r = SACV_NAME(angle_split)(SACV_NAME(fabs)(x), &z, &quarters, &rare);
    SACV_REAL ratio = SACV_MADD(z, SACV_COT_P(z), SACV_SPLAT(1));
    SACV_BITS is_odd = quarters << (SAC_REAL_BITS - 1);
    SACV_REAL result = SACV_BLEND_BY(is_odd, ratio, r) / SACV_BLEND_BY(is_odd, r, ratio);
    result = SACV_FLIP_SIGN(result, SACV_TO_BITS(x) ^ is_odd);
    return SACV_UNLESS_RARE(tan, x);
}
#endif

#if defined SAC_WANT_ASIN || defined SAC_WANT_ACOS
/* quarters * pi / 2 + c asin(s), given c s and s^2. Up to 1/2, s is the size. Past it, s = sqrt((1 - size) / 2), and
   asin(size) = pi / 2 - 2 asin(s). That root is NaN past 1. */
SACV_INLINE SACV_REAL SACV_NAME(arcsine)(SACV_REAL quarters, SACV_REAL scaled, SACV_REAL square) {
    SACV_REAL tail = SACV_MADD(scaled * square, SACV_ASIN_P(square), quarters * SACV_HALF_PI_2);
    return SACV_MADD(quarters, SACV_HALF_PI_1, scaled) + tail;
}

SACV_INLINE SACV_REAL SACV_NAME(arcsine_square)(SACV_REAL size) {
    return SACV_NAME(min)(size * size, SACV_MADD(size, SACV_SPLAT(-0.5), SACV_SPLAT(0.5)));
}
#endif

#ifdef SAC_WANT_ASIN
SACV_INLINE SACV_REAL SACV_NAME(asin)(SACV_REAL x) {
    SACV_REAL size = SACV_NAME(fabs)(x), square = SACV_NAME(arcsine_square)(size), half = SACV_SPLAT(0.5);
    SACV_REAL scaled = SACV_IF_LESS(half, size, -2 * SACV_NAME(sqrt)(square), size);
    SACV_REAL quarters = SACV_IF_LESS(half, size, SACV_SPLAT(1), SACV_SPLAT(0));
    return SACV_FLIP_SIGN(SACV_NAME(arcsine)(quarters, scaled, square), SACV_TO_BITS(x));
}
#endif

#ifdef SAC_WANT_ACOS
SACV_INLINE SACV_REAL SACV_NAME(acos)(SACV_REAL x) {
    SACV_REAL size = SACV_NAME(fabs)(x), square = SACV_NAME(arcsine_square)(size), half = SACV_SPLAT(0.5);
    SACV_REAL sign = SACV_FLIP_SIGN(SACV_SPLAT(1), SACV_TO_BITS(x));
    SACV_REAL scaled = SACV_IF_LESS(half, size, (sign + sign) * SACV_NAME(sqrt)(square), -x);
    return SACV_NAME(arcsine)(SACV_IF_LESS(half, size, 1 - sign, SACV_SPLAT(1)), scaled, square);
}
#endif

#if defined SAC_WANT_ATAN || defined SAC_WANT_ATAN2
/* The angle of a point that lies `up` above the axis, `across` from the origin, and left of it if the top bit of
   `is_left` is set. The point is turned by a multiple of pi / 4 to within pi / 8 of the axis. */
SACV_INLINE SACV_REAL SACV_NAME(arctangent)(SACV_REAL up, SACV_REAL across, SACV_BITS is_left) {
    SACV_REAL first = across * SACV_TAN_EIGHTH_PI, third = across * SACV_TAN_THREE_EIGHTHS_PI, zero = SACV_SPLAT(0);
    SACV_REAL top = SACV_IF_LESS(third, up, zero, up), bottom = SACV_IF_LESS(third, up, zero, across);
    top = SACV_IF_LESS(first, up, top - across, top);
    bottom = SACV_IF_LESS(first, up, bottom + up, bottom);
    SACV_REAL quarters = SACV_IF_LESS(third, up, SACV_SPLAT(1), SACV_IF_LESS(first, up, SACV_SPLAT(0.5), zero));
    SACV_REAL t = SACV_FLIP_SIGN(top / bottom, is_left), z = t * t;
    quarters = SACV_BLEND_BY(is_left, 2 - quarters, quarters);
    return SACV_MADD(quarters, SACV_HALF_PI_1, t) + SACV_MADD(t * z, SACV_ATAN_P(z), quarters * SACV_HALF_PI_2);
}
#endif

#ifdef SAC_WANT_ATAN
SACV_INLINE SACV_REAL SACV_NAME(atan)(SACV_REAL x) {
    return SACV_FLIP_SIGN(SACV_NAME(arctangent)(SACV_NAME(fabs)(x), SACV_SPLAT(1), SACV_BITS_OF(0)), SACV_TO_BITS(x));
}
#endif

#ifdef SAC_WANT_ATAN2
SACV_RARE_BY_LIBM_2(atan2)

/* C has the height first. */
SACV_INLINE SACV_REAL SACV_NAME(atan2)(SACV_REAL y, SACV_REAL x) {
    SACV_REAL up = SACV_NAME(fabs)(y), across = SACV_NAME(fabs)(x), sum = up + across;
    /* The origin is common in gradients. Its angle is that of the axis. */
    across = SACV_IF_LESS(SACV_SPLAT(0), sum, across, SACV_SPLAT(1));
    SACV_REAL result = SACV_FLIP_SIGN(SACV_NAME(arctangent)(up, across, SACV_TO_BITS(x)), SACV_TO_BITS(y));
    /* Subnormal products would misjudge the eighth of a turn. */
    SACV_BITS rare = SACV_ABNORMAL(sum) & -SACV_TO_BITS(sum);
    return SACV_UNLESS_RARE(atan2, y, x);
}
#endif
