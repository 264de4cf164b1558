#include "peer.h"

static double *forces(long n, const double *points, double cutoff2) {
    double *x = NEW(double, 3 * n), *y = x + n, *z = y + n, *f = memset(NEW(double, 3 * n), 0, 3 * n * sizeof(double));
    for (long i = 0; i < n; i++) x[i] = points[3 * i], y[i] = points[3 * i + 1], z[i] = points[3 * i + 2];
#pragma omp parallel for schedule(static, 16) reduction(+ : f[:3 * n]) if (n > 100)
    for (long i = 0; i < n - 1; i++) {
        double fx = 0, fy = 0, fz = 0;
#pragma omp simd reduction(+ : fx, fy, fz)
        for (long j = i + 1; j < n; j++) {
            double dx = x[i] - x[j], dy = y[i] - y[j], dz = z[i] - z[j], r2 = dx * dx + dy * dy + dz * dz;
            double s2 = 1 / r2, s6 = s2 * s2 * s2, g = r2 < cutoff2 ? 48 * s2 * s6 * (s6 - 0.5) : 0;
            fx += g * dx, fy += g * dy, fz += g * dz;
            f[j] -= g * dx, f[n + j] -= g * dy, f[2 * n + j] -= g * dz;
        }
        f[i] += fx, f[n + i] += fy, f[2 * n + i] += fz;
    }
    for (long k = 0; k < 3 * n; k++) x[k] = f[k % 3 * n + k / 3];
    free(f);
    return x;
}

int main(int argc, char **argv) {
    long n = SIZE, strides[] = {1, 24, 576};
    double *x = input(3 * n, 1);
    for (long k = 0; k < 3 * n; k++) x[k] = 1.1 * (k / 3 / strides[k % 3] % 24) + 0.2 * x[k];
    MEASURE(forces(n, x, 6.25), 3 * n);
}
