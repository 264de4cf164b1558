/* The tables by which a CPython module's own code tells saccade_python.h of its functions. */
#ifndef SACCADE_MODULE_H
#define SACCADE_MODULE_H

#include "saccade_host.h"

/* Kinds beyond those of saccade.h. Python's own ints and floats have no dtype, and take the parameter's. */
enum { SAC_COMPLEX = SAC_POINTER + 1, SAC_PYTHON_INT, SAC_PYTHON_FLOAT, SAC_UNUSABLE };

/* An input or an output, as its function declares it. */
typedef struct {
    int kind;
    int least_rank, most_rank;
    /* NULL unless the type fixes them all. */
    const int32_t *extents;
} sac_port;

typedef struct {
    sac_adapter *adapter;
    int inputs, outputs;
    /* The inputs, then the outputs. */
    const sac_port *ports;
    bool has_effects;
} sac_instance;

typedef struct {
    int count;
    /* Then an argument or a result is several ports. */
    bool has_structs;
    /* Those of the parameters and then NULL, if all instances have the same. Otherwise NULL. */
    const char *const *names;
    /* In the order of dispatch. */
    const sac_instance *instances;
} sac_function;

extern SAC_HIDDEN const sac_function sac_functions[];
/* The Python code that makes the module's functions, and what it is told of them, in JSON. */
extern SAC_HIDDEN const char sac_python_code[], sac_description[];

SAC_HIDDEN void *sac_define_module(const char *name);

#endif
