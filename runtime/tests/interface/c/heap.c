#include "scenario.h"
#include <sys/resource.h>

static sac_array filled(int64_t bytes, int value) {
    sac_array array = sac_allocate(bytes, 1, "a.sac:1:1");
    assert((uintptr_t)array.data % 64 == 0 && sac_is_unique(array));
    memset(array.data, value, bytes);
    return array;
}

static void check_and_release(sac_array array, int64_t bytes, int value) {
    const unsigned char *data = array.data;
    assert(bytes == 0 || (data[0] == (value & 255) && memcmp(data, data + 1, bytes - 1) == 0));
    sac_release(array);
}

static int32_t mixed_sizes(void) {
    sac_array arrays[200] = {0};
    int64_t sizes[200] = {0};
    for (int step = 0; step < 5000; step++) {
        int slot = rand() % 200;
        check_and_release(arrays[slot], sizes[slot], slot);
        sizes[slot] = rand() % (1 << rand() % 23);
        arrays[slot] = filled(sizes[slot], slot);
    }
    for (int slot = 0; slot < 200; slot++) check_and_release(arrays[slot], sizes[slot], slot);
    return 0;
}

static long page_faults(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt;
}

static int32_t large_reuse(void) {
    long faults = 0;
    for (int repeat = 0; repeat < 6; repeat++) {
        if (repeat == 2) faults = page_faults();
        sac_array a = filled(32 << 20, 1), b = filled(32 << 20, 2);
        assert(((uintptr_t)a.data - (uintptr_t)b.data) % 4096 != 0);
        sac_release(a);
        sac_release(b);
    }
    assert(page_faults() - faults < 16);
    return 0;
}

static int32_t zeroed(void) {
    for (int64_t bytes = 1; bytes < 1 << 26; bytes *= 6) {
        check_and_release(sac_allocate_zeroed(bytes, 1, NULL), bytes, 0);
        sac_release(filled(bytes, 7));
        check_and_release(sac_allocate_zeroed(bytes, 1, NULL), bytes, 0);
    }
    long before = resident_megabytes();
    for (int repeat = 0; repeat < 2; repeat++) {
        sac_array sparse = sac_allocate_zeroed(500 << 20, 1, NULL);
        assert(((char *)sparse.data)[300 << 20]++ == 0 && resident_megabytes() < before + 20);
        sac_release(sparse);
    }
    return 0;
}

static int32_t copied(void) {
    for (int64_t bytes = 0; bytes < 1 << 24; bytes = 5 * bytes + 1) {
        sac_array from = filled(bytes, 0), to = filled(bytes + 1, 9);
        for (int64_t at = 0; at < bytes; at++) ((char *)from.data)[at] = at % 251;
        sac_copy_array(to.data, from.data, bytes);
        assert(memcmp(to.data, from.data, bytes) == 0 && ((char *)to.data)[bytes] == 9);
    }
    return 0;
}

static int32_t counted(void) {
    sac_array kept = sac_allocate(10, 8, NULL), large = sac_allocate(1000000, 1, NULL);
    sac_array scratch = sac_scratch(5, 4, NULL), text = sac_adopt(strdup("text"), free);
    sac_retain(kept);
    sac_release(kept);
    sac_release(large);
    sac_release(scratch);
    sac_release(text);
    sac_release(sac_adopt(stdout, NULL));
    return 3;
}

static int32_t impossible(void) { return sac_allocate(INT64_C(4000000000000), 8, "a.sac:2:5").data != NULL; }
static int32_t overflowing(void) { return sac_allocate(INT64_C(1) << 62, 8, "a.sac:2:5").data != NULL; }
static int32_t negative(void) { return sac_allocate(-1, 1, "a.sac:2:5").data != NULL; }

static int32_t endless(void) {
    for (;;) sac_allocate(100000, 1, "a.sac:2:5");
    return 0;
}

static int32_t overrun(void) { return ((volatile char *)filled(10, 0).data)[10]; }

static int32_t released_twice(void) {
    sac_array array = filled(10, 0);
    sac_release(array);
    sac_release(array);
    return 0;
}

SCENARIOS(PROGRAM(mixed_sizes), PROGRAM(large_reuse), PROGRAM(counted), PROGRAM(impossible), PROGRAM(overflowing),
          PROGRAM(negative), PROGRAM(endless), PROGRAM(overrun), PROGRAM(released_twice), PROGRAM(zeroed),
          PROGRAM(copied))
