#include "peer.h"

static double *update(long n, double alpha, double beta, const double *a, const double *b, const double *c) {
    double *r = memcpy(NEW(double, n * n), c, n * n * sizeof(double));
#pragma omp parallel for schedule(dynamic) if (n > 40)
    for (long block = 0; block < n; block += 16)
        for (long i = block; i < n; i++)
            for (long j = block; j < block + 16 && j <= i; j++) {
                double s = 0;
                for (long k = 0; k < n; k++) s += a[j * n + k] * b[i * n + k] + b[j * n + k] * a[i * n + k];
                r[i * n + j] = beta * r[i * n + j] + alpha * s;
            }
    return r;
}

int main(int argc, char **argv) {
    long n = SIZE;
    double *a = input(n * n, 1), *b = input(n * n, 2), *c = input(n * n, 3);
    MEASURE(update(n, 1.5, 1.2, a, b, c), n * n);
}
