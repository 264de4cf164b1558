/* Each test program is a list of scenarios; its first argument names the one to run. */
#define _GNU_SOURCE
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "saccade.h"

#define MUCH_WORK INT64_C(1000000000000)

typedef struct {
    const char *name;
    int32_t (*run)(void);
    /* A host calls in through sac_call, and not sac_run. */
    bool is_host;
} scenario;

#define PROGRAM(name) {#name, name, false}
#define HOST(name) {#name, name, true}
#define SCENARIOS(...)                                                                        \
    int main(int argc, char **argv) {                                                         \
        const scenario all[] = {__VA_ARGS__};                                                 \
        for (size_t i = 0; i < sizeof all / sizeof *all; i++)                                 \
            if (strcmp(all[i].name, argv[1]) == 0)                                            \
                return all[i].is_host ? all[i].run() : sac_run(argc, argv, all[i].run);       \
        abort();                                                                              \
    }

static inline void fail_at_block(int64_t block) {
    sac_fail("a.sac:7:3", "block {} failed", &(sac_value){.kind = SAC_I64, .i = block}, 1);
}

static inline long process_status(const char *format) {
    FILE *status = fopen("/proc/self/status", "r");
    long value = -1;
    for (char line[256]; fgets(line, sizeof line, status);) sscanf(line, format, &value);
    fclose(status);
    return value;
}

static inline long resident_megabytes(void) { return process_status("VmRSS: %ld") / 1024; }
