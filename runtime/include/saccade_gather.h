/* Gathers of eight elements under AVX-512. Lanes whose `active` is zero read nothing, and give zero. */
#ifndef SACCADE_GATHER_H
#define SACCADE_GATHER_H

typedef long long sac_offsets __attribute__((vector_size(64)));
typedef double sac_gathered_64 __attribute__((vector_size(64)));
typedef float sac_gathered_32 __attribute__((vector_size(32)));

#define SAC_ACTIVE(active) __builtin_ia32_cmpq512_mask((sac_offsets)(active), (sac_offsets){0}, 1 /* less */, -1)
#define sac_gather_64(base, offsets, active) \
    __builtin_ia32_gatherdiv8df((sac_gathered_64){0}, (const void *)(base), (sac_offsets)(offsets), SAC_ACTIVE(active), 8)
#define sac_gather_32(base, offsets, active) \
    __builtin_ia32_gatherdiv16sf((sac_gathered_32){0}, (const void *)(base), (sac_offsets)(offsets), SAC_ACTIVE(active), 4)

/* Sixteen elements of 32 bits, at offsets of 32 bits. */
typedef int sac_short_offsets __attribute__((vector_size(64)));
typedef float sac_gathered_sixteen __attribute__((vector_size(64)));

#define sac_gather_sixteen(base, offsets, active)                                                              \
    __builtin_ia32_gathersiv16sf((sac_gathered_sixteen){0}, (const void *)(base), (sac_short_offsets)(offsets), \
                                 __builtin_ia32_cmpd512_mask((sac_short_offsets)(active), (sac_short_offsets){0}, 1, -1), 4)

#endif
