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

SAC_INLINE sac_gathered_64 sac_gathered_doubles(const void *base, int64_t size, sac_offsets offsets, sac_offsets active) {
    if (size <= 16) return (sac_gathered_64)((sac_offsets)SAC_LOOK_UP(sac_gathered_64, pd, base, size, offsets) & active);
    return __builtin_ia32_gatherdiv8df((sac_gathered_64){0}, base, offsets, SAC_ACTIVE(active), 8);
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
