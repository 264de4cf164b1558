#include "peer.h"

static double *correlation(long n, long m, const double *data) {
    double *z = NEW(double, m * n), *r = NEW(double, m * m);
#pragma omp parallel for if (m > 100)
    for (long j = 0; j < m; j++) {
        double *column = z + j * n, mean = 0, squares = 0;
        for (long i = 0; i < n; i++) mean += column[i] = data[i * m + j];
        for (long i = 0; i < n; i++) column[i] -= mean / n, squares += column[i] * column[i];
        for (long i = 0; i < n; i++) column[i] /= sqrt(squares);
    }
#pragma omp parallel for schedule(dynamic) if (m > 40)
    for (long block = 0; block < m; block += 16)
        for (long j = block; j < m; j++)
            for (long i = block; i < block + 16 && i <= j; i++) {
                double s = 0;
                for (long k = 0; k < n; k++) s += z[i * n + k] * z[j * n + k];
                r[i * m + j] = r[j * m + i] = s;
            }
    free(z);
    return r;
}

int main(int argc, char **argv) {
    long n = SIZE;
    double *data = input((n + n / 4) * n, 1);
    MEASURE(correlation(n + n / 4, n, data), n * n);
}
