/* Gathers under AVX-512, from the `size` elements at `base`. Lanes whose `active` is zero read nothing, and give zero.
   A table that fits two registers is loaded whole and permuted, which is several times as fast. */
#ifndef SACCADE_GATHER_H
#define SACCADE_GATHER_H

typedef long long sac_offsets __attribute__((vector_size(64)));
typedef int sac_short_offsets __attribute__((vector_size(64)));
typedef double sac_gathered_64 __attribute__((vector_size(64)));
typedef float sac_gathered_32 __attribute__((vector_size(32)));
typedef float sac_gathered_sixteen __attribute__((vector_size(64)));

#ifdef __clang__
#define SAC_PERMUTE(suffix, low, high, offsets) __builtin_ia32_vpermi2var##suffix##512(low, offsets, high)
#else
#define SAC_PERMUTE(suffix, low, high, offsets) __builtin_shuffle(low, high, offsets)
#endif

/* The second half may lie outside the array, so its address is made from a number. */
#define SAC_LOOK_UP(type, suffix, base, size, offsets)                                                       \
    SAC_PERMUTE(suffix, __builtin_ia32_loadu##suffix##512_mask(base, (type){0}, (1ul << (size)) - 1),        \
                __builtin_ia32_loadu##suffix##512_mask((const void *)((uintptr_t)(base) + 64), (type){0},    \
                                                       ((1ul << (size)) - 1) >> 64 / sizeof((type){0}[0])), \
                offsets)

#define SAC_ACTIVE(active) __builtin_ia32_cmpq512_mask(active, (sac_offsets){0}, 1 /* less */, -1)

/* The elements may be of any type of their size. */
typedef double sac_any_64 __attribute__((may_alias));
typedef double sac_any_pair __attribute__((vector_size(16), aligned(8), may_alias));

SAC_INLINE sac_gathered_64 sac_gathered_doubles(const void *base, int64_t size, sac_offsets offsets, sac_offsets active) {
    if (size <= 16) return (sac_gathered_64)((sac_offsets)SAC_LOOK_UP(sac_gathered_64, pd, base, size, offsets) & active);
#if defined __znver3__ || defined __znver4__ || defined __znver5__
    /* On these the instruction takes nearly twice as long as eight loads from the cache, but overlaps more of those that miss it. */
    if (size <= 1 << 17) {
        const sac_any_64 *all = base;
        sac_offsets at = offsets & active;
        sac_gathered_64 lanes = {all[at[0]], all[at[1]], all[at[2]], all[at[3]], all[at[4]], all[at[5]], all[at[6]], all[at[7]]};
        return (sac_gathered_64)((sac_offsets)lanes & active);
    }
#endif
    return __builtin_ia32_gatherdiv8df((sac_gathered_64){0}, base, offsets, SAC_ACTIVE(active), 8);
}

typedef struct { sac_gathered_64 first, second; } sac_gathered_pairs;

/* The pairs at every second offset. The compilers have no built-in for this in common. */
SAC_INLINE sac_gathered_64 sac_four_pairs(const sac_any_64 *all, sac_offsets at, int first) {
    sac_gathered_64 pairs;
#define SAC_PAIR(number) "m"(*(const sac_any_pair *)(all + at[first + 2 * number]))
    __asm__("vbroadcastf32x4 %1, %0" : "=v"(pairs) : SAC_PAIR(0));
    __asm__("vinsertf32x4 $1, %1, %0, %0" : "+v"(pairs) : SAC_PAIR(1));
    __asm__("vinsertf32x4 $2, %1, %0, %0" : "+v"(pairs) : SAC_PAIR(2));
    __asm__("vinsertf32x4 $3, %1, %0, %0" : "+v"(pairs) : SAC_PAIR(3));
#undef SAC_PAIR
    return pairs;
}

/* The elements at `offsets`, and the next ones. A lane for which either lies outside is yet to fail its check, and gives anything. */
SAC_INLINE sac_gathered_pairs sac_gather_pairs(const void *base, int64_t size, sac_offsets offsets, sac_offsets active) {
    if (size <= 16)
        return (sac_gathered_pairs){sac_gathered_doubles(base, size, offsets, active), sac_gathered_doubles(base, size, offsets + 1, active)};
    typedef unsigned long long places __attribute__((vector_size(64)));
    sac_offsets at = offsets & (sac_offsets)((places)offsets < (unsigned long long)size - 1);
    sac_gathered_64 even = sac_four_pairs(base, at, 0), odd = sac_four_pairs(base, at, 1);
    return (sac_gathered_pairs){(sac_gathered_64)((sac_offsets)SAC_SHUFFLE(even, odd, 0, 8, 2, 10, 4, 12, 6, 14) & active),
                                (sac_gathered_64)((sac_offsets)SAC_SHUFFLE(even, odd, 1, 9, 3, 11, 5, 13, 7, 15) & active)};
}

SAC_INLINE sac_gathered_32 sac_gathered_floats(const void *base, int64_t size, sac_offsets offsets, sac_offsets active) {
    if (size <= 32) {
        /* The low half of each offset picks the element, and the conversion keeps that half. */
        typedef int ints __attribute__((vector_size(32)));
        sac_offsets pairs = (sac_offsets)SAC_LOOK_UP(sac_gathered_sixteen, ps, base, size, (sac_short_offsets)offsets);
        return (sac_gathered_32)__builtin_convertvector(pairs & active, ints);
    }
    return __builtin_ia32_gatherdiv16sf((sac_gathered_32){0}, base, offsets, SAC_ACTIVE(active), 4);
}

SAC_INLINE sac_gathered_sixteen sac_gathered_sixteen_floats(const void *base, int64_t size, sac_short_offsets offsets,
                                                            sac_short_offsets active) {
    if (size <= 32)
        return (sac_gathered_sixteen)((sac_short_offsets)SAC_LOOK_UP(sac_gathered_sixteen, ps, base, size, offsets) & active);
    return __builtin_ia32_gathersiv16sf((sac_gathered_sixteen){0}, base, offsets,
                                        __builtin_ia32_cmpd512_mask(active, (sac_short_offsets){0}, 1 /* less */, -1), 4);
}

/* Eight elements of 64 or of 32 bits, and sixteen of 32 bits at offsets of 32 bits. */
#define sac_gather_64(base, size, offsets, active) sac_gathered_doubles(base, size, (sac_offsets)(offsets), (sac_offsets)(active))
#define sac_gather_32(base, size, offsets, active) sac_gathered_floats(base, size, (sac_offsets)(offsets), (sac_offsets)(active))
#define sac_gather_sixteen(base, size, offsets, active) \
    sac_gathered_sixteen_floats(base, size, (sac_short_offsets)(offsets), (sac_short_offsets)(active))

#endif
