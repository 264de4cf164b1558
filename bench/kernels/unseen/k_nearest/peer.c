#include "peer.h"

static double *spread(long n, long m, long d, const double *points, const double *queries, int k) {
    double *mean = NEW(double, m);
#pragma omp parallel for
    for (long q = 0; q < m; q++) {
        double distance[n], total = 0;
        for (long i = 0; i < n; i++) {
            double s = 0;
            for (long c = 0; c < d; c++) s += (points[i * d + c] - queries[q * d + c]) * (points[i * d + c] - queries[q * d + c]);
            distance[i] = s;
        }
        for (int picked = 0; picked < k; picked++) {
            double least = distance[0];
            long nearest = 0;
            for (long i = 1; i < n; i++) least = fmin(least, distance[i]);
            while (distance[nearest] != least) nearest++;
            total += sqrt(least), distance[nearest] = 1e30;
        }
        mean[q] = total / k;
    }
    return mean;
}

int main(int argc, char **argv) {
    long n = SIZE, m = n / 4;
    double *points = input(n * 16, 1), *other = input(16 * n, 2), *queries = input(m * 16, 3);
    for (long i = 0; i < n * 16; i++) points[i] += 0.37 * other[i % 16 * n + i / 16];
    for (long i = 0; i < m * 16; i++) queries[i] *= queries[i];
    MEASURE(spread(n, m, 16, points, queries, 5), m);
}
