/* Powers and roots. See saccade_elementary.h. */

#ifdef SAC_WANT_POW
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

SACV_RARE_BY_LIBM_2(pow)

/* (a + a_low) (b + *low) = result + *low */
SACV_INLINE SACV_REAL SACV_NAME(fine_product)(SACV_REAL a, SACV_REAL a_low, SACV_REAL b, SACV_REAL *low) {
    SACV_REAL product = a * b;
    *low = SACV_MADD(a, *low, SACV_MADD(a_low, b, SACV_NAME(product_error)(a, b, product)));
    return product;
}

/* x^y by products in twice the precision, where y or 2 y is a whole number below 16 in size. `found` has those lanes,
   but for the ones that come near the ends of the range. A root halves the error of the power that it is taken of. */
SACV_INLINE SACV_REAL SACV_NAME(pow_by_products)(SACV_REAL x, SACV_REAL y, SACV_BITS *found) {
    SACV_REAL size = SACV_NAME(fabs)(x), y_size = SACV_NAME(fabs)(y), one = SACV_SPLAT(1);
    SACV_BITS is_root = SACV_MASK(y_size + SACV_ROUNDER - SACV_ROUNDER != y_size), is_inverse = SACV_MASK(y < 0);
    SACV_REAL exponent = SACV_BLEND_BY(is_root, 2 * y_size, y_size), rounded = exponent + SACV_ROUNDER;
    *found = SACV_MASK(rounded - SACV_ROUNDER == exponent) & SACV_MASK(exponent < 16);
    if (!SACV_NAME(any_sign)(*found)) return x;

    SACV_BITS bits = SACV_TO_BITS(rounded) & *found;
    SACV_REAL high = SACV_BLEND_BY(-(bits & 1), size, one), low = SACV_SPLAT(0), square = size, square_low = low;
#pragma GCC unroll 3
    for (int bit = 1; bit < 4; bit++) {
        if (!SACV_NAME(any_sign)(-(bits & 15 & -(1 << bit)))) break;
        square = SACV_NAME(fine_product)(square, square_low, square, &square_low);
        SACV_BITS is_factor = -(bits >> bit & 1);
        SACV_REAL next_low = low, next = SACV_NAME(fine_product)(square, square_low, high, &next_low);
        high = SACV_BLEND_BY(is_factor, next, high), low = SACV_BLEND_BY(is_factor, next_low, low);
    }
    SACV_BITS is_normal = SACV_MASK(high > SACV_SPLAT(SACV_PICK(0x1p-900, 0x1p-90)));
    *found &= is_normal & SACV_MASK(high < SACV_SPLAT(SACV_PICK(0x1p900, 0x1p90))) & ~(is_root & SACV_MASK(x < 0));

    SACV_REAL result = high + low;
    if (SACV_NAME(any_sign)(is_inverse)) {
        SACV_REAL inverse = one / high, excess = SACV_MADD(inverse, low, SACV_NAME(product_error)(inverse, high, one));
        result = SACV_BLEND_BY(is_inverse, SACV_MADD(-inverse, excess, inverse), result);
    }
    if (SACV_NAME(any_sign)(is_root)) result = SACV_BLEND_BY(is_root, SACV_NAME(sqrt)(result), result);
    return SACV_FLIP_SIGN(result, SACV_TO_BITS(x) & bits << (SAC_REAL_BITS - 1));
}

SACV_INLINE SACV_REAL SACV_NAME(pow)(SACV_REAL x, SACV_REAL y) {
    SACV_BITS is_square = SACV_MASK(y == 2), is_known;
    if (!SACV_NAME(any_sign)(~is_square)) return x * x;
    SACV_REAL known = SACV_NAME(pow_by_products)(x, y, &is_known);
    known = SACV_BLEND_BY(is_square, x * x, known), is_known |= is_square;
    if (!SACV_NAME(any_sign)(~is_known)) return known;


    SACV_REAL size = SACV_NAME(fabs)(x), log_low, log_high = SACV_NAME(fine_log)(size, &log_low), high = y * log_high;
    SACV_REAL result = SACV_NAME(fine_exp)(high, SACV_MADD(y, log_low, SACV_NAME(product_error)(y, log_high, high)));

    /* A negative x needs an integer y, whose parity gives the sign. */
    SACV_REAL y_size = SACV_NAME(fabs)(y), rounded = y_size + SACV_ROUNDER;
    SACV_BITS unclear = SACV_MASK(rounded - SACV_ROUNDER != y_size) | SACV_EXCEEDS(y_size, SACV_PICK(0x1p51, 0x1p22));
    result = SACV_FLIP_SIGN(result, SACV_TO_BITS(x) & SACV_TO_BITS(rounded) << (SAC_REAL_BITS - 1));
    result = SACV_BLEND_BY(is_known, known, result);

    SACV_BITS rare = SACV_ABNORMAL(size) | SACV_EXCEEDS(SACV_NAME(fabs)(high), SACV_EXP_LIMIT);
    rare = (rare | (SACV_TO_BITS(x) & unclear)) & ~is_known;
    return SACV_UNLESS_RARE(pow, x, y);
}
#endif

#ifdef SAC_WANT_CBRT
/* glibc's cbrt itself is off by several ulps. */
SACV_RARE_LANES(cbrt, __builtin_cbrtl(SACV_LANE(x)), SACV_REAL x)

/* A real's bits are nearly linear in its logarithm, so they give size^(-1/3) within 4 %. A polynomial brings that to
   half the precision, and one of Newton's steps on the root itself to all of it. */
SACV_INLINE SACV_REAL SACV_NAME(cbrt)(SACV_REAL x) {
    enum { dropped = SACV_PICK(32, 10) };
    SACV_REAL size = SACV_NAME(fabs)(x), third = SACV_SPLAT(1.0 / 3);
    /* Vectors of integers have no division, so the leading bits become a real. */
    SACV_REAL leading = SACV_TO_REAL(SACV_TO_BITS(size) >> dropped | SACV_TO_BITS(SACV_ROUNDER)) - SACV_ROUNDER;
    SACV_REAL start = SACV_SPLAT((SACV_PICK(1023, 127) - 0.0496) * 4 / 3 * (SACV_LEAST_NORMAL >> dropped));
    SACV_REAL rough = SACV_TO_REAL(SACV_TO_BITS(SACV_MADD(leading, -third, start + SACV_ROUNDER)) << dropped);
    SACV_REAL error = SACV_MADD(-size * rough, rough * rough, SACV_SPLAT(1));
    SACV_REAL inverse = SACV_MADD(rough * error, SACV_CBRT_P(error), rough), square = inverse * inverse;
    SACV_REAL root = size * square, excess = SACV_NAME(product_error)(root * root, root, size);
    SACV_REAL result = SACV_FLIP_SIGN(SACV_MADD(excess, square * -third, root), SACV_TO_BITS(x));
    SACV_BITS is_tiny = SACV_TO_BITS(size) - SACV_BITS_OF(SACV_PICK(0x1p-960, 0x1p-96));
    SACV_BITS rare = (is_tiny & -SACV_TO_BITS(size)) | SACV_EXCEEDS(size, SACV_PICK(0x1p1020, 0x1p124));
    return SACV_UNLESS_RARE(cbrt, x);
}
#endif

#ifdef SAC_WANT_HYPOT
SACV_RARE_BY_LIBM_2(hypot)

/* The operands are put in order, as C wants the same bits either way round. A NaN stays in one of the two. */
SACV_INLINE SACV_REAL SACV_NAME(hypot)(SACV_REAL x, SACV_REAL y) {
    SACV_REAL a = SACV_NAME(fabs)(x), b = SACV_NAME(fabs)(y), less = SACV_NAME(min)(a, b), more = SACV_NAME(max)(b, a);
    SACV_REAL sum = SACV_MADD(more, more, less * less);
    SACV_REAL result = SACV_PICK(SACV_NAME(multiplied_sqrt), SACV_NAME(sqrt))(sum);
    SACV_BITS is_tiny = SACV_TO_BITS(more) - SACV_BITS_OF(SACV_PICK(0x1p-480, 0x1p-48));
    SACV_BITS rare = (is_tiny & -SACV_TO_BITS(more)) | SACV_TO_BITS(sum) | (SACV_TO_BITS(sum) + SACV_LEAST_NORMAL);
    return SACV_UNLESS_RARE(hypot, x, y);
}
#endif
