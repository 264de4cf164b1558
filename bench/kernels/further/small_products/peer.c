#include "../further.h"

static void small_product(long s, double *restrict x, double *restrict a, double *restrict y) {
    FOR(i, 0, s) FOR(j, 0, s) {
        double sum = 0;
        FOR(p, 0, s) sum += x[i * s + p] * a[p * s + j];
        y[i * s + j] = 0.1 + sum;
    }
}

static double *run(long n, double *a) {
    double *out = NEW(double, 16);
    long s = hidden(4);
    double between[16];
    FOR(t, 0, n / 2) small_product(s, t ? out : a, a, between), small_product(s, between, a, out);
    return out;
}

int main(int argc, char **argv) {
    long n = SIZE;
    double *a = INPUT(double, 16, 1, 0.2 * x);
    MEASURE(run(n, a), 16);
}
