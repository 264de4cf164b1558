/* Small operations that generated code is written in. */
#ifndef SACCADE_SUPPORT_H
#define SACCADE_SUPPORT_H

#include "saccade.h"

#define SAC_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define SAC_HIDDEN __attribute__((visibility("hidden")))
/* A copy of a parallel loop's body in its caller would only slow the C compiler. */
#define SAC_BLOCKS SAC_HIDDEN __attribute__((noinline))
/* Holds a global object. Each host thread has its own, and no parallel region touches one. */
#define SAC_GLOBAL SAC_HIDDEN __thread
#define SAC_QUOTE_(text) #text
#define SAC_QUOTE(text) SAC_QUOTE_(text)
/* Binds a declaration to a C symbol, whatever else declares that name. */
#define SAC_SYMBOL(name) __asm__(SAC_QUOTE(__USER_LABEL_PREFIX__) name)

/* SAC_SHUFFLE(a, b, LANE...) is __builtin_shufflevector, which gcc has only from 12. The lanes of `b` are numbered
   after those of `a`. The result has at most as many lanes as `a`, and no LANE is -1. */
#if __has_builtin(__builtin_shufflevector)
#define SAC_SHUFFLE __builtin_shufflevector
#else
#define SAC_SHUFFLE(a, b, ...)                                                                                  \
    ({                                                                                                          \
        __auto_type sac_lanes = (a);                                                                            \
        enum { sac_bytes = sizeof((char[]){__VA_ARGS__}) * sizeof sac_lanes[0] };                               \
        typedef __typeof__(sac_lanes[0]) sac_picked __attribute__((vector_size(sac_bytes)));                    \
        typedef __typeof__((sac_lanes == sac_lanes)[0]) sac_order __attribute__((vector_size(sizeof sac_lanes))); \
        (union { __typeof__(sac_lanes) all; sac_picked first; }){                                               \
            __builtin_shuffle(sac_lanes, b, (sac_order){__VA_ARGS__})}.first;                                   \
    })
#endif

/* A vector whose origin gcc cannot see. It would otherwise load the lanes of a shuffle one by one, to widen them. */
#if defined __x86_64__ && !defined __clang__
#define SAC_OPAQUE(vector) ({ __auto_type sac_whole = (vector); __asm__("" : "+v"(sac_whole)); sac_whole; })
#else
#define SAC_OPAQUE(vector) (vector)
#endif

/* Stores the lanes that are set in `chosen` one after another, without a branch: the others go to a dummy. */
#define SAC_APPEND_LANES(to, elements, chosen, count)                                    \
    do {                                                                                 \
        __typeof__(*(to)) sac_dummy;                                                     \
        uintptr_t sac_next = (uintptr_t)(to);                                            \
        _Pragma("GCC unroll 8") for (int lane = 0; lane < (count); lane++) {             \
            uintptr_t sac_mask = (intptr_t)(int8_t)(chosen)[lane];                       \
            uintptr_t sac_place = (sac_next & sac_mask) | ((uintptr_t)&sac_dummy & ~sac_mask); \
            *(__typeof__(&sac_dummy))sac_place = (elements)[lane];                       \
            sac_next += sizeof sac_dummy & sac_mask;                                     \
        }                                                                                \
    } while (0)

/* A number of elements; negative once it has overflowed. */
SAC_INLINE int64_t sac_times(int64_t a, int64_t b) {
    int64_t product;
    if (a == 0 || b == 0) return 0;
    return a < 0 || b < 0 || __builtin_mul_overflow(a, b, &product) ? -1 : product;
}

/* The remainder with the sign of the divisor. Indices are mostly within a period of the range. */
SAC_INLINE int64_t sac_mod(int64_t a, int64_t b) {
    if (b > 0) {
        int64_t near = a < 0 ? a + b : a >= b ? a - b : a;
        if ((uint64_t)near < (uint64_t)b) return near;
    } else if (b >= -1) {
        return b == 0 ? a : 0;
    }
    int64_t rest = a % b;
    return rest != 0 && (rest ^ b) < 0 ? rest + b : rest;
}

/* Reals to integers: they saturate, and NaN gives 0. */
SAC_INLINE int64_t sac_to_signed(double x, int64_t least, int64_t greatest) {
    if (SAC_UNLIKELY(!(x > (double)least && x < (double)greatest))) return x < 0 ? least : x > 0 ? greatest : 0;
    return (int64_t)x;
}

SAC_INLINE uint64_t sac_to_unsigned(double x, uint64_t greatest) {
    return x >= (double)greatest ? greatest : x > 0 ? (uint64_t)x : 0;
}

/* Small loops run often, so these two spare a single block the calls of the runtime. */
SAC_INLINE int64_t sac_cut(int64_t *height, int64_t *width, int64_t *across, int64_t rows, int64_t columns,
                           int64_t cycles, int64_t block_cycles, int64_t step, int64_t side) {
    int64_t blocks = 1;
    *height = rows, *width = columns, *across = 1;
    if ((rows | columns | cycles) >> 20 || rows * columns * cycles >= block_cycles) {
        int64_t grid[3];
        blocks = sac_cut_grid(grid, rows, columns, cycles, block_cycles, step, side);
        *height = grid[0], *width = grid[1], *across = grid[2];
    }
    return blocks;
}

SAC_INLINE void sac_run_blocks(void (*run)(void *, int64_t, int64_t), void *env, int64_t blocks, int64_t work, bool uneven) {
    if (blocks == 1 && !sac_is_eager) run(env, 0, 1);
    else sac_parallel(run, env, blocks, work, uneven);
}

/* `a < b ? a : b` and `a > b ? a : b`. After a test for NaN, GCC would make these branches, which data mispredicts. */
#ifdef __AVX__
#define SAC_CHOOSE(instruction, beats) __asm__("v" instruction " %2, %1, %0" : "=x"(a) : "x"(a), "x"(b))
#elif defined __SSE2__
#define SAC_CHOOSE(instruction, beats) __asm__(instruction " %1, %0" : "+x"(a) : "x"(b))
#else
#define SAC_CHOOSE(instruction, beats) a = a beats b ? a : b
#endif
SAC_INLINE double sac_least_f64(double a, double b) { SAC_CHOOSE("minsd", <); return a; }
SAC_INLINE double sac_greatest_f64(double a, double b) { SAC_CHOOSE("maxsd", >); return a; }
SAC_INLINE float sac_least_f32(float a, float b) { SAC_CHOOSE("minss", <); return a; }
SAC_INLINE float sac_greatest_f32(float a, float b) { SAC_CHOOSE("maxss", >); return a; }

/* Orders the stores that went past the caches before all later ones. */
SAC_INLINE void sac_finish_streams(void) {
#ifdef __SSE2__
    __asm__ volatile("sfence" ::: "memory");
#endif
}

/* An empty array may have no storage, and memmove takes no null pointer. */
SAC_INLINE void sac_copy(void *to, const void *from, int64_t bytes) {
    if (bytes > 0) __builtin_memmove(to, from, (size_t)bytes);
}

__attribute__((noinline, unused))
static sac_array sac_duplicate(sac_array array, int64_t count, int64_t size, const char *site) {
    sac_array copy = sac_allocate(count, size, site);
    sac_copy_array(copy.data, array.data, count * size);
    sac_release(array);
    return copy;
}

__attribute__((noinline, unused))
static sac_array sac_relocate(sac_array array, const void *kept, int64_t kept_bytes, int64_t count, int64_t size,
                              const char *site) {
    sac_array moved = sac_allocate(count, size, site);
    if (kept_bytes > 0) sac_copy_array(moved.data, kept, kept_bytes);
    sac_release(array);
    return moved;
}

/* An array of `count` elements that starts with `kept` of the `length` in `array`, from `first` on. It moves to a
   buffer with room to grow if it does not fit, and to a smaller one if it would leave most of a large one idle.
   With `may_share`, all elements are kept ones, so the result can be a view of an array that has other holders. */
SAC_INLINE sac_array sac_resize(sac_array array, bool may_share, int64_t length, int64_t first, int64_t kept, int64_t count,
                                int64_t size, const char *site) {
    enum { SPARE_BYTES = 256, IDLE_BYTES = 4096 };
    sac_array rest = array;
    if (kept > 0) rest.data = (char *)array.data + first * size;
    bool is_busy = count >= length / 4 || length * size <= IDLE_BYTES;
        if ((may_share || sac_is_unique(array)) && count >= 0 && count < INT64_MAX / 2) {
        bool fits = count <= kept || count <= sac_room(rest) / size;
        if (fits && is_busy) return rest;
        if (!fits) count += count / 2 + SPARE_BYTES / size;
    }
    return sac_relocate(array, rest.data, kept * size, count, size, site);
}

/* A loop keeps a dead buffer in a spare, for its next turn to use instead of allocating. */
SAC_INLINE bool sac_park(sac_array *spare, sac_array array) {
    if (spare->owner || !sac_is_unique(array)) return false;
    *spare = array;
    return true;
}

SAC_INLINE sac_array sac_take(sac_array *spare) {
    sac_array array = *spare;
    spare->owner = NULL;
    return array;
}

SAC_INLINE sac_array sac_share(sac_array array) {
    sac_retain(array);
    return array;
}

#endif
