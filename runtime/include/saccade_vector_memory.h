/* Loads and stores for the type that saccade_vector.h is defining. They move bits, so they take the unsigned vector. */

#define SACV_MOVER(name) SACV_JOIN(sac_##name##_u, SACV_SHAPE)

#if SAC_LANES * SAC_REAL_BITS == 512 && defined __AVX512F__
#define SACV_SIZED(wide, narrow) SACV_PICK(__builtin_ia32_##wide##512_mask, __builtin_ia32_##narrow##512_mask)
#define SACV_MASKED(name) SACV_SIZED(name##upd, name##ups)
#elif SAC_LANES * SAC_REAL_BITS == 256 && defined __AVX512VL__
#define SACV_SIZED(wide, narrow) SACV_PICK(__builtin_ia32_##wide##256_mask, __builtin_ia32_##narrow##256_mask)
#define SACV_MASKED(name) SACV_SIZED(name##upd, name##ups)
#endif

/* Masked accesses do not train the prefetchers of AMD's processors, and short rows may have no others. */
#define SACV_LOOK_AHEAD(address) __builtin_prefetch((const void *)((uintptr_t)(address) + 2048))

/* These two touch only the first `count` lanes; the others load as zero. */
SACV_INLINE SACV_BITS SACV_MOVER(load_first)(const void *from, int64_t count) {
#ifdef SACV_MASKED
    SACV_LOOK_AHEAD(from);
    return (SACV_BITS)SACV_MASKED(load)(from, (SACV_REAL){0}, (1u << count) - 1);
#else
    SACV_BITS bits = {0};
    __builtin_memcpy(&bits, from, count * sizeof(SACV_WORD));
    return bits;
#endif
}

SACV_INLINE void SACV_MOVER(store_first)(void *to, SACV_BITS bits, int64_t count) {
#ifdef SACV_MASKED
    SACV_LOOK_AHEAD(to);
    SACV_MASKED(store)(to, (SACV_REAL)bits, (1u << count) - 1);
#else
    __builtin_memcpy(to, &bits, count * sizeof(SACV_WORD));
#endif
}

#ifdef SACV_MASKED
/* Stores the lanes whose bits are set in `lanes`. The others may lie outside the array, so the address is a number. */
SACV_INLINE void SACV_MOVER(store_some)(uintptr_t to, SACV_BITS bits, unsigned lanes) {
    SACV_MASKED(store)((void *)to, (SACV_REAL)bits, lanes);
}
#endif

/* Stores the lanes that are set in `chosen` one after another. */
SACV_INLINE void SACV_MOVER(append)(void *to, SACV_BITS bits, SACV_BITS chosen) {
#ifdef SACV_MASKED
    typedef SACV_PICK(long long, int) signed_bits __attribute__((vector_size(sizeof bits)));
    unsigned lanes = SACV_SIZED(cmpq, cmpd)((signed_bits)chosen, (signed_bits){0}, 1 /* less */, -1);
    /* Compressing straight to memory is slow on AMD's processors. */
    SACV_REAL packed = SACV_SIZED(compressdf, compresssf)((SACV_REAL)bits, (SACV_REAL)bits, lanes);
    SACV_MASKED(store)(to, packed, (1u << __builtin_popcount(lanes)) - 1);
#else
    SAC_APPEND_LANES((SACV_WORD *)to, bits, chosen, SAC_LANES);
#endif
}

#if SAC_LANES * SAC_REAL_BITS == 512 && defined __AVX512F__ || SAC_LANES * SAC_REAL_BITS == 256 && defined __AVX__
#define SACV_STREAM "vmovntps %1, %0"
#endif

/* Goes past the caches if asked to, where the processor and the address allow. sac_finish_streams must follow. */
SACV_INLINE void SACV_MOVER(stream)(void *to, SACV_BITS bits, bool bypasses) {
#ifdef SACV_STREAM
    if (__builtin_expect(bypasses, 0) && (uintptr_t)to % sizeof bits == 0) {
        __asm__(SACV_STREAM : "=m"(*(SACV_BITS *)to) : "v"(bits));
        return;
    }
#endif
    typedef SACV_BITS anywhere __attribute__((aligned(1)));
    *(anywhere *)to = bits;
}

#undef SACV_MOVER
#undef SACV_SIZED
#undef SACV_MASKED
#undef SACV_LOOK_AHEAD
#undef SACV_STREAM
