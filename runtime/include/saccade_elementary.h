/* The C library's functions, for the type that saccade_vector.h is defining: sac_exp_f64x4 if SAC_WANT_EXP is
   defined, and so on. The headers that this one includes hold a family each.

   Each function reduces its argument and evaluates a polynomial, with no table. One test then sends the rare lanes,
   those with the top bit set in `rare`, to a function out of line that leaves the other lanes as they are. A lane's
   result never depends on its neighbours, so scalars and vectors of every width give the same bits. */

#ifndef SACCADE_ELEMENTARY_H
#define SACCADE_ELEMENTARY_H

#include "saccade_constants.h"

#define SACV_MADD SACV_NAME(madd)
#define SACV_BLEND_BY SACV_NAME(blend)
#define SACV_IF_LESS SACV_NAME(if_less)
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

/* Defines the function that replaces the rare lanes of `result` with the C library's answer. */
#define SACV_RARE_LANES(name, answer, ...)                                                               \
    SACV_OUT_OF_LINE SACV_REAL SACV_NAME(name##_rare)(SACV_REAL result, SACV_BITS rare, __VA_ARGS__) { \
        SACV_EACH_LANE if (SACV_LANE(rare) & SACV_SIGN_BIT) SACV_LANE(result) = answer;                  \
        return result;                                                                                   \
    }
#define SACV_RARE_BY_LIBM(name) SACV_RARE_LANES(name, SACV_LIBM(name)(SACV_LANE(x)), SACV_REAL x)
#define SACV_RARE_BY_LIBM_2(name) \
    SACV_RARE_LANES(name, SACV_LIBM(name)(SACV_LANE(x), SACV_LANE(y)), SACV_REAL x, SACV_REAL y)
#define SACV_UNLESS_RARE(name, ...) (SACV_IS_RARE(rare) ? SACV_NAME(name##_rare)(result, rare, __VA_ARGS__) : result)

/* x in the lanes of the mask, and zero in the others. */
#define SACV_ONLY(mask, x) SACV_TO_REAL((mask) & SACV_TO_BITS(x))

#endif

/* a < b ? then : otherwise. Under AVX-512, gcc makes masked instructions only of these builtins. */
SACV_INLINE SACV_REAL SACV_NAME(if_less)(SACV_REAL a, SACV_REAL b, SACV_REAL then, SACV_REAL otherwise) {
#if SAC_LANES * SAC_REAL_BITS == 512 && defined __AVX512F__ && !defined __clang__
    return SACV_X86(blendm, _512_mask)(otherwise, then, SACV_X86(cmp, 512_mask)(a, b, 17 /* less */, -1, 4));
#else
    return SACV_NAME(blend)(SACV_MASK(a < b), then, otherwise);
#endif
}

#if defined SAC_WANT_POW || defined SAC_WANT_EXP10 || defined SAC_WANT_ERFC || defined SAC_WANT_CBRT || \
    defined SAC_WANT_FMOD || defined SAC_WANT_REMAINDER || defined SAC_WANT_TGAMMA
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
#endif

#include "saccade_exact.h"
#include "saccade_exponential.h"
#include "saccade_logarithm.h"
#include "saccade_power.h"
#include "saccade_trigonometry.h"
#include "saccade_special.h"

#undef SAC_WANT_ACOS
#undef SAC_WANT_ACOSH
#undef SAC_WANT_ASIN
#undef SAC_WANT_ASINH
#undef SAC_WANT_ATAN
#undef SAC_WANT_ATAN2
#undef SAC_WANT_ATANH
#undef SAC_WANT_CBRT
#undef SAC_WANT_COPYSIGN
#undef SAC_WANT_COS
#undef SAC_WANT_COSH
#undef SAC_WANT_ERF
#undef SAC_WANT_ERFC
#undef SAC_WANT_EXP
#undef SAC_WANT_EXP10
#undef SAC_WANT_EXP2
#undef SAC_WANT_EXPM1
#undef SAC_WANT_FMA
#undef SAC_WANT_FMOD
#undef SAC_WANT_HYPOT
#undef SAC_WANT_LOG
#undef SAC_WANT_LOG10
#undef SAC_WANT_LOG1P
#undef SAC_WANT_LOG2
#undef SAC_WANT_LOGB
#undef SAC_WANT_POW
#undef SAC_WANT_REMAINDER
#undef SAC_WANT_RINT
#undef SAC_WANT_ROUND
#undef SAC_WANT_SCALB
#undef SAC_WANT_SIN
#undef SAC_WANT_SINH
#undef SAC_WANT_TAN
#undef SAC_WANT_TANH
#undef SAC_WANT_TGAMMA
#undef SAC_WANT_TRUNC
