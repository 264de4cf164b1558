/* A library as a CPython module. A function is an object of a Python class, from compiler/python/embedded, whose base
   is here. The base chooses the instance that a call means and runs it without the GIL. It hands the call to the
   class's `_call` if there is an `out`, a struct, or an argument that fits no instance as it is. */
#ifndef SACCADE_PYTHON_H
#define SACCADE_PYTHON_H

#include <stdio.h>
#include <stdlib.h>

#include "saccade_numpy.h"
#include "saccade_profile.h"

typedef struct {
    PyObject base;
    const sac_function *function;
} sac_callable;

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

static PyObject *sac_raise(sac_callable *self, char *message) {
    PyObject *type = PyObject_GetAttrString(&self->base, "_error_type");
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

/* `lent` is NULL, or says for each input whether it is lent. */
static PyObject *sac_run_instance(sac_callable *self, const sac_instance *instance, sac_argument *arguments,
                                  PyObject *objects, const char *lent) {
    sac_input inputs[instance->inputs + 1];
    sac_output outputs[instance->outputs + 1];
    for (int at = 0; at < instance->inputs; at++) {
        PyObject *object = PyTuple_GetItem(objects, at);
        if (!sac_prepare_input(&inputs[at], &arguments[at], object, instance->ports[at].kind)) return NULL;
        inputs[at].is_lent = lent && lent[at];
    }

    char *message = NULL;
    void *thread = PyEval_SaveThread();
    int status = instance->adapter(&(sac_frame){inputs, outputs}, &message);
    /* Python does not write through C's buffer, and would never empty it. */
    if (instance->has_effects) fflush(stdout);
    PyEval_RestoreThread(thread);
    if (status != 0) return sac_raise(self, message);

    const sac_port *ports = instance->ports + instance->inputs;
    PyObject *results = sac_results(outputs, ports, instance->outputs);
    for (int at = 0; at < instance->outputs; at++)
        if (sac_has_array(&ports[at])) sac_release(outputs[at].array);
    return results;
}

/* Runs the best of these instances on a tuple of inputs. Gives NULL without an exception if none fits. */
static PyObject *sac_dispatch(sac_callable *self, const sac_function *function, PyObject *objects, const char *lent) {
    Py_ssize_t count = PyTuple_Size(objects);
    bool is_possible = false;
    for (int at = 0; at < function->count; at++) is_possible |= function->instances[at].inputs == count;
    if (!is_possible) return NULL;
    sac_argument arguments[count + 1];
    for (Py_ssize_t at = 0; at < count; at++) sac_read_argument(&arguments[at], PyTuple_GetItem(objects, at));
    const sac_instance *instance = sac_choose(function, arguments, count);
    PyObject *results = instance ? sac_run_instance(self, instance, arguments, objects, lent) : NULL;
    for (Py_ssize_t at = 0; at < count; at++) PyBuffer_Release(&arguments[at].view);
    return results;
}

/* Looking the name up would make a Python string of it, which takes longer than a small call. */
static PyObject *sac_keyword(PyObject *keywords, const char *name) {
    PyObject *key, *value;
    for (Py_ssize_t position = 0; PyDict_Next(keywords, &position, &key, &value);)
        if (key->type == &PyUnicode_Type && PyUnicode_CompareWithASCIIString(key, name) == 0) return value;
    return NULL;
}

/* A new tuple of all arguments by position. Gives NULL without an exception unless each parameter has just one. */
static PyObject *sac_by_position(const sac_function *function, PyObject *objects, PyObject *keywords) {
    if (!keywords || PyDict_Size(keywords) == 0) return Py_IncRef(objects), objects;
    Py_ssize_t given = PyTuple_Size(objects), count = given + PyDict_Size(keywords);
    PyObject *all = function->names && count == function->instances->inputs ? PyTuple_New(count) : NULL;
    for (Py_ssize_t at = 0; all && at < count; at++) {
        PyObject *object = at < given ? PyTuple_GetItem(objects, at) : sac_keyword(keywords, function->names[at]);
        if (!object) return Py_DecRef(all), NULL;
        Py_IncRef(object);
        PyTuple_SetItem(all, at, object);
    }
    return all;
}

static PyObject *sac_python_call(sac_callable *self, PyObject *objects, PyObject *keywords) {
    if (self->function && !self->function->has_structs) {
        PyObject *all = sac_by_position(self->function, objects, keywords);
        PyObject *results = all ? sac_dispatch(self, self->function, all, NULL) : NULL;
        Py_DecRef(all);
        if (results || PyErr_Occurred()) return results;
    }
    return PyObject_CallMethod(&self->base, "_call", keywords ? "(OO)" : "(O{})", objects, keywords);
}

/* The methods below trust their numbers, which only the module's own Python code passes. */

static PyObject *sac_method_bind(sac_callable *self, PyObject *arguments) {
    int number;
    if (!PyArg_ParseTuple(arguments, "i", &number)) return NULL;
    self->function = &sac_functions[number];
    return Py_BuildValue("");
}

/* None for a misfit. */
static PyObject *sac_method_cost(sac_callable *self, PyObject *arguments) {
    int instance, position, ignores_shape;
    PyObject *object;
    if (!PyArg_ParseTuple(arguments, "iiOp", &instance, &position, &object, &ignores_shape)) return NULL;
    const sac_port *port = &self->function->instances[instance].ports[position];
    sac_argument argument;
    sac_read_argument(&argument, object);
    int cost = ignores_shape ? sac_element_cost(&argument, port->kind) : sac_cost(&argument, port);
    PyBuffer_Release(&argument.view);
    return Py_BuildValue(cost < SAC_MISFIT ? "i" : "", cost);
}

static PyObject *sac_method_run(sac_callable *self, PyObject *arguments) {
    int instance;
    PyObject *objects, *lent;
    if (!PyArg_ParseTuple(arguments, "iOS", &instance, &objects, &lent)) return NULL;
    sac_function chosen = {1, false, NULL, &self->function->instances[instance]};
    return sac_dispatch(self, &chosen, objects, PyBytes_AsString(lent));
}

static void sac_copy_buffer(void *views) {
    const Py_buffer *to = views, *from = to + 1;
    sac_copy_array(to->buf, from->buf, to->len);
}

/* Between two dense arrays of one size. */
static PyObject *sac_method_copy(sac_callable *self, PyObject *arguments) {
    Py_buffer views[2];
    char *message = NULL;
    if (!PyArg_ParseTuple(arguments, "w*y*", &views[0], &views[1])) return NULL;
    void *thread = PyEval_SaveThread();
    int status = sac_call(sac_copy_buffer, views, &message);
    PyEval_RestoreThread(thread);
    PyBuffer_Release(&views[0]);
    PyBuffer_Release(&views[1]);
    return status == 0 ? Py_BuildValue("") : sac_raise(self, message);
}

static PyObject *sac_method_set_threads(sac_callable *self, PyObject *arguments) {
    unsigned threads;
    if (!PyArg_ParseTuple(arguments, "I", &threads)) return NULL;
    sac_set_threads(threads);
    return Py_BuildValue("");
}

static PyObject *sac_method_rest(sac_callable *self, PyObject *arguments) {
    sac_rest();
    return Py_BuildValue("");
}

static PyObject *sac_method_profile(sac_callable *self, PyObject *arguments) {
    char *tables = sac_profile_tables();
    PyObject *text = Py_BuildValue("s", tables);
    free(tables);
    return text;
}

static PyObject *sac_method_import_numpy(sac_callable *self, PyObject *arguments) {
    PyObject *capsule;
    return PyArg_ParseTuple(arguments, "O", &capsule) && sac_import_numpy(capsule) ? Py_BuildValue("") : NULL;
}

/* Runs sac_python_code, with the base class as `Native`, and then its function `install`. */
static int sac_start_module(PyObject *module) {
#define SAC_METHOD(name) {"_" #name, sac_method_##name, METH_VARARGS}
    static PyMethodDef methods[] = {SAC_METHOD(bind), SAC_METHOD(cost),    SAC_METHOD(run),         SAC_METHOD(copy),
                                    SAC_METHOD(rest), SAC_METHOD(profile), SAC_METHOD(set_threads), SAC_METHOD(import_numpy),
                                    {0}};
    static Py_slot slots[] = {{Py_tp_call, sac_python_call}, {Py_tp_methods, methods}, {0}};
    static PyType_Spec base = {"saccade.Native", sizeof(sac_callable), 0, Py_TPFLAGS_BASETYPE, slots};
    PyObject *names = Py_BuildValue("{sNsssO}", "Native", PyType_FromSpec(&base), "__name__", "saccade",
                                    "__builtins__", PyEval_GetBuiltins());
    PyObject *code = names ? Py_CompileString(sac_python_code, "<saccade>", Py_file_input) : NULL;
    PyObject *ran = code ? PyEval_EvalCode(code, names, names) : NULL;
    PyObject *done = ran ? PyObject_CallFunction(PyDict_GetItemString(names, "install"), "Os", module, sac_description) : NULL;
    Py_DecRef(done);
    Py_DecRef(ran);
    Py_DecRef(code);
    Py_DecRef(names);
    return done ? 0 : -1;
}

void *sac_define_module(const char *name) {
    static Py_slot slots[] = {{Py_mod_exec, sac_start_module}, {0}};
    static PyModuleDef definition = {{1, NULL}, .slots = slots};
    const char *problem = sac_processor_problem(SAC_EXTENSIONS);
    if (problem) return PyErr_Format(PyExc_ImportError, "%s", problem);
    definition.name = name;
    return PyModuleDef_Init(&definition);
}

#endif
