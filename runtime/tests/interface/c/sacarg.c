#include "scenario.h"
#include "sacinterface.h"

static SACarg *row_sums(SACarg *matrix) {
    const int *elements = SACARGgetSharedData(SACTYPE__MAIN__int, matrix);
    int rows = SACARGgetShape(matrix, 0), columns = SACARGgetShape(matrix, SACARGgetDim(matrix) - 1);
    double *sums = calloc(rows, sizeof *sums);
    for (int i = 0; i < rows * columns; i++) sums[i / columns] += elements[i];
    return SACARGcreateFromPointer(SACTYPE__MAIN__double, sums, 1, rows);
}

static int32_t round_trip(void) {
    void *matrix = sac_arg_new(SAC_I32, 2, (int32_t[]){2, 3}, (int32_t[]){1, 2, 3, 4, 5, 6});
    void *result = row_sums(matrix);
    int32_t *shape = sac_arg_shape(result);
    double *sums = sac_arg_data(result);
    assert(sac_arg_kind(result) == SAC_F64 && sac_arg_rank(result) == 1);
    sac_arg_free(matrix);
    sac_arg_free(result);
    printf("%d: %g %g", shape[0], sums[0], sums[1]);
    free(shape);
    free(sums);
    return 0;
}

static int32_t wrong_type(void) {
    sac_set_site("a.sac:5:1");
    return row_sums(sac_arg_new(SAC_F32, 0, NULL, &(float){1})) != NULL;
}

static int32_t wrong_axis(void) {
    sac_set_site("a.sac:5:1");
    return row_sums(sac_arg_new(SAC_I32, 0, NULL, &(int){1})) != NULL;
}

SCENARIOS(PROGRAM(round_trip), PROGRAM(wrong_type), PROGRAM(wrong_axis))
