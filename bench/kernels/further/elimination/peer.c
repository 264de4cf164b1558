#include "../further.h"

static void elimination(long n, double *a) {
    FOR(k, 0, n - 1) {
        PARALLEL FOR(i, k + 1, n) {
            double factor = a[i * n + k] / a[k * n + k], *restrict row = a + i * n, *restrict pivot = a + k * n;
            FOR(j, k + 1, n) row[j] -= factor * pivot[j];
        }
    }
}

static double *run(long n, double *a) {
    double *out = NEW(double, n * n);
    elimination(n, memcpy(out, a, n * n * sizeof *a));
    return out;
}

int main(int argc, char **argv) {
    long n = SIZE;
    double *a = INPUT(double, n * n, 1, x + (i % (n + 1) ? 0 : n));
    MEASURE(run(n, a), n * n);
}
