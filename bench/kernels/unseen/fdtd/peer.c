#include "peer.h"

static double *copy(long count, const double *a) { return memcpy(NEW(double, count), a, count * sizeof(double)); }

static double *propagate(long n, const double *ex0, const double *ey0, const double *hz0, const double *source, int steps) {
    double *restrict ex = copy(n * n, ex0), *restrict ey = copy(n * n, ey0), *restrict hz = copy(n * n, hz0);
    for (int t = 0; t < steps; t++) {
#pragma omp parallel for if (n > 100)
        for (long i = 0; i < n; i++) {
#pragma omp simd
            for (long k = i * n + 1; k < i * n + n; k++) ex[k] -= 0.5 * (hz[k] - hz[k - 1]);
            if (i == 0)
                for (long k = 0; k < n; k++) ey[k] = source[t];
            else
#pragma omp simd
                for (long k = i * n; k < i * n + n; k++) ey[k] -= 0.5 * (hz[k] - hz[k - n]);
        }
#pragma omp parallel for if (n > 100)
        for (long i = 0; i < n - 1; i++)
#pragma omp simd
            for (long k = i * n; k < i * n + n - 1; k++) hz[k] -= 0.7 * (ex[k + 1] - ex[k] + ey[k + n] - ey[k]);
    }
    free(ex), free(ey);
    return hz;
}

int main(int argc, char **argv) {
    long n = SIZE;
    double *ex = input(n * n, 1), *ey = input(n * n, 2), *hz = input(n * n, 3), *source = input(50, 4);
    MEASURE(propagate(n, ex, ey, hz, source, 50), n * n);
}
