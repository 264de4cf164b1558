#include "peer.h"

enum { STRIP = 256 };

static double *smooth(long n, const double *x, double a1, double a2, double a3, double a4, double b1, double b2) {
    double *y = NEW(double, n * n), *z = NEW(double, n * n);
#pragma omp parallel for if (n > 50)
    for (long i = 0; i < n; i++) {
        double x1 = 0, x2 = 0, y1 = 0, y2 = 0;
        for (long k = i * n; k < i * n + n; k++) {
            double y0 = a1 * x[k] + a2 * x1 + b2 * y2 + b1 * y1;
            x1 = x[k], y2 = y1, y1 = y[k] = y0;
        }
        x1 = y1 = y2 = 0;
        for (long k = i * n + n - 1; k >= i * n; k--) {
            double y0 = a3 * x1 + a4 * x2 + b2 * y2 + b1 * y1;
            x2 = x1, x1 = x[k], y2 = y1, y1 = y0, y[k] += y0;
        }
    }
#pragma omp parallel for if (n > STRIP)
    for (long first = 0; first < n; first += STRIP) {
        long width = n - first < STRIP ? n - first : STRIP;
        double x1[STRIP] = {0}, x2[STRIP] = {0}, y1[STRIP] = {0}, y2[STRIP] = {0};
        for (long k = first; k < n * n; k += n)
#pragma omp simd
            for (long j = 0; j < width; j++) {
                double y0 = a1 * y[k + j] + a2 * x1[j] + b1 * y1[j] + b2 * y2[j];
                x1[j] = y[k + j], y2[j] = y1[j], y1[j] = z[k + j] = y0;
            }
        for (long j = 0; j < width; j++) x1[j] = y1[j] = y2[j] = 0;
        for (long k = first + n * n - n; k >= 0; k -= n)
#pragma omp simd
            for (long j = 0; j < width; j++) {
                double y0 = a3 * x1[j] + a4 * x2[j] + b1 * y1[j] + b2 * y2[j];
                x2[j] = x1[j], x1[j] = y[k + j], y2[j] = y1[j], y1[j] = y0, z[k + j] += y0;
            }
    }
    free(y);
    return z;
}

int main(int argc, char **argv) {
    long n = SIZE;
    double *image = input(n * n, 1);
    MEASURE(smooth(n, image, 0.11, 0.09, 0.13, -0.07, 1.2, -0.4), n * n);
}
