/* The interface between compiled SaC code and its runtime. A site is "file.sac:LINE:COLUMN", followed by a line for
   each call that was expanded in place around it. */
#ifndef SACCADE_H
#define SACCADE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Also in code that is optimised lightly. */
#define SAC_INLINE static inline __attribute__((always_inline))

/* The rest of a buffer is the runtime's. */
typedef struct sac_buffer { int64_t count; } sac_buffer;

/* An array, a view or an opaque value. Without an owner it is constant, foreign or frozen:
   never counted, never unique. */
typedef struct { sac_buffer *owner; void *data; } sac_array;

/* Uninitialised, 64-byte aligned, with a count of 1. A negative `count` stands for an overflow. */
sac_array sac_allocate(int64_t count, int64_t element_size, const char *site);
/* The same, but all bits are zero. A large array takes time and memory only for the pages that are written. */
sac_array sac_allocate_zeroed(int64_t count, int64_t element_size, const char *site);
/* Like sac_allocate, but the statistics count it in peak_bytes only. */
sac_array sac_scratch(int64_t count, int64_t element_size, const char *site);
/* How many bytes its buffer has from the array's first element on. It must have an owner. */
int64_t sac_room(sac_array array);
/* Counts references to an external's result. `destroy` may be NULL. */
sac_array sac_adopt(void *pointer, void (*destroy)(void *));
/* Any thread may free a buffer, during or after the call that made it. */
void sac_free(sac_buffer *buffer);

/* Like memcpy, but on all threads. */
void sac_copy_array(void *to, const void *from, int64_t bytes);

SAC_INLINE void sac_retain(sac_array array) {
    if (array.owner) array.owner->count++;
}

SAC_INLINE void sac_release(sac_array array) {
    if (array.owner && --array.owner->count == 0) sac_free(array.owner);
}

SAC_INLINE bool sac_is_unique(sac_array array) {
    return array.owner && array.owner->count == 1;
}

enum {
    SAC_BOOL, SAC_CHAR, SAC_I8, SAC_I16, SAC_I32, SAC_I64, SAC_U8, SAC_U16, SAC_U32, SAC_U64,
    SAC_F32, SAC_F64, SAC_STRING, SAC_INTS, SAC_POINTER
};

/* Both reals are in `d`. For SAC_INTS, `p` points to `length` int32_t. */
typedef struct {
    int32_t kind;
    int32_t length;
    union { int64_t i; double d; const void *p; };
} sac_value;

/* Each {} in the message takes a value. Returns to the enclosing sac_run or sac_call. */
__attribute__((noreturn, cold))
void sac_fail(const char *site, const char *message, const sac_value *values, int64_t count);
/* The user's call, which errors name when their own site is NULL. */
extern __thread const char *sac_current_site;

SAC_INLINE void sac_set_site(const char *site) {
    sac_current_site = site;
}

/* Adds a call, whose text starts with a line break, to the error that is unwinding the stack. */
__attribute__((cold, nothrow))
void sac_note_call(const char *call);

SAC_INLINE void sac_leave_call(const char *const *unfinished) {
    if (*unfinished) sac_note_call(*unfinished);
}

/* These make a call that an error within it names. Under -fexceptions only the unwinding tables know of that. The empty
   assembly keeps a call in tail position from becoming a jump, and endless recursion an endless loop. */
#define SAC_CALL_VOID(text, ...)                                                  \
    do {                                                                          \
        __attribute__((cleanup(sac_leave_call))) const char *sac_unfinished = text; \
        __VA_ARGS__;                                                              \
        __asm__ volatile("");                                                     \
        sac_unfinished = NULL;                                                    \
    } while (0)
#define SAC_CALL(text, ...)                           \
    ({                                                \
        __typeof__(__VA_ARGS__) sac_result;           \
        SAC_CALL_VOID(text, sac_result = __VA_ARGS__); \
        sac_result;                                   \
    })

extern __thread uintptr_t sac_stack_limit;

SAC_INLINE void sac_check_stack(const char *site) {
    if (__builtin_expect((uintptr_t)__builtin_frame_address(0) < sac_stack_limit, 0))
        sac_fail(site, "stack overflow: the recursion is too deep", NULL, 0);
}

/* Covers 0..blocks with calls of `run`, which must take first..last (exclusive) in rising order.
   `work` is the estimated number of cycles in all. */
void sac_parallel(void (*run)(void *env, int64_t first, int64_t last), void *env,
                  int64_t blocks, int64_t work, bool uneven);
/* Whether SACCADE_EAGER sends even a single block to the pool. */
extern bool sac_is_eager;

/* For each byte, the positions of its set bits, from the lowest, in four bits each. */
extern const uint32_t sac_set_bits[256];

/* Gives the number of blocks for rows of elements that take `cycles` each; `grid` takes their height and width, and
   how many lie across. */
int64_t sac_cut_grid(int64_t grid[3], int64_t rows, int64_t columns, int64_t cycles,
                     int64_t block_cycles, int64_t step, int64_t side);

/* Overrides every other choice of the number of threads; 0 undoes that. */
void sac_set_threads(uint32_t threads);
/* The number if neither -mt nor SAC_PARALLEL gives one; otherwise OMP_NUM_THREADS does, or each core gets one. */
void sac_set_default_threads(uint32_t threads);
#ifdef SAC_DEFAULT_THREADS
__attribute__((constructor)) static void sac_choose_threads(void) { sac_set_default_threads(SAC_DEFAULT_THREADS); }
#endif

/* NULL if this processor has the extensions that these macros of the C compiler stand for; otherwise a message. Commas
   part the macros' names. */
const char *sac_processor_problem(const char *macros);
#ifndef SAC_EXTENSIONS
#define SAC_EXTENSIONS ""
#endif

SAC_INLINE void sac_check_processor(void) {
    const char *problem = sac_processor_problem(SAC_EXTENSIONS);
    if (problem) sac_fail(NULL, problem, NULL, 0);
}

/* Runs a program and gives its exit status. After an error it exits with status 1. */
int sac_run(int argc, char **argv, int32_t (*entry)(void));
/* Runs compiled code for a host and gives 0. After an error it frees every buffer that the call made,
   gives 1 and, unless `message` is NULL, stores a text there for the host to free(). */
int sac_call(void (*body)(void *env), void *env, char **message);

/* Gives back the memory and threads that are kept for later calls. It happens unasked after a second without any. */
void sac_rest(void);

/* Makes a dense copy of a host's array, whose strides are in bytes. */
void sac_gather(void *to, const void *from, int64_t rank, const int64_t *shape, const int64_t *strides, int64_t size);
/* Whether all bytes are 0 or 1, and a way to make them so. */
bool sac_are_booleans(const void *data, int64_t count);
void sac_make_booleans(void *data, int64_t count);

/* Handles for `#pragma sacarg`. A new one borrows `data`; the shape and data come back as copies from malloc. */
void *sac_arg_new(int32_t kind, int32_t rank, const int32_t *shape, const void *data);
int32_t sac_arg_kind(void *arg);
int32_t sac_arg_rank(void *arg);
int32_t *sac_arg_shape(void *arg);
void *sac_arg_data(void *arg);
void sac_arg_free(void *arg);

#endif
