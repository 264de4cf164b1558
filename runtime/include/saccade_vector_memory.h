/* Loads and stores for the type that saccade_vector.h is defining. They move bits, so they take the unsigned vector. */

#define SACV_MOVER(name) SACV_JOIN(sac_##name##_u, SACV_SHAPE)

#if SAC_LANES * SAC_REAL_BITS == 512 && defined __AVX512F__
#define SACV_SIZED(wide, narrow) SACV_PICK(__builtin_ia32_##wide##512_mask, __builtin_ia32_##narrow##512_mask)
#define SACV_MASKED(name) SACV_SIZED(name##upd, name##ups)
#elif SAC_LANES * SAC_REAL_BITS == 256 && defined __AVX512VL__
#define SACV_SIZED(wide, narrow) SACV_PICK(__builtin_ia32_##wide##256_mask, __builtin_ia32_##narrow##256_mask)
#define SACV_MASKED(name) SACV_SIZED(name##upd, name##ups)
#elif SAC_LANES * SAC_REAL_BITS == 256 && defined __AVX2__
#define SACV_PERMUTE __builtin_ia32_permvarsf256
#define SACV_WORD_SIGNS __builtin_ia32_movmskps256
#define SACV_MASKED_LOAD __builtin_ia32_maskloadps256
#elif SAC_LANES * SAC_REAL_BITS == 128 && defined __AVX2__
#define SACV_PERMUTE __builtin_ia32_vpermilvarps
#define SACV_WORD_SIGNS __builtin_ia32_movmskps
#define SACV_MASKED_LOAD __builtin_ia32_maskloadps
#endif

/* AVX2 moves lanes of either size as 32-bit words. */
#ifdef SACV_PERMUTE
#define SACV_WORDS(element) element __attribute__((vector_size(SAC_LANES * SAC_REAL_BITS / 8)))
#if SAC_LANES * SAC_REAL_BITS == 256
#define SACV_WORD_NUMBERS ((SACV_WORDS(int)){0, 1, 2, 3, 4, 5, 6, 7})
#else
#define SACV_WORD_NUMBERS ((SACV_WORDS(int)){0, 1, 2, 3})
#endif
#endif

/* Masked accesses do not train the prefetchers of AMD's processors, and short rows may have no others. */
#define SACV_LOOK_AHEAD(address) __builtin_prefetch((const void *)((uintptr_t)(address) + 2048))

/* These two touch only the first `count` lanes; the others load as zero. */
SACV_INLINE SACV_BITS SACV_MOVER(load_first)(const void *from, int64_t count) {
#ifdef SACV_MASKED
    SACV_LOOK_AHEAD(from);
    return (SACV_BITS)SACV_MASKED(load)(from, (SACV_REAL){0}, (1u << count) - 1);
#elif defined SACV_PERMUTE
    return (SACV_BITS)SACV_MASKED_LOAD(from, SACV_WORD_NUMBERS < (int)count * (SAC_REAL_BITS / 32));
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
#elif defined SACV_PERMUTE && SAC_LANES * SAC_REAL_BITS == 256
    /* AVX2's masked store is slow on AMD's processors. */
    typedef uint32_t half __attribute__((vector_size(16)));
    union { SACV_BITS bits; half halves[2]; } whole = {bits};
    half rest = whole.halves[0];
    char *next = to;
    if (count >= SAC_LANES / 2) {
        __builtin_memcpy(next, &rest, 16);
        next += 16, rest = whole.halves[1];
    }
    if (count == SAC_LANES) __builtin_memcpy(next, &rest, 16);
    if (count & SAC_LANES / 4) {
        __builtin_memcpy(next, &rest, 8);
        next += 8, rest = (half){rest[2], rest[3], rest[2], rest[3]};
    }
    if (count & SAC_LANES / 8) __builtin_memcpy(next, &rest, 4);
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

/* Stores the lanes that are set in `chosen` one after another. It may overwrite all of the first `room` elements. */
SACV_INLINE void SACV_MOVER(append)(void *to, SACV_BITS bits, SACV_BITS chosen, int64_t room) {
    (void)room;
#ifdef SACV_PERMUTE
    if (__builtin_expect(room >= SAC_LANES, 1)) {
        int numbers = (int)sac_set_bits[SACV_WORD_SIGNS((SACV_WORDS(float))chosen)];
        SACV_WORDS(float) packed = SACV_PERMUTE((SACV_WORDS(float))bits, numbers >> 4 * SACV_WORD_NUMBERS);
        __builtin_memcpy(to, &packed, sizeof packed);
        return;
    }
#endif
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
#undef SACV_MASKED_LOAD
#undef SACV_PERMUTE
#undef SACV_WORD_SIGNS
#undef SACV_WORDS
#undef SACV_WORD_NUMBERS
#undef SACV_LOOK_AHEAD
#undef SACV_STREAM
