#include "peer.h"

static double warp(long n, const double *x, const double *y) {
    double row[n + 1];
    for (long j = 0; j <= n; j++) row[j] = 1e30;
    for (long i = 0; i < n; i++) {
        double corner = i ? 1e30 : 0, left = 1e30;
        for (long j = 1; j <= n; j++) {
            double above = row[j];
            row[j] = left = fabs(x[i] - y[j - 1]) + fmin(fmin(above, corner), left);
            corner = above;
        }
    }
    return row[n];
}

static double *distances(long n, const double *series, const double *query) {
    double *d = NEW(double, n);
#pragma omp parallel for
    for (long s = 0; s < n; s++) d[s] = warp(n, series + s * n, query);
    return d;
}

int main(int argc, char **argv) {
    long n = SIZE;
    double *series = input(n * n, 1), *query = input(n, 2);
    for (long j = 0; j < n; j++) query[j] *= query[j];
    MEASURE(distances(n, series, query), n);
}
