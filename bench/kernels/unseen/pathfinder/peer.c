#include "peer.h"

static inline int least(int a, int b) { return a < b ? a : b; }

static inline void descend(long from, long to, int *restrict next, const int *restrict cost, const int *restrict row) {
    for (long j = from; j < to; j++) next[j] = row[j] + least(cost[j], least(cost[j - 1], cost[j + 1]));
}

static int *cheapest(long m, long n, const int *wall) {
    int *cost = memcpy(NEW(int, n), wall, n * sizeof(int)), *next = NEW(int, n);
    for (long t = 1; t < m; t++) {
        const int *row = wall + t * n;
        next[0] = row[0] + least(cost[0], cost[1]);
        next[n - 1] = row[n - 1] + least(cost[n - 1], cost[n - 2]);
        if (n > 20000) {
#pragma omp parallel for
            for (long j = 1; j < n - 1; j += 4096) descend(j, least(j + 4096, n - 1), next, cost, row);
        } else {
            descend(1, n - 1, next, cost, row);
        }
        int *held = cost;
        cost = next, next = held;
    }
    free(next);
    return cost;
}

int main(int argc, char **argv) {
    long n = SIZE;
    double *x = input(500 * n, 1);
    int *wall = NEW(int, 500 * n);
    for (long i = 0; i < 500 * n; i++) wall[i] = 10 * x[i];
    free(x);
    MEASURE(cheapest(500, n, wall), n);
}
