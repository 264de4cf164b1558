/* The C side of external_arrays.sac. */
#include <sacinterface.h>
#include <stdlib.h>

static inline void count_up(int **result, int n) {
    *result = malloc(n * sizeof(int));
    for (int i = 0; i < n; i++) (*result)[i] = i + 1;
}

static inline void negate(double *elements, int n) {
    for (int i = 0; i < n; i++) elements[i] = -elements[i];
}

/* The sums along the last axis, as reals. */
static inline SACarg *last_sums(SACarg *array) {
    const int *elements = SACARGgetSharedData(SACTYPE__MAIN__int, array);
    int rank = SACARGgetDim(array), length = SACARGgetShape(array, rank - 1);
    int rows = rank == 2 ? SACARGgetShape(array, 0) : 1;
    double *sums = calloc(rows, sizeof(double));
    for (int i = 0; i < rows * length; i++) sums[i / length] += elements[i];
    return SACARGcreateFromPointer(SACTYPE__MAIN__double, sums, rank - 1, rows);
}
