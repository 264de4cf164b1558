#include "peer.h"

static inline void eliminate(long n, long k, double *restrict row, const double *restrict pivot) {
    double f = row[k] /= pivot[k];
    for (long j = k + 1; j < n; j++) row[j] -= f * pivot[j];
}

static double *factorise(long n, const double *start) {
    double *a = memcpy(NEW(double, n * n), start, n * n * sizeof(double));
    for (long k = 0; k < n; k++) {
        long p = k;
        for (long i = k + 1; i < n; i++)
            if (fabs(a[i * n + k]) > fabs(a[p * n + k])) p = i;
        for (long j = 0; j < n; j++) {
            double held = a[k * n + j];
            a[k * n + j] = a[p * n + j], a[p * n + j] = held;
        }
        if (n - k > 100) {
#pragma omp parallel for
            for (long i = k + 1; i < n; i++) eliminate(n, k, a + i * n, a + k * n);
        } else {
            for (long i = k + 1; i < n; i++) eliminate(n, k, a + i * n, a + k * n);
        }
    }
    return a;
}

int main(int argc, char **argv) {
    long n = SIZE;
    double *a = input(n * n, 1);
    for (long i = 0; i < n; i++) a[i * n + (7 * i + 3) % n] = n;
    MEASURE(factorise(n, a), n * n);
}
