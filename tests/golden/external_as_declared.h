#include <stdlib.h>

static inline int difference(int x, int y) { return x - y; }
static inline float half(float x) { return x / 2; }
static inline void third(float *result, float x) { *result = x / 3; }
static inline int divide(int *remainder, int x, int y) { *remainder = x % y; return x / y; }

static inline double *squares(const double *v)
{
    double *result = malloc(3 * sizeof *result);
    for (int i = 0; i < 3; i++) result[i] = v[i] * v[i];
    return result;
}
