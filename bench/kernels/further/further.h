/* What the C peers of this group share. */
#include "peer.h"

#define FOR(i, lower, upper) for (long i = (lower); i < (upper); i++)
#define PARALLEL _Pragma("omp parallel for")

/* An array of `value`, which is an expression in the position `i` and the input `x` there. */
#define INPUT(type, count, seed, value) ({        \
    double *xs = input(count, seed);              \
    type *made = NEW(type, count);                \
    FOR(i, 0, count) {                            \
        double x = xs[i];                         \
        made[i] = value;                          \
    }                                             \
    made; })

/* A size that the SaC kernel, too, learns only at run time. */
static inline long hidden(volatile long size) { return size; }
