/* Times each elementary function of saccade_vector.h beside glibc's libmvec, on arguments in the first-level cache.
   Prints its name, then the nanoseconds for an element of ours and of libmvec's. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define SHAPE JOIN(JOIN(BITS, x), LANES)

#if BITS == 64
typedef double real;
#define SUFFIX
#else
typedef float real;
#define SUFFIX f
#endif

/* The x86-64 vector ABI names each width by a letter. */
#if LANES * BITS == 512
#define PREFIX JOIN(_ZGVeN, LANES)
#elif LANES * BITS == 256
#define PREFIX JOIN(_ZGVdN, LANES)
#else
#define PREFIX JOIN(_ZGVbN, LANES)
#endif

typedef real JOIN(f, SHAPE) __attribute__((vector_size(LANES * BITS / 8)));
typedef JOIN(JOIN(int, BITS), _t) JOIN(i, SHAPE) __attribute__((vector_size(LANES * BITS / 8)));
typedef JOIN(JOIN(uint, BITS), _t) JOIN(u, SHAPE) __attribute__((vector_size(LANES * BITS / 8)));
typedef JOIN(f, SHAPE) vector;

#define SAC_LANES LANES
#define SAC_REAL_BITS BITS
#include "saccade_support.h"
#include "want_all.h"
#include "saccade_vector.h"

enum { VECTORS = 8192 / sizeof(vector), PASSES = 20, ROUNDS = 100 };
static vector xs[VECTORS], ys[VECTORS];
vector results[VECTORS];

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return 1e9 * time.tv_sec + time.tv_nsec;
}

static void fill(vector *vectors, double least, double most) {
    for (int at = 0; at < VECTORS; at++)
        for (int lane = 0; lane < LANES; lane++) vectors[at][lane] = least + (most - least) * drand48();
}

static double least_time(void (*pass)(void)) {
    double least = 1e30;
    for (int round = 0; round < ROUNDS; round++) {
        double start = now();
        for (int count = 0; count < PASSES; count++) pass();
        double time = now() - start;
        if (time < least) least = time;
    }
    return least / (PASSES * VECTORS * LANES);
}

#define PASS(name, call) \
    static __attribute__((noinline)) void name(void) { for (int at = 0; at < VECTORS; at++) results[at] = call; }
#define PASSES_OF(name, theirs, parameters, ...)                  \
    vector theirs parameters;                                     \
    PASS(our_##name, JOIN(sac_##name##_f, SHAPE)(__VA_ARGS__))    \
    PASS(their_##name, theirs(__VA_ARGS__))
#define UNARY(name, ...) PASSES_OF(name, JOIN(JOIN(PREFIX, v_##name), SUFFIX), (vector), xs[at])
#define BINARY(name, ...) PASSES_OF(name, JOIN(JOIN(PREFIX, vv_##name), SUFFIX), (vector, vector), xs[at], ys[at])

/* With the range of the arguments. */
#define EACH_FUNCTION(ONE, TWO)                                                                                     \
    ONE(exp, -20, 20) ONE(exp2, -20, 20) ONE(exp10, -20, 20) ONE(expm1, -5, 5) ONE(sinh, -5, 5) ONE(cosh, -5, 5)    \
    ONE(tanh, -5, 5) ONE(log, 0.001, 100) ONE(log2, 0.001, 100) ONE(log10, 0.001, 100) ONE(log1p, -0.9, 10)         \
    ONE(asinh, -5, 5) ONE(acosh, 1, 10) ONE(atanh, -0.99, 0.99) ONE(sin, -10, 10) ONE(cos, -10, 10)                 \
    ONE(tan, -10, 10) ONE(asin, -1, 1) ONE(acos, -1, 1) ONE(atan, -5, 5) TWO(atan2, -5, 5) TWO(pow, 0.001, 10)      \
    ONE(cbrt, -100, 100) TWO(hypot, -5, 5) ONE(erf, -3, 3) ONE(erfc, -3, 6)

EACH_FUNCTION(UNARY, BINARY)

#define REPORT(name, least, most) \
    fill(xs, least, most);        \
    fill(ys, least, most);        \
    printf("%s %.4f %.4f\n", #name, least_time(our_##name), least_time(their_##name));

int main(void) { EACH_FUNCTION(REPORT, REPORT) }
