/* A translation unit of its own, as the stack check must work in each. */
#include "saccade.h"

int64_t recurse(int64_t depth) {
    volatile char frame[1000];
    sac_check_stack("a.sac:9:1");
    frame[0] = 1;
    return depth == 0 ? 0 : recurse(depth - 1) + frame[0];
}
