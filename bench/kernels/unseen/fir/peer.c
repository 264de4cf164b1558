#include "peer.h"

enum { BLOCK = 64 };

static double *convolve(long n, const double *x, long width, const double *taps) {
    double *y = NEW(double, n);
#pragma omp parallel for if (n > 10000)
    for (long first = 0; first < n; first += BLOCK) {
        if (first >= width && first + BLOCK <= n) {
            double s[BLOCK] = {0};
            for (long k = 0; k < width; k++)
#pragma omp simd
                for (long i = 0; i < BLOCK; i++) s[i] += taps[k] * x[first + i - k];
            memcpy(y + first, s, sizeof s);
        } else {
            for (long i = first; i < first + BLOCK && i < n; i++) {
                double s = 0;
                for (long k = 0; k < (i < width ? i + 1 : width); k++) s += taps[k] * x[i - k];
                y[i] = s;
            }
        }
    }
    return y;
}

int main(int argc, char **argv) {
    long n = SIZE, width = n > 100000 ? 201 : 21;
    double *signal = input(n, 1), *taps = input(width, 2);
    MEASURE(convolve(n, signal, width, taps), n);
}
