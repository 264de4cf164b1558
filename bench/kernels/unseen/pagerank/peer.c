#include "peer.h"

static double *rank(long edges, const int *from, const int *to, long n, int steps) {
    int *degree = memset(NEW(int, n), 0, n * sizeof(int)), threads = edges > 50000 ? omp_get_max_threads() : 1;
    double *r = NEW(double, n), *share = NEW(double, n), *incoming = NEW(double, threads * n);
    for (long e = 0; e < edges; e++) degree[from[e]]++;
    for (long v = 0; v < n; v++) r[v] = 1.0 / n;
#pragma omp parallel num_threads(threads)
    for (int t = 0; t < steps; t++) {
        double *own = memset(incoming + omp_get_thread_num() * n, 0, n * sizeof(double));
#pragma omp for
        for (long v = 0; v < n; v++) share[v] = r[v] / degree[v];
#pragma omp for
        for (long e = 0; e < edges; e++) own[to[e]] += share[from[e]];
#pragma omp for
        for (long v = 0; v < n; v++) {
            double s = incoming[v];
            for (int other = 1; other < threads; other++) s += incoming[other * n + v];
            r[v] = 0.15 / n + 0.85 * s;
        }
    }
    free(degree), free(share), free(incoming);
    return r;
}

int main(int argc, char **argv) {
    long n = SIZE;
    int *from = NEW(int, 12 * n), *to = NEW(int, 12 * n);
    for (long e = 0; e < 12 * n; e++) from[e] = e < n ? e : e * 7919 % 1000003 % n, to[e] = e * e % 999983 % n;
    MEASURE(rank(12 * n, from, to, n, 20), n);
}
