#include "../further.h"

static void small_loops(long n, long s, double *restrict x) {
    FOR(t, 0, n) {
        double sum = 0;
        FOR(i, 0, s) sum += x[i];
        FOR(i, 0, s) x[i] = 0.5 * x[i] + 1 / (1 + sum);
    }
}

static double *run(long n, double *a) {
    double *out = NEW(double, 100);
    small_loops(n, hidden(100), memcpy(out, a, 100 * sizeof *a));
    return out;
}

int main(int argc, char **argv) {
    long n = SIZE;
    double *a = INPUT(double, 100, 1, x);
    MEASURE(run(n, a), 100);
}
