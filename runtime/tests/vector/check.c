/* Checks saccade_vector.h, for LANES lanes of BITS bits, against the C library at a higher precision.
   Prints each function's largest error in ulps. The argument is the number of samples for each range. */
#define _GNU_SOURCE /* for exp10 */
#include <assert.h>
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define SHAPE JOIN(JOIN(BITS, x), LANES)
#define VECTOR(name) JOIN(sac_##name##_f, SHAPE)
#define SCALAR(name) JOIN(sac_##name##_f, BITS)
#define EACH_LANE for (int lane = 0; lane < LANES; lane++)

#if BITS == 64
typedef double real;
#define LIMIT(name) DBL_##name
#define PRECISE(name) name##l
#else
typedef float real;
#define LIMIT(name) FLT_##name
#define PRECISE(name) name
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

#define SAC_LANES 1
#define SAC_REAL_BITS BITS
#include "saccade_support.h"
#include "want_all.h"
#include "saccade_vector.h"

typedef struct {
    const char *name;
    vector (*on_vector)(vector, vector);
    real (*on_scalar)(real, real);
    long double (*precise)(real, real);
    double worst;
} function;

#define FUNCTION(name, reference, ...)                                                    \
    static vector name##_vector(vector x, vector y) { return VECTOR(name)(__VA_ARGS__); } \
    static real name##_scalar(real x, real y) { return SCALAR(name)(__VA_ARGS__); }       \
    static long double name##_precise(real x, real y) { return reference; }               \
    static function name##_function = {#name, name##_vector, name##_scalar, name##_precise, 0};
#define UNARY(name) FUNCTION(name, PRECISE(name)(x), x)
#define BINARY(name) FUNCTION(name, PRECISE(name)(x, y), x, y)

#define EACH_FUNCTION(ONE, TWO)                                                                              \
    ONE(exp) ONE(exp2) ONE(exp10) ONE(expm1) ONE(sinh) ONE(cosh) ONE(tanh) ONE(log) ONE(log2) ONE(log10)     \
    ONE(log1p) ONE(asinh) ONE(acosh) ONE(atanh) ONE(sin) ONE(cos) ONE(tan) ONE(asin) ONE(acos) ONE(atan)     \
    TWO(atan2) TWO(pow) ONE(cbrt) TWO(hypot) ONE(erf) ONE(erfc) ONE(sqrt) ONE(floor) ONE(ceil) ONE(fabs)     \
    ONE(rint) ONE(round) ONE(trunc) TWO(fmod) TWO(copysign) TWO(remainder) ONE(logb) ONE(tgamma)
#define ADDRESS(name) &name##_function,

EACH_FUNCTION(UNARY, BINARY)
FUNCTION(scalb, (real)ldexpl(x, y), x, y)
FUNCTION(fma, (real)(BITS == 64 ? fma(x, y, x) : fmaf(x, y, x)), x, y, x)
FUNCTION(min, x < y ? x : y, x, y)
FUNCTION(max, x > y ? x : y, x, y)

static const real SPECIAL[] = {
    0, 0.5, 1, 2, 3, 2.5, 87, 88.7, 88.8, 103.9, 104, 708, 709.7, 709.8, 745.1, 745.2,
    9.5, 10.2, 26.6, 27.2, 27.4, 127.9, 128, 149.5, 1023.9, 1024, 1074.5, 1 - LIMIT(EPSILON) / 2, 0.5 - LIMIT(EPSILON) / 4,
    0x1p22 + 1, 0x1p23 + 1, 0x1p24 - 1, 0x1p51 + 1, 0x1p52 + 1, 0x1p53 - 1,
    1 + LIMIT(EPSILON), LIMIT(TRUE_MIN), LIMIT(MIN), LIMIT(MAX), INFINITY, NAN,
};
enum { SPECIALS = 2 * sizeof SPECIAL / sizeof *SPECIAL };

static real special(int index) { return index % 2 ? -SPECIAL[index / 2] : SPECIAL[index / 2]; }

static uint64_t random_bits(void) {
    static uint64_t state = 1;
    state ^= state << 13, state ^= state >> 7, state ^= state << 17;
    return state;
}

static double between(double low, double high) { return low + (high - low) * (random_bits() * 0x1p-64); }

static real any_real(void) {
    real x;
    memcpy(&x, &(uint64_t){random_bits()}, sizeof x);
    return x;
}

static bool same(real a, real b) { return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b); }

static void require(bool holds, const function *f, const char *problem, real x, real y, real got) {
    if (holds) return;
    fprintf(stderr, "%s(%a, %a) = %a: %s\n", f->name, x, y, got, problem);
    exit(1);
}

/* Puts the arguments in one lane, beside ordinary or special neighbours, and records the error. */
static real check(function *f, real x, real y) {
    vector xs = {0}, ys = {0};
    int place = random_bits() % LANES;
    bool has_odd_neighbours = random_bits() % 4 == 0;
    EACH_LANE {
        xs[lane] = lane == place ? x : has_odd_neighbours ? special(random_bits() % SPECIALS) : 1.5;
        ys[lane] = lane == place || !has_odd_neighbours ? y : special(random_bits() % SPECIALS);
    }
    real got = f->on_vector(xs, ys)[place];
    require(same(got, f->on_scalar(x, y)), f, "the scalar function differs", x, y, got);

    long double want = f->precise(x, y);
    if (want == 0 || !isfinite((real)want)) {
        require(same(got, want), f, "not C's special value", x, y, got);
        return got;
    }
    require(!isnan(got) && !signbit(got) == !signbit(want), f, "wrong sign or NaN", x, y, got);
    long double ulp = ldexpl(LIMIT(EPSILON), ilogbl(fmaxl(fabsl(want), LIMIT(MIN))));
    f->worst = fmax(f->worst, fabsl(got - want) / ulp);
    return got;
}

static void check_exact(function *f, real x, real y, real want) {
    real got = check(f, x, y);
    require(got == want, f, "not exact", x, y, got);
}

static void check_exact_values(void) {
    check_exact(&exp_function, 0, 0, 1);
    check_exact(&cos_function, 0, 0, 1);
    check_exact(&sin_function, acos(0), 0, 1);
    check_exact(&cos_function, acos(-1), 0, -1);
    for (int n = LIMIT(MIN_EXP) - LIMIT(MANT_DIG); n < LIMIT(MAX_EXP); n++) {
        check_exact(&pow_function, 2, n, ldexp(1, n));
        check_exact(&exp2_function, n, 0, ldexp(1, n));
        check_exact(&log2_function, ldexp(1, n), 0, n);
    }
    for (int n = LIMIT(MIN_10_EXP); n <= LIMIT(MAX_10_EXP); n++) {
        check_exact(&log10_function, powl(10, n), 0, n);
        if (n >= 0 && (real)powl(10, n) == powl(10, n)) check_exact(&exp10_function, n, 0, powl(10, n));
    }
    for (real n = 1, factorial = 1; factorial * n < 2 / LIMIT(EPSILON); factorial *= n++)
        check_exact(&tgamma_function, n, 0, factorial);
    check_exact(&cosh_function, 0, 0, 1);
    check_exact(&erfc_function, 0, 0, 1);
    check_exact(&atan_function, 1, 0, atanl(1));
    check_exact(&asin_function, 1, 0, asinl(1));
    check_exact(&acos_function, -1, 0, acosl(-1));
    check_exact(&acos_function, 0, 0, acosl(0));
    for (int y = -1; y <= 1; y++)
        for (int x = -1; x <= 1; x++) check_exact(&atan2_function, y, x, atan2l(y, x));
    for (int n = 1; n < 256; n++) check_exact(&cbrt_function, -n * n * n, 0, -n);
    for (int m = 1; m < 45; m++)
        for (int n = 0; n < m; n++) check_exact(&hypot_function, m * m - n * n, 2 * m * n, m * m + n * n);
    for (int base = -4000; base <= 4000; base++) {
        real power = 1;
        for (int n = 0; n < 60 && fabs(power) < 2 / LIMIT(EPSILON); n++, power *= base)
            check_exact(&pow_function, base, n, power);
        check_exact(&pow_function, base * base, 0.5, abs(base));
    }
}

static void check_random_powers(void) {
    double widest = 1.06 * log(LIMIT(MAX));
    real x = between(0.5, 2), wide = fabs(any_real()), near_one = 1 + ldexp(between(-1, 1), -between(0, 20));
    check(&pow_function, x, between(-widest, widest) / log(x));
    check(&pow_function, wide, between(-widest, widest) / log(wide));
    check(&pow_function, near_one, between(-widest, widest) / log(near_one));
    check(&pow_function, between(-30, 30), round(between(-20, 20)));
    check(&pow_function, x, round(between(-18, 18)) / 2);
    check(&pow_function, wide, round(between(-18, 18)) / 2);
    check(&pow_function, -wide, round(between(-34, 34)) / 2);
    check_exact(&pow_function, -x, 1, -x);
    check_exact(&pow_function, -x, 2, x * x);
}

static void check_root(real x) {
    vector xs = {0};
    EACH_LANE xs[lane] = lane ? 2 : x;
    real got = VECTOR(multiplied_sqrt)(xs)[0];
    require(same(got, SCALAR(sqrt)(x)), &sqrt_function, "multiplying gives another root", x, 0, got);
}

/* The roots nearest to halfway between two reals: an odd m of one bit too many, where m * m - k is a real. */
static void check_hardest_roots(int k, int zeros) {
    uint64_t m = 1, period = (uint64_t)1 << zeros;
    for (int bit = 3; bit < zeros; bit++) m += ((m * m - k) >> bit & 1) << (bit - 1);
    uint64_t solutions[] = {m, period - m, m + period / 2, period / 2 - m};
    for (int which = 0; which < 4; which++) {
        m = solutions[which] % period;
        if (m >> LIMIT(MANT_DIG) == 1) check_root((unsigned __int128)m * m - k);
    }
}

static void check_roots(long samples) {
    for (int index = 0; index < SPECIALS; index++) check_root(special(index));
    for (long sample = 0; sample < samples; sample++) check_root(any_real());
    for (int k = 1 - 8192; k < 8192; k += 8)
        for (int extra = 1; extra <= 2; extra++) check_hardest_roots(k, LIMIT(MANT_DIG) + extra);
    /* Every float is one of these times a power of four. */
    if (BITS == 32 && LANES == 16)
        for (real x = 1; x < 4; x = nextafterf(x, 4)) check_root(x);
}

static void check_partial_vectors(void) {
    real from[LANES], to[LANES];
    for (int count = 1; count <= LANES; count++) {
        EACH_LANE from[lane] = lane + 1, to[lane] = -1;
        JOIN(u, SHAPE) loaded = JOIN(sac_load_first_u, SHAPE)(from, count);
        JOIN(sac_store_first_u, SHAPE)(to, loaded, count);
        EACH_LANE assert(((vector)loaded)[lane] == (lane < count ? lane + 1 : 0));
        EACH_LANE assert(to[lane] == (lane < count ? lane + 1 : -1));
    }
}

static void check_masks(void) {
    for (int pattern = 0; pattern < 1 << LANES; pattern++) {
        JOIN(i, SHAPE) mask = {0};
        EACH_LANE mask[lane] = -(pattern >> lane & 1);
        assert(JOIN(sac_any_i, SHAPE)(mask) == (pattern != 0));
        assert(JOIN(sac_count_i, SHAPE)(mask) == __builtin_popcount(pattern));
        assert(JOIN(sac_all_i, SHAPE)(mask) == (pattern == (1 << LANES) - 1));
    }
}

int main(int argc, char **argv) {
    function *all[] = {EACH_FUNCTION(ADDRESS, ADDRESS) &fma_function, &min_function, &max_function};
    long samples = atol(argv[argc - 1]);
    check_masks();
    check_partial_vectors();
    check_roots(samples);
    check_exact_values();
    for (long sample = 0; sample < samples; sample++) {
        real near_zero_crossing = round(exp2(between(0, 31))) * acosl(0);
        check(&sin_function, near_zero_crossing, 0);
        check(&cos_function, near_zero_crossing, 0);
        check(&tan_function, near_zero_crossing, 0);
        check_random_powers();
        real divisor = between(0, 3), x = between(-9, 9);
        check(&fmod_function, round(exp2(between(0, 60))) * divisor, divisor);
        check_exact(&hypot_function, x, divisor, SCALAR(hypot)(divisor, x));
        check(&remainder_function, round(exp2(between(0, 60))) * divisor / 2, divisor);
        real scaled = any_real(), exponent = round(between(-2.5, 2.5) * LIMIT(MAX_EXP));
        if (!isnan(scaled)) check_exact(&scalb_function, scaled, exponent, ldexpl(scaled, exponent));
        check(&round_function, round(x) + 0.5, 0);
        check(&rint_function, round(x) + 0.5, 0);
    }
    for (size_t index = 0; index < sizeof all / sizeof *all; index++) {
        function *f = all[index];
        for (int pair = 0; pair < SPECIALS * SPECIALS; pair++)
            check(f, special(pair / SPECIALS), special(pair % SPECIALS));
        for (long sample = 0; sample < samples; sample++) {
            check(f, any_real(), any_real());
            check(f, between(-1, 3), between(-3, 3));
            check(f, between(-30, 30) * exp2(between(-4, 0)), between(-3, 3));
            check(f, 1 + between(-1, 1) * exp2(between(-30, 0)), between(-3, 3));
            check(f, between(-750, 750), between(-3, 3));
            check(f, between(-1, 1) * exp2(between(-30, 32)), between(-3, 3));
        }
        printf("%s %.3f\n", f->name, f->worst);
    }
}
