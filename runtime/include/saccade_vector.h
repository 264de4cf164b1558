/* Operations on one vector type. Include this after saccade_support.h, once for each type:

       #define SAC_LANES 4
       #define SAC_REAL_BITS 64
       #define SAC_WANT_EXP          (optional; saccade_elementary.h lists the others)
       #include "saccade_vector.h"

   Given the types f64x4, i64x4 and u64x4, this defines sac_sqrt_f64x4, and likewise floor, ceil, fabs, min, max
   and the wanted functions; the mask tests sac_any_i64x4 and sac_all_i64x4; and what saccade_vector_memory.h has.
   One lane needs no types, and gives sac_sqrt_f64 and so on, on scalars. The parameters are undefined at the end. */

/* These macros read the parameters when they are used, so one definition serves every inclusion. */
#ifndef SACCADE_VECTOR_H
#define SACCADE_VECTOR_H

#include <stdbool.h>
#include <stdint.h>

#define SACV_PASTE(a, b) a##b
#define SACV_JOIN(a, b) SACV_PASTE(a, b)
#define SACV_PICK_64(for_double, for_float) for_double
#define SACV_PICK_32(for_double, for_float) for_float
#define SACV_PICK(for_double, for_float) SACV_JOIN(SACV_PICK_, SAC_REAL_BITS)(for_double, for_float)
#define SACV_NAME(name) SACV_JOIN(sac_##name##_f, SACV_SHAPE)
#define SACV_LIBM(name) SACV_PICK(__builtin_##name, __builtin_##name##f)
#define SACV_X86(name, suffix) SACV_PICK(__builtin_ia32_##name##pd##suffix, __builtin_ia32_##name##ps##suffix)
#define SACV_NEON(name) SACV_PICK(__builtin_aarch64_##name##v2df, __builtin_aarch64_##name##v4sf)
#define SACV_INLINE static inline __attribute__((always_inline, unused))
#define SACV_EACH_LANE for (int lane = 0; lane < SAC_LANES; lane++)

#define SACV_ELEMENT SACV_PICK(double, float)
#define SACV_WORD SACV_PICK(uint64_t, uint32_t)
#define SACV_FRACTION_BITS SACV_PICK(52, 23)
#define SACV_SIGN_BIT ((SACV_WORD)1 << (SAC_REAL_BITS - 1))
#define SACV_SPLAT(constant) ((SACV_ELEMENT)(constant) - (SACV_REAL){0})

#ifdef __has_builtin
#define SACV_HAS(name) __has_builtin(__builtin_##name)
#else
#define SACV_HAS(name) 0
#endif

#if defined __FMA__ || defined __ARM_FEATURE_FMA || defined __FP_FAST_FMA
#define SACV_HAS_FMA 1
#else
#define SACV_HAS_FMA 0
#endif

#endif

/* What lets one text serve for scalars and vectors. A mask's lanes are all ones or zero. */
#if SAC_LANES == 1
#define SACV_SHAPE SAC_REAL_BITS
#define SACV_REAL SACV_ELEMENT
#define SACV_BITS SACV_WORD
#define SACV_TO_BITS(x) ((union { SACV_REAL real; SACV_BITS bits; }){.real = (x)}.bits)
#define SACV_TO_REAL(x) ((union { SACV_REAL real; SACV_BITS bits; }){.bits = (x)}.real)
#define SACV_MASK(comparison) (-(SACV_BITS)(comparison))
#define SACV_LANE(x) (x)
#else
#define SACV_SHAPE SACV_JOIN(SACV_JOIN(SAC_REAL_BITS, x), SAC_LANES)
#define SACV_REAL SACV_JOIN(f, SACV_SHAPE)
#define SACV_BITS SACV_JOIN(u, SACV_SHAPE)
#define SACV_TO_BITS(x) ((SACV_BITS)(x))
#define SACV_TO_REAL(x) ((SACV_REAL)(x))
#define SACV_MASK(comparison) ((SACV_BITS)(comparison))
#define SACV_LANE(x) (x)[lane]
#endif

/* The target's instructions. Where one is missing, a portable form below takes its place.
   ROUND's mode is 9 for down and 10 for up; SIGNS gathers the lanes' top bits in an integer. */
#if SAC_LANES * SAC_REAL_BITS == 128 && defined __SSE2__
#define SACV_SQRT(x) SACV_X86(sqrt, )(x)
#define SACV_MIN(a, b) SACV_X86(min, )(a, b)
#define SACV_MAX(a, b) SACV_X86(max, )(a, b)
#define SACV_SIGNS(x) SACV_X86(movmsk, )((SACV_REAL)(x))
#ifdef __SSE4_1__
#define SACV_ROUND(x, mode) SACV_X86(round, )(x, mode)
#define SACV_BLEND(mask, a, b) SACV_X86(blendv, )(b, a, (SACV_REAL)(mask))
#endif
#ifdef __FMA__
#define SACV_FMA(a, b, c) SACV_X86(vfmadd, )(a, b, c)
#endif

#elif SAC_LANES * SAC_REAL_BITS == 256 && defined __AVX__
#define SACV_SQRT(x) SACV_X86(sqrt, 256)(x)
#define SACV_MIN(a, b) SACV_X86(min, 256)(a, b)
#define SACV_MAX(a, b) SACV_X86(max, 256)(a, b)
#define SACV_SIGNS(x) SACV_X86(movmsk, 256)((SACV_REAL)(x))
#define SACV_ROUND(x, mode) SACV_X86(round, 256)(x, mode)
#ifdef __AVX2__
#define SACV_BLEND(mask, a, b) SACV_X86(blendv, 256)(b, a, (SACV_REAL)(mask))
#endif
#ifdef __FMA__
#define SACV_FMA(a, b, c) SACV_X86(vfmadd, 256)(a, b, c)
#endif

#elif SAC_LANES * SAC_REAL_BITS == 512 && defined __AVX512F__
#define SACV_INTS SACV_PICK(long long, int) __attribute__((vector_size(64)))
#ifdef __clang__
#define SACV_SQRT(x) SACV_X86(sqrt, 512)(x, 4)
#define SACV_MIN(a, b) SACV_X86(min, 512)(a, b, 4)
#define SACV_MAX(a, b) SACV_X86(max, 512)(a, b, 4)
#else
#define SACV_SQRT(x) SACV_X86(sqrt, 512_mask)(x, x, -1, 4)
#define SACV_MIN(a, b) SACV_X86(min, 512_mask)(a, b, a, -1, 4)
#define SACV_MAX(a, b) SACV_X86(max, 512_mask)(a, b, a, -1, 4)
#endif
#define SACV_SIGNS(x) \
    SACV_PICK(__builtin_ia32_cmpq512_mask, __builtin_ia32_cmpd512_mask)((SACV_INTS)(x), (SACV_INTS){0}, 1, -1)
#define SACV_ROUND(x, mode) SACV_X86(rndscale, _mask)(x, mode, x, -1, 4)
#define SACV_FMA(a, b, c) SACV_X86(vfmadd, 512_mask)(a, b, c, -1, 4)
#define SACV_ROUGH_RSQRT(x) SACV_X86(rsqrt14, 512_mask)(x, x, -1)

#elif SAC_LANES * SAC_REAL_BITS == 128 && SACV_HAS(aarch64_fmav2df)
#define SACV_SQRT(x) SACV_NEON(sqrt)(x)
#define SACV_ROUND(x, mode) (mode == 9 ? SACV_NEON(floor)(x) : SACV_NEON(ceil)(x))
#define SACV_FMA(a, b, c) SACV_NEON(fma)(a, b, c)

#elif SAC_LANES > 1 && defined __aarch64__ && SACV_HAS(elementwise_floor)
#define SACV_ROUND(x, mode) (mode == 9 ? __builtin_elementwise_floor(x) : __builtin_elementwise_ceil(x))

#elif SAC_LANES == 1
#define SACV_MIN(a, b) (a < b ? a : b)
#define SACV_MAX(a, b) (a > b ? a : b)
#define SACV_ROUND(x, mode) (mode == 9 ? SACV_LIBM(floor)(x) : SACV_LIBM(ceil)(x))
#endif

/* Whether the top bit is set in any lane. */
SACV_INLINE bool SACV_NAME(any_sign)(SACV_BITS bits) {
#ifdef SACV_SIGNS
    return SACV_SIGNS(bits) != 0;
#elif SAC_LANES == 1
    return bits & SACV_SIGN_BIT;
#else
    union { SACV_BITS bits; uint64_t words[sizeof bits / 8]; } whole = {bits};
    uint64_t merged = 0;
    for (unsigned word = 0; word < sizeof bits / 8; word++) merged |= whole.words[word];
    return merged & SACV_PICK(0x8000000000000000, 0x8000000080000000);
#endif
}

#if SAC_LANES > 1
SACV_INLINE bool SACV_JOIN(sac_any_i, SACV_SHAPE)(SACV_JOIN(i, SACV_SHAPE) mask) {
    return SACV_NAME(any_sign)((SACV_BITS)mask);
}

SACV_INLINE int SACV_JOIN(sac_count_i, SACV_SHAPE)(SACV_JOIN(i, SACV_SHAPE) mask) {
#if defined SACV_SIGNS && defined __POPCNT__
    return __builtin_popcount(SACV_SIGNS(mask));
#else
    int count = 0;
    for (int lane = 0; lane < SAC_LANES; lane++) count -= (int)mask[lane];
    return count;
#endif
}

SACV_INLINE bool SACV_JOIN(sac_all_i, SACV_SHAPE)(SACV_JOIN(i, SACV_SHAPE) mask) {
#ifdef SACV_SIGNS
    return SACV_SIGNS(mask) == (1 << SAC_LANES) - 1;
#else
    return !SACV_NAME(any_sign)(~(SACV_BITS)mask);
#endif
}
#endif

/* `a` in the lanes where the top bit of `bits` is set, `b` in the others. */
SACV_INLINE SACV_REAL SACV_NAME(blend)(SACV_BITS bits, SACV_REAL a, SACV_REAL b) {
#ifdef SACV_BLEND
    return SACV_BLEND(bits, a, b);
#else
#if SAC_LANES == 1
    SACV_BITS mask = -(bits >> (SAC_REAL_BITS - 1));
#else
    SACV_BITS mask = (SACV_BITS)((SACV_JOIN(i, SACV_SHAPE))bits >> (SAC_REAL_BITS - 1));
#endif
    return SACV_TO_REAL((mask & SACV_TO_BITS(a)) | (~mask & SACV_TO_BITS(b)));
#endif
}

SACV_INLINE SACV_REAL SACV_NAME(fabs)(SACV_REAL x) {
#if SAC_LANES == 1
    return SACV_LIBM(fabs)(x);
#else
    return SACV_TO_REAL(SACV_TO_BITS(x) & ~SACV_SIGN_BIT);
#endif
}

SACV_INLINE SACV_REAL SACV_NAME(min)(SACV_REAL a, SACV_REAL b) {
#ifdef SACV_MIN
    return SACV_MIN(a, b);
#else
    return SACV_NAME(blend)(SACV_MASK(a < b), a, b);
#endif
}

SACV_INLINE SACV_REAL SACV_NAME(max)(SACV_REAL a, SACV_REAL b) {
#ifdef SACV_MAX
    return SACV_MAX(a, b);
#else
    return SACV_NAME(blend)(SACV_MASK(a > b), a, b);
#endif
}

/* min and max give `b` if either is NaN; these give the NaN. */
#if defined __AVX512F__ && SAC_LANES * SAC_REAL_BITS == 512 && !defined __clang__
#define SACV_KEEPING_NAN(name) SACV_X86(name, 512_mask)(a, b, a, SACV_X86(cmp, 512_mask)(a, a, 7 /* ordered */, -1, 4), 4)
#else
#define SACV_KEEPING_NAN(name) SACV_NAME(blend)(SACV_MASK(a != a), a, SACV_NAME(name)(a, b))
#endif
SACV_INLINE SACV_REAL SACV_NAME(minimum)(SACV_REAL a, SACV_REAL b) { return SACV_KEEPING_NAN(min); }
SACV_INLINE SACV_REAL SACV_NAME(maximum)(SACV_REAL a, SACV_REAL b) { return SACV_KEEPING_NAN(max); }
#undef SACV_KEEPING_NAN

SACV_INLINE SACV_REAL SACV_NAME(sqrt)(SACV_REAL x) {
#if SACV_HAS(elementwise_sqrt)
    return __builtin_elementwise_sqrt(x);
#elif defined SACV_SQRT
    return SACV_SQRT(x);
#else
    SACV_EACH_LANE SACV_LANE(x) = SACV_LIBM(sqrt)(SACV_LANE(x));
    return x;
#endif
}

/* The same bits as sqrt, by Goldschmidt's iteration and Markstein's correction, which leave the divider free. */
SACV_INLINE SACV_REAL SACV_NAME(multiplied_sqrt)(SACV_REAL x) {
#ifdef SACV_ROUGH_RSQRT
    /* Below the least, the correction would underflow. */
    SACV_BITS least = SACV_TO_BITS(SACV_SPLAT(SACV_PICK(0x1p-900, 0x1p-70)));
    SACV_BITS span = SACV_TO_BITS(SACV_SPLAT(__builtin_inf())) - least;
    if (__builtin_expect(SACV_PICK(__builtin_ia32_ucmpq512_mask, __builtin_ia32_ucmpd512_mask)(
            (SACV_INTS)(SACV_TO_BITS(x) - least), (SACV_INTS)span, 5 /* not less */, -1), 0))
        return SACV_SQRT(x);
    SACV_REAL half = SACV_SPLAT(0.5), rough = SACV_ROUGH_RSQRT(x), root = x * rough, slope = half * rough;
#pragma GCC unroll 2
    for (int step = 0; step < SACV_PICK(2, 1); step++) {
        SACV_REAL error = SACV_FMA(-root, slope, half);
        root = SACV_FMA(root, error, root);
        slope = SACV_FMA(slope, error, slope);
    }
    return SACV_FMA(SACV_FMA(-root, root, x), slope, root);
#else
    return SACV_NAME(sqrt)(x);
#endif
}

SACV_INLINE SACV_REAL SACV_NAME(floor)(SACV_REAL x) {
#ifdef SACV_ROUND
    return SACV_ROUND(x, 9);
#else
    /* From `whole` up every real is an integer, so adding it rounds the fraction away. */
    SACV_REAL whole = SACV_SPLAT((SACV_WORD)1 << SACV_FRACTION_BITS), size = SACV_NAME(fabs)(x);
    SACV_REAL nearest = SACV_TO_REAL(SACV_TO_BITS(size + whole - whole) | (SACV_TO_BITS(x) & SACV_SIGN_BIT));
    SACV_REAL excess = SACV_TO_REAL(SACV_MASK(nearest > x) & SACV_TO_BITS(SACV_SPLAT(1)));
    return SACV_NAME(blend)(SACV_MASK(size < whole), nearest - excess, x);
#endif
}

SACV_INLINE SACV_REAL SACV_NAME(ceil)(SACV_REAL x) {
#ifdef SACV_ROUND
    return SACV_ROUND(x, 10);
#else
    return -SACV_NAME(floor)(-x);
#endif
}

/* a * b + c, fused exactly when the target can, so that the width changes no result. */
SACV_INLINE SACV_REAL SACV_NAME(madd)(SACV_REAL a, SACV_REAL b, SACV_REAL c) {
#if !SACV_HAS_FMA
    return a * b + c;
#elif SACV_HAS(elementwise_fma)
    return __builtin_elementwise_fma(a, b, c);
#elif defined SACV_FMA
    return SACV_FMA(a, b, c);
#else
    SACV_EACH_LANE SACV_LANE(c) = SACV_LIBM(fma)(SACV_LANE(a), SACV_LANE(b), SACV_LANE(c));
    return c;
#endif
}

#include "saccade_elementary.h"

#if SAC_LANES > 1
#include "saccade_vector_memory.h"
#endif

#undef SACV_SHAPE
#undef SACV_REAL
#undef SACV_BITS
#undef SACV_TO_BITS
#undef SACV_TO_REAL
#undef SACV_MASK
#undef SACV_LANE
#undef SACV_INTS
#undef SACV_SQRT
#undef SACV_MIN
#undef SACV_MAX
#undef SACV_SIGNS
#undef SACV_ROUND
#undef SACV_BLEND
#undef SACV_FMA
#undef SACV_ROUGH_RSQRT
#undef SAC_LANES
#undef SAC_REAL_BITS
