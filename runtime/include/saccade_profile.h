/* What code that is compiled with --profile tells the runtime. Sites are numbered by their rows in one table. */
#ifndef SACCADE_PROFILE_H
#define SACCADE_PROFILE_H

#include <stdint.h>

typedef struct { const char *file; int64_t line; const char *function; const char *text; } sac_profile_site;

/* Only its own thread writes these. */
typedef struct { volatile int64_t starts, calls, bytes; } sac_profile_counts;
typedef struct { volatile int64_t site; sac_profile_counts *counts; } sac_profile_thread;

/* The table must last. The report is printed as the program ends. */
void sac_profile_start(const sac_profile_site *sites, int64_t count);
sac_profile_thread *sac_profile_self(void);
/* The report so far, to be released with free(). */
char *sac_profile_tables(void);

typedef struct { sac_profile_thread *thread; int64_t outer_site; } sac_profile_frame;

static inline void sac_profile_leave(const sac_profile_frame *frame) {
    frame->thread->site = frame->outer_site;
}

#define SAC_PROFILE_ENTER(number, is_call)                                                                  \
    sac_profile_thread *const sac_thread = sac_profile_self();                                              \
    __attribute__((cleanup(sac_profile_leave), unused))                                                     \
    const sac_profile_frame sac_frame = {sac_thread, sac_thread->site};                                     \
    sac_thread->site = number;                                                                              \
    if (is_call) sac_thread->counts[number].calls++

/* The empty assembly keeps the C compiler from moving loads and stores to another line's account. */
#define SAC_PROFILE_AT(number, is_start)                                                                    \
    do {                                                                                                    \
        __asm__ volatile("" ::: "memory");                                                                  \
        sac_thread->site = number;                                                                          \
        if (is_start) sac_thread->counts[number].starts++;                                                  \
        __asm__ volatile("" ::: "memory");                                                                  \
    } while (0)

#endif
