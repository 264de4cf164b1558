/* The minimum and maximum of vectors of integers, which gcc would find by a comparison and a blend.
   SAC_EXTREME(max, >, u, b, 256, x, y) takes unsigned bytes in 256 bits. The sizes of lanes are b, w, d and q, and
   a vector that fills no register has 0 bits. */
#ifndef SACCADE_EXTREMES_H
#define SACCADE_EXTREMES_H

#define SAC_EXTREME(name, beats, sign, size, bits, x, y)                                              \
    ({                                                                                                \
        __auto_type sac_x = (x);                                                                      \
        __auto_type sac_y = (y);                                                                      \
        typedef SAC_LANE_##size sac_plain __attribute__((vector_size(sizeof sac_x), unused));         \
        (__typeof__(sac_x))SAC_EXTREME_##size(bits)(__builtin_ia32_p##name##sign##size##bits, name, beats); \
    })

#define SAC_LANE_b char
#define SAC_LANE_w short
#define SAC_LANE_d int
#define SAC_LANE_q long long

#define SAC_EXTREME_PLAIN(builtin, name, beats) builtin((sac_plain)sac_x, (sac_plain)sac_y)
#define SAC_EXTREME_MASKED(builtin, name, beats) builtin##_mask((sac_plain)sac_x, (sac_plain)sac_y, (sac_plain)sac_x, -1)
#if __has_builtin(__builtin_elementwise_min)
#define SAC_EXTREME_PORTABLE(builtin, name, beats) __builtin_elementwise_##name(sac_x, sac_y)
#else
#define SAC_EXTREME_PORTABLE(builtin, name, beats) \
    (((sac_plain)(sac_x beats sac_y) & (sac_plain)sac_x) | (~(sac_plain)(sac_x beats sac_y) & (sac_plain)sac_y))
#endif

#define SAC_EXTREME_b(bits) SAC_EXTREME_IN_##bits
#define SAC_EXTREME_w(bits) SAC_EXTREME_IN_##bits
#define SAC_EXTREME_d(bits) SAC_EXTREME_IN_##bits
#define SAC_EXTREME_q(bits) SAC_EXTREME_LONG_##bits

#define SAC_EXTREME_IN_0 SAC_EXTREME_PORTABLE
#define SAC_EXTREME_LONG_0 SAC_EXTREME_PORTABLE
#define SAC_EXTREME_LONG_128 SAC_EXTREME_PORTABLE
#define SAC_EXTREME_LONG_256 SAC_EXTREME_PORTABLE
#define SAC_EXTREME_LONG_512 SAC_EXTREME_IN_512

#if defined __SSE4_1__ && !defined __clang__
#define SAC_EXTREME_IN_128 SAC_EXTREME_PLAIN
#else
#define SAC_EXTREME_IN_128 SAC_EXTREME_PORTABLE
#endif
#if defined __AVX2__ && !defined __clang__
#define SAC_EXTREME_IN_256 SAC_EXTREME_PLAIN
#else
#define SAC_EXTREME_IN_256 SAC_EXTREME_PORTABLE
#endif
#if defined __AVX512BW__ && !defined __clang__
#define SAC_EXTREME_IN_512 SAC_EXTREME_MASKED
#else
#define SAC_EXTREME_IN_512 SAC_EXTREME_PORTABLE
#endif

#endif
