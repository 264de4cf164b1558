/* A library as a CPython module: chooses the instance that a call means, and runs it without the GIL. */
#ifndef SACCADE_PYTHON_H
#define SACCADE_PYTHON_H

#include <stdio.h>
#include <stdlib.h>

#include "saccade_numpy.h"

typedef struct {
    sac_adapter *adapter;
    int inputs, outputs;
    /* The inputs, then the outputs. */
    const sac_port *ports;
    bool has_effects;
} sac_instance;

typedef struct {
    const char *name;
    /* The signatures, for messages. */
    const char *listing;
    /* In the order of dispatch. */
    const sac_instance *instances;
    int count;
} sac_function;

static const sac_instance *sac_choose(const sac_function *function, const sac_argument *arguments, Py_ssize_t count) {
    const sac_instance *best = NULL;
    int64_t least = SAC_MISFIT;
    for (const sac_instance *it = function->instances; least > 0 && it < function->instances + function->count; it++) {
        int64_t cost = it->inputs == count ? 0 : SAC_MISFIT;
        for (Py_ssize_t at = 0; at < count && cost < least; at++) cost += sac_cost(&arguments[at], &it->ports[at]);
        if (cost < least) best = it, least = cost;
    }
    return best;
}

static PyObject *sac_refuse_call(const sac_function *function, const sac_argument *arguments, PyObject *const *objects,
                                 Py_ssize_t count) {
    PyObject *given = PyUnicode_FromFormat("");
    for (Py_ssize_t at = 0; given && at < count; at++) {
        if (at > 0) PyUnicode_AppendAndDel(&given, PyUnicode_FromFormat(", "));
        if (given) PyUnicode_AppendAndDel(&given, sac_describe(&arguments[at], objects[at]));
    }
    if (!given) return NULL;
    PyErr_Format(PyExc_TypeError, "no instance of `%s` takes (%U); its instances are:%s\n"
                 "Arrays are never cast: double is float64, float is float32, long is int64 and int is int32.",
                 function->name, given, function->listing);
    Py_DecRef(given);
    return NULL;
}

/* The class is looked up each time, so that the saccade package can give all its modules the same one. */
static PyObject *sac_raise(PyObject *module, char *message) {
    PyObject *type = PyObject_GetAttrString(module, "RunError");
    if (type) PyErr_Format(type, "%s", message ? message : "out of memory");
    Py_DecRef(type);
    free(message);
    return NULL;
}

/* None, the one result, or a tuple. */
static PyObject *sac_results(const sac_output *outputs, const sac_port *ports, int count) {
    if (count <= 1) return count == 0 ? Py_BuildValue("") : sac_result(outputs, ports);
    PyObject *tuple = PyTuple_New(count);
    for (int at = 0; tuple && at < count; at++) {
        PyObject *result = sac_result(&outputs[at], &ports[at]);
        if (!result) return Py_DecRef(tuple), NULL;
        PyTuple_SetItem(tuple, at, result);
    }
    return tuple;
}

static PyObject *sac_run_instance(PyObject *module, const sac_instance *instance, sac_argument *arguments,
                                  PyObject *const *objects) {
    sac_input inputs[instance->inputs + 1];
    sac_output outputs[instance->outputs + 1];
    for (int at = 0; at < instance->inputs; at++)
        if (!sac_prepare_input(&inputs[at], &arguments[at], objects[at], instance->ports[at].kind)) return NULL;

    char *message = NULL;
    void *thread = PyEval_SaveThread();
    int status = instance->adapter(&(sac_frame){inputs, outputs}, &message);
    /* Python does not write through C's buffer, and would never empty it. */
    if (instance->has_effects) fflush(stdout);
    PyEval_RestoreThread(thread);
    if (status != 0) return sac_raise(module, message);

    const sac_port *ports = instance->ports + instance->inputs;
    PyObject *results = sac_results(outputs, ports, instance->outputs);
    for (int at = 0; at < instance->outputs; at++)
        if (ports[at].most_rank > 0) sac_release(outputs[at].array);
    return results;
}

static PyObject *sac_python_call(PyObject *module, const sac_function *function, PyObject *const *objects,
                                 Py_ssize_t count) {
    bool is_possible = false;
    for (int at = 0; at < function->count; at++) is_possible |= function->instances[at].inputs == count;
    if (!is_possible)
        return PyErr_Format(PyExc_TypeError, "no instance of `%s` takes %zd argument%s; its instances are:%s",
                            function->name, count, count == 1 ? "" : "s", function->listing);
    sac_argument arguments[count + 1];
    for (Py_ssize_t at = 0; at < count; at++) sac_read_argument(&arguments[at], objects[at]);
    const sac_instance *instance = sac_choose(function, arguments, count);
    PyObject *results = instance ? sac_run_instance(module, instance, arguments, objects)
                                 : sac_refuse_call(function, arguments, objects, count);
    for (Py_ssize_t at = 0; at < count; at++) PyBuffer_Release(&arguments[at].view);
    return results;
}

static int sac_start_module(PyObject *module, const char *error_name) {
    if (!sac_import_numpy()) return -1;
    PyObject *error = PyErr_NewExceptionWithDoc(error_name, "A check failed in SaC code.", PyExc_RuntimeError, NULL);
    int status = PyModule_AddObjectRef(module, "RunError", error);
    Py_DecRef(error);
    return status;
}

#define SAC_PYTHON_MODULE(initialiser, module_name, table)                                                   \
    static int sac_execute(PyObject *module) { return sac_start_module(module, module_name ".RunError"); }   \
    PyObject *initialiser(void) {                                                                            \
        static Py_slot slots[] = {{Py_mod_exec, sac_execute}, {0}};                                          \
        static PyModuleDef definition = {{1, NULL}, .name = module_name, .methods = table, .slots = slots};  \
        return PyModuleDef_Init(&definition);                                                                \
    }

#endif
