#include "peer.h"

static inline double coefficient(const double *u, long k, long up, long down, long left, long right, double q0) {
    double here = u[k], north = u[k - up] - here, south = u[k + down] - here, west = u[k - left] - here, east = u[k + right] - here;
    double g2 = (north * north + south * south + west * west + east * east) / (here * here), l = (north + south + west + east) / here;
    double q = (0.5 * g2 - 0.0625 * l * l) / ((1 + 0.25 * l) * (1 + 0.25 * l));
    return fmin(1, fmax(0, 1 / (1 + (q - q0) / (q0 * (1 + q0)))));
}

static inline double flow(const double *u, const double *c, long k, long up, long down, long left, long right) {
    return c[k] * (u[k - up] + u[k - left] - 2 * u[k]) + c[k + down] * (u[k + down] - u[k]) + c[k + right] * (u[k + right] - u[k]);
}

static double *despeckle(long n, const double *image, double rate, int steps) {
    double *u = memcpy(NEW(double, n * n), image, n * n * sizeof(double)), *next = NEW(double, n * n), *c = NEW(double, n * n);
    for (int t = 0; t < steps; t++) {
        double total = 0, squares = 0;
#pragma omp parallel for simd reduction(+ : total, squares) if (parallel : n > 100)
        for (long k = 0; k < n * n; k++) total += u[k], squares += u[k] * u[k];
        double mean = total / (n * n), q0 = (squares / (n * n) - mean * mean) / (mean * mean);
#pragma omp parallel for if (n > 40)
        for (long i = 0; i < n; i++) {
            long up = i ? n : 0, down = i < n - 1 ? n : 0, first = i * n, last = first + n - 1;
            c[first] = coefficient(u, first, up, down, 0, 1, q0);
#pragma omp simd
            for (long k = first + 1; k < last; k++) c[k] = coefficient(u, k, up, down, 1, 1, q0);
            c[last] = coefficient(u, last, up, down, 1, 0, q0);
        }
#pragma omp parallel for if (n > 40)
        for (long i = 0; i < n; i++) {
            long up = i ? n : 0, down = i < n - 1 ? n : 0, first = i * n, last = first + n - 1;
            next[first] = u[first] + 0.25 * rate * flow(u, c, first, up, down, 0, 1);
#pragma omp simd
            for (long k = first + 1; k < last; k++) next[k] = u[k] + 0.25 * rate * flow(u, c, k, up, down, 1, 1);
            next[last] = u[last] + 0.25 * rate * flow(u, c, last, up, down, 1, 0);
        }
        double *held = u;
        u = next, next = held;
    }
    free(next), free(c);
    return u;
}

int main(int argc, char **argv) {
    long n = SIZE;
    double *image = input(n * n, 1);
    for (long k = 0; k < n * n; k++) image[k] += 1;
    MEASURE(despeckle(n, image, 0.5, 20), n * n);
}
