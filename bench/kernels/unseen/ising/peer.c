#include "peer.h"

static inline int flipped(int spin, int field, unsigned site, unsigned t, const double *accept) {
    unsigned h = site * 2654435761u + t * 40503u;
    h = (h + h / 65536) * 2246822519u;
    return (int)(h / 256) / 16777216.0 < accept[spin * field + 4] ? -spin : spin;
}

/* The side is even, so no site has a neighbour of its own colour. */
static int *metropolis(int n, const int *start, double beta, int sweeps) {
    int *s = memcpy(NEW(int, n * n), start, sizeof(int) * n * n);
    double accept[9];
    for (int k = 0; k < 9; k++) accept[k] = exp(-2 * beta * (k - 4));
    for (int half = 0; half < 2 * sweeps; half++)
#pragma omp parallel for if (n > 64)
        for (int i = 0; i < n; i++) {
            int *row = s + i * n, *above = s + (i + n - 1) % n * n, *below = s + (i + 1) % n * n;
            int odd = (i + half) % 2, edge = odd ? n - 1 : 0, t = half / 2;
#pragma omp simd
            for (int j = 2 - odd; j < n - 1; j += 2)
                row[j] = flipped(row[j], above[j] + below[j] + row[j - 1] + row[j + 1], i * n + j, t, accept);
            int field = above[edge] + below[edge] + row[(edge + n - 1) % n] + row[(edge + 1) % n];
            row[edge] = flipped(row[edge], field, i * n + edge, t, accept);
        }
    return s;
}

int main(int argc, char **argv) {
    int n = SIZE, *spins = NEW(int, n * n);
    double *x = input(n * n, 1);
    for (int k = 0; k < n * n; k++) spins[k] = x[k] < 0.4 ? -1 : 1;
    MEASURE(metropolis(n, spins, 0.44, 40), n * n);
}
