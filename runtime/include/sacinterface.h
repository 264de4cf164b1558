/* For C functions that SaC calls under `#pragma sacarg`. Arguments are borrowed for the call;
   a result is a new handle from SACARGcreateFromPointer. */
#ifndef SACINTERFACE_H
#define SACINTERFACE_H

#include <stdarg.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct SACarg SACarg;

/* Numbered as the kinds in saccade.h. */
enum {
    SACTYPE__MAIN__bool = 0,
    SACTYPE__MAIN__char = 1,
    SACTYPE__MAIN__byte = 2,
    SACTYPE__MAIN__short = 3,
    SACTYPE__MAIN__int = 4,
    SACTYPE__MAIN__long = 5,
    SACTYPE__MAIN__longlong = 5,
    SACTYPE__MAIN__ubyte = 6,
    SACTYPE__MAIN__ushort = 7,
    SACTYPE__MAIN__uint = 8,
    SACTYPE__MAIN__ulong = 9,
    SACTYPE__MAIN__ulonglong = 9,
    SACTYPE__MAIN__float = 10,
    SACTYPE__MAIN__double = 11
};

int SACARGgetDim(SACarg *arg);
int SACARGgetShape(SACarg *arg, int axis);
/* The elements in row-major order. It is an error if they are not of this type. */
const void *SACARGgetSharedData(int type, SACarg *arg);

SACarg *sac_arg_adopt(int type, void *data, int rank, const int *shape);

/* Takes over `data`, which must come from malloc. One extent follows for each axis. */
static inline SACarg *SACARGcreateFromPointer(int type, void *data, int rank, ...) {
    int shape[rank > 0 ? rank : 1];
    va_list extents;
    shape[0] = 0;
    va_start(extents, rank);
    for (int axis = 0; axis < rank; axis++) shape[axis] = va_arg(extents, int);
    va_end(extents);
    return sac_arg_adopt(type, data, rank, shape);
}

#ifdef __cplusplus
}
#endif

#endif
