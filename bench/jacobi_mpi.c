/* The kernel jacobi_2d as one writes it in C with MPI: blocks of rows, and halos that travel while the interior is
   computed. Arguments: SIZE REPEATS. Each process needs two rows or more. */
#include <mpi.h>

#include "peer.h"

static int rank, size;

static inline void row(long n, double *restrict to, const double *restrict a) {
    for (long j = 1; j < n - 1; j++) to[j] = 0.2 * (a[j] + a[j - 1] + a[j + 1] + a[j + n] + a[j - n]);
}

/* The process's own rows are 1 to `rows`. */
static void sweep(long rows, long n, double *to, double *a) {
    int above = rank > 0 ? rank - 1 : MPI_PROC_NULL, below = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
    MPI_Request requests[4];
    MPI_Status statuses[4];
    MPI_Irecv(a, n, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(a + (rows + 1) * n, n, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(a + n, n, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(a + rows * n, n, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[3]);
    for (long i = 2; i < rows; i++) row(n, to + i * n, a + i * n);
    MPI_Waitall(4, requests, statuses);
    if (above != MPI_PROC_NULL) row(n, to + n, a + n);
    if (below != MPI_PROC_NULL) row(n, to + rows * n, a + rows * n);
}

static double *jacobi(int steps, long rows, long n, const double *start) {
    double *a = NEW(double, (rows + 2) * n), *b = NEW(double, (rows + 2) * n);
    memcpy(a + n, start, rows * n * sizeof(double));
    memcpy(b + n, start, rows * n * sizeof(double));
    for (int t = 0; t < steps; t++) sweep(rows, n, b, a), sweep(rows, n, a, b);
    free(b);
    return a;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    long n = SIZE, first = n * rank / size, rows = n * (rank + 1) / size - first;
    double *start = input(n * n, 1) + first * n, best = 1e30, total = 0;
    for (int repeat = 0; repeat < atoi(argv[2]); repeat++) {
        MPI_Barrier(MPI_COMM_WORLD);
        double began = MPI_Wtime(), *result = jacobi(40, rows, n, start), own = 0;
        MPI_Barrier(MPI_COMM_WORLD);
        best = fmin(best, MPI_Wtime() - began);
        for (long i = 0; i < rows * n; i++) own += result[n + i] * (1 + (first * n + i) % 7);
        MPI_Reduce(&own, &total, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
        free(result);
    }
    if (rank == 0) printf("seconds %.9f\nchecksum %.12e\n", best, total);
    MPI_Finalize();
}
