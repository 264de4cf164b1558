#include "scenario.h"

int64_t recurse(int64_t depth);

static int32_t values(void) {
    const sac_value shown[] = {
        {SAC_INTS, 2, {.p = (int32_t[]){1, -2}}}, {SAC_INTS, 0, {.p = NULL}}, {SAC_BOOL, 0, {.i = 1}},
        {SAC_CHAR, 0, {.i = '\n'}},               {SAC_U64, 0, {.i = -1}},    {SAC_F32, 0, {.d = 0.1f}},
        {SAC_STRING, 0, {.p = "{} %s"}},          {SAC_I32, 0, {.i = -5}},
    };
    sac_set_site("unused.sac:1:1");
    sac_fail("a.sac:3:4", "{} {} {} {} {} {} {} {}.", shown, 8);
}

static int32_t deep(void) { return recurse(100000) != 100000; }
static int32_t runaway(void) { return (int32_t)recurse(-1); }

static void run_away_later(void *env, int64_t first, int64_t last) {
    (void)env;
    if (first == 0) usleep(20000);
    if (last > 1) recurse(-1);
}

static int32_t runaway_worker(void) {
    sac_parallel(run_away_later, NULL, 2, MUCH_WORK, false);
    return 0;
}

static int32_t full_disk(void) {
    assert(freopen("/dev/full", "w", stdout));
    printf("lost");
    return 0;
}

SCENARIOS(PROGRAM(values), PROGRAM(deep), PROGRAM(runaway), PROGRAM(runaway_worker), PROGRAM(full_disk))
