#include "scenario.h"

#define BRIEF_WORK 100000

static void count_visits(void *visits, int64_t first, int64_t last) {
    assert(first < last);
    for (int64_t block = first; block < last; block++) ((int *)visits)[block]++;
}

static void visit_nested(void *visits, int64_t first, int64_t last) {
    for (int64_t row = first; row < last; row++)
        sac_parallel(count_visits, (int *)visits + 7 * row, 7, MUCH_WORK, false);
}

static int32_t each_block_once(void) {
    static int visits[7 * 1000];
    for (int blocks = 0; blocks < 1000; blocks++) {
        memset(visits, 0, sizeof visits);
        sac_parallel(visit_nested, visits, blocks, MUCH_WORK, blocks % 2);
        for (int i = 0; i < 7 * 1000; i++) assert(visits[i] == (i < 7 * blocks));
        memset(visits, 0, sizeof visits);
        sac_parallel(count_visits, visits, blocks, BRIEF_WORK, false);
        for (int i = 0; i < 1000; i++) assert(visits[i] == (i < blocks));
    }
    return 0;
}

static void add_length(void *total, int64_t first, int64_t last) { *(_Atomic int64_t *)total += last - first; }

static int32_t very_many_blocks(void) {
    _Atomic int64_t total = 0;
    sac_parallel(add_length, &total, INT64_MAX, INT64_MAX, true);
    return total != INT64_MAX;
}

static int32_t small_work(void) {
    int visits[10] = {0};
    sac_parallel(count_visits, visits, 10, 100, false);
    return visits[9] != 1;
}

/* Ends only if four threads are in it at once. */
static void meet(void *arrived, int64_t first, int64_t last) {
    *(atomic_int *)arrived += last - first;
    while (*(atomic_int *)arrived < 4) usleep(100);
}

static int32_t four_threads_meet(void) {
    for (int round = 0; round < 20; round++) {
        sac_parallel(meet, &(atomic_int){0}, 4, MUCH_WORK, round % 2);
        usleep(round * 50);
    }
    return 0;
}

/* Block 0 waits until the other threads have run most of the blocks that were meant for its thread. */
static void stall_first(void *done, int64_t first, int64_t last) {
    while (first == 0 && *(atomic_int *)done < 50) usleep(100);
    *(atomic_int *)done += last - first;
}

static int32_t stalled_thread(void) {
    sac_parallel(stall_first, &(atomic_int){0}, 64, MUCH_WORK, false);
    return 0;
}

static void swap_arrays(void *arrays, int64_t first, int64_t last) {
    for (int64_t block = first; block < last; block++) {
        sac_array *array = (sac_array *)arrays + block;
        assert(!array->owner || *(int64_t *)array->data == block);
        sac_release(*array);
        *array = sac_allocate(1 + block * block, 8, NULL);
        *(int64_t *)array->data = block;
    }
    usleep(10);
}

static int32_t freed_by_other_threads(void) {
    sac_array arrays[200] = {0};
    for (int round = 0; round < 30; round++) sac_parallel(swap_arrays, arrays, 200, MUCH_WORK, round % 2);
    for (int block = 0; block < 200; block++) sac_release(arrays[block]);
    return 0;
}

/* The lowest failing block is the last to fail. */
static void fail_from_300(void *env, int64_t first, int64_t last) {
    (void)env;
    for (int64_t block = first; block < last; block++) {
        if (block == 300) usleep(20000);
        if (block >= 300) sac_fail(NULL, "block {} failed", &(sac_value){.kind = SAC_I64, .i = block}, 1);
    }
}

static int32_t fail_in_region(int64_t work, bool uneven) {
    printf("before");
    sac_set_site("a.sac:4:2");
    sac_parallel(fail_from_300, NULL, 1000, work, uneven);
    return 0;
}

static int32_t even_failure(void) { return fail_in_region(MUCH_WORK, false); }
static int32_t brief_failure(void) { return fail_in_region(BRIEF_WORK, false); }
static int32_t uneven_failure(void) { return fail_in_region(MUCH_WORK, true); }

SCENARIOS(PROGRAM(each_block_once), PROGRAM(very_many_blocks), PROGRAM(small_work), PROGRAM(four_threads_meet),
          PROGRAM(stalled_thread), PROGRAM(freed_by_other_threads), PROGRAM(even_failure), PROGRAM(uneven_failure),
          PROGRAM(brief_failure))
