/* Python's objects as the inputs of an exported function, and its outputs as Python's objects. Arrays cross by the
   buffer protocol, so a module depends on no version of NumPy. */
#ifndef SACCADE_NUMPY_H
#define SACCADE_NUMPY_H

#include <string.h>

#include "saccade_cpython.h"
#include "saccade_host.h"

_Static_assert(sizeof(Py_ssize_t) == sizeof(int64_t), "a buffer's shape is used as it is");

/* Kinds beyond the element types. Python's own numbers have no dtype, and take the parameter's. */
enum { SAC_PYTHON_INT = SAC_POINTER + 1, SAC_PYTHON_FLOAT, SAC_UNUSABLE };
enum { SAC_MISFIT = 1 << 20 };

static const struct { const char *name; int size; } sac_dtypes[] = {
    [SAC_BOOL] = {"bool", 1},   [SAC_I8] = {"int8", 1},     [SAC_I16] = {"int16", 2},   [SAC_I32] = {"int32", 4},
    [SAC_I64] = {"int64", 8},   [SAC_U8] = {"uint8", 1},    [SAC_U16] = {"uint16", 2},  [SAC_U32] = {"uint32", 4},
    [SAC_U64] = {"uint64", 8},  [SAC_F32] = {"float32", 4}, [SAC_F64] = {"float64", 8},
};

static struct { PyObject *ndarray, *require, *storage, *dtypes[SAC_F64 + 1]; } sac_numpy;

/* An argument or a result, as its function declares it. */
typedef struct {
    int kind;
    int least_rank, most_rank;
    /* NULL unless the type fixes them all. */
    const int32_t *extents;
} sac_port;

typedef struct {
    int kind;
    /* `obj` is NULL, and `ndim` 0, for one of Python's own numbers. */
    Py_buffer view;
    bool is_swapped;
    __int128 integer;
    double real;
    union { int8_t i8; int16_t i16; int32_t i32; int64_t i64; float f32; double f64; } scalar;
} sac_argument;

static void sac_read_format(sac_argument *argument) {
    const char *format = argument->view.format ? argument->view.format : "B";
    if (*format && strchr("@=<>!^", *format)) {
        argument->is_swapped = strchr(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? ">!" : "<", *format);
        format++;
    }
    if (!format[0] || format[1]) return;
    int width = __builtin_ctzl(argument->view.itemsize);
    if (*format == 'd') argument->kind = SAC_F64;
    else if (*format == 'f') argument->kind = SAC_F32;
    else if (*format == '?') argument->kind = SAC_BOOL;
    else if (strchr("bhilqn", *format)) argument->kind = SAC_I8 + width;
    else if (strchr("BHILQN", *format)) argument->kind = SAC_U8 + width;
}

static void sac_read_integer(sac_argument *argument, PyObject *object) {
    int overflow;
    argument->integer = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow) argument->integer = PyLong_AsUnsignedLongLong(object);
    if (overflow && PyErr_Occurred()) PyErr_Clear();
    else argument->kind = SAC_PYTHON_INT;
}

/* Never raises: what cannot be read is SAC_UNUSABLE, and fits no port. */
static void sac_read_argument(sac_argument *argument, PyObject *object) {
    *argument = (sac_argument){.kind = SAC_UNUSABLE};
    if (object->type == &PyBool_Type) {
        argument->kind = SAC_BOOL;
        argument->integer = PyObject_IsTrue(object);
    } else if (object->type == &PyLong_Type) {
        sac_read_integer(argument, object);
    } else if (object->type == &PyFloat_Type) {
        argument->kind = SAC_PYTHON_FLOAT;
        argument->real = PyFloat_AsDouble(object);
    } else if (PyObject_GetBuffer(object, &argument->view, PyBUF_RECORDS_RO) == 0) {
        /* A masked array's buffer holds the values that the mask hides. */
        bool is_masked = object->type != sac_numpy.ndarray && PyObject_HasAttrString(object, "mask");
        if (!is_masked) sac_read_format(argument);
    } else {
        PyErr_Clear();
    }
}

/* An int goes only to a type that holds it exactly. */
static int sac_integer_cost(__int128 integer, int kind) {
    __int128 half = (__int128)1 << (8 * sac_dtypes[kind].size - 1);
    switch (kind) {
    case SAC_BOOL: return SAC_MISFIT;
    case SAC_F64: return (__int128)(double)integer == integer ? 5 : SAC_MISFIT;
    case SAC_F32: return (__int128)(float)integer == integer ? 6 : SAC_MISFIT;
    case SAC_I8 ... SAC_I64: return -half <= integer && integer < half ? SAC_I64 - kind : SAC_MISFIT;
    default: return 0 <= integer && integer < 2 * half ? 4 : SAC_MISFIT;
    }
}

/* 0 for a perfect fit, more for a number that needs a less natural type, and SAC_MISFIT for none. */
static int sac_cost(const sac_argument *argument, const sac_port *port) {
    if (argument->view.ndim < port->least_rank || argument->view.ndim > port->most_rank) return SAC_MISFIT;
    for (int axis = 0; port->extents && axis < argument->view.ndim; axis++)
        if (argument->view.shape[axis] != port->extents[axis]) return SAC_MISFIT;
    if (argument->kind == SAC_PYTHON_INT) return sac_integer_cost(argument->integer, port->kind);
    if (argument->kind != SAC_PYTHON_FLOAT) return argument->kind == port->kind ? 0 : SAC_MISFIT;
    bool overflows = __builtin_isinf((float)argument->real) && !__builtin_isinf(argument->real);
    return port->kind == SAC_F64 ? 0 : port->kind == SAC_F32 && !overflows ? 1 : SAC_MISFIT;
}

static void sac_convert_number(sac_argument *argument, int kind) {
    double real = argument->kind == SAC_PYTHON_INT ? (double)argument->integer : argument->real;
    int size = sac_dtypes[kind].size;
    if (kind == SAC_F64) argument->scalar.f64 = real;
    else if (kind == SAC_F32) argument->scalar.f32 = (float)real;
    else if (size == 1) argument->scalar.i8 = (int8_t)argument->integer;
    else if (size == 2) argument->scalar.i16 = (int16_t)argument->integer;
    else if (size == 4) argument->scalar.i32 = (int32_t)argument->integer;
    else argument->scalar.i64 = (int64_t)argument->integer;
}

/* Copies only what is strided, misaligned or in the other byte order. Gives false with an exception. */
static bool sac_prepare_input(sac_input *input, sac_argument *argument, PyObject *object, int kind) {
    Py_buffer *view = &argument->view;
    if (!view->obj) {
        sac_convert_number(argument, kind);
        *input = (sac_input){&argument->scalar, 0, NULL};
        return true;
    }
    if (argument->is_swapped || (uintptr_t)view->buf % view->itemsize || !PyBuffer_IsContiguous(view, 'C')) {
        PyObject *dense = PyObject_CallFunction(sac_numpy.require, "OOs", object, sac_numpy.dtypes[kind], "CA");
        if (!dense) return false;
        PyBuffer_Release(view);
        int status = PyObject_GetBuffer(dense, view, PyBUF_RECORDS_RO);
        Py_DecRef(dense);
        if (status != 0) return false;
    }
    *input = (sac_input){view->buf, view->ndim, (const int64_t *)view->shape};
    return true;
}

/* For a message: "a float32 array of shape (2, 3)". */
static PyObject *sac_describe(const sac_argument *argument, PyObject *object) {
    if (argument->kind == SAC_PYTHON_INT || argument->kind == SAC_PYTHON_FLOAT)
        return PyUnicode_FromFormat("%R", object);
    PyObject *dtype = PyObject_GetAttrString(object, "dtype");
    PyObject *shape = dtype ? PyObject_GetAttrString(object, "shape") : NULL;
    PyErr_Clear();
    PyObject *type = PyType_GetName(object->type);
    PyObject *text = !type ? NULL
                     : shape ? PyUnicode_FromFormat("%U of %S with shape %S", type, dtype, shape)
                             : PyUnicode_FromFormat("%U", type);
    Py_DecRef(type);
    Py_DecRef(shape);
    Py_DecRef(dtype);
    return text;
}

/* The base of a result's ndarray. It keeps the runtime's buffer for as long as any view needs it. */
typedef struct {
    PyObject base;
    sac_array array;
    Py_ssize_t bytes;
} sac_storage;

static int sac_storage_view(sac_storage *storage, Py_buffer *view, int flags) {
    return PyBuffer_FillInfo(view, &storage->base, storage->array.data, storage->bytes, 0, flags);
}

static void sac_storage_free(sac_storage *storage) {
    PyObject *type = storage->base.type;
    sac_release(storage->array);
    PyObject_Free(storage);
    Py_DecRef(type);
}

static bool sac_import_numpy(void) {
    static Py_slot slots[] = {{Py_bf_getbuffer, sac_storage_view}, {Py_tp_dealloc, sac_storage_free}, {0}};
    static PyType_Spec storage = {"saccade.Storage", sizeof(sac_storage), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    if (sac_numpy.storage) return true;
    PyObject *numpy = PyImport_ImportModule("numpy");
    bool is_ready = numpy && (sac_numpy.ndarray = PyObject_GetAttrString(numpy, "ndarray"))
                    && (sac_numpy.require = PyObject_GetAttrString(numpy, "require"));
    for (int kind = SAC_BOOL; is_ready && kind <= SAC_F64; kind++)
        is_ready = kind == SAC_CHAR
                   || (sac_numpy.dtypes[kind] = PyObject_CallMethod(numpy, "dtype", "s", sac_dtypes[kind].name));
    Py_DecRef(numpy);
    return is_ready && (sac_numpy.storage = PyType_FromSpec(&storage));
}

static PyObject *sac_number(const void *place, int kind) {
    switch (kind) {
    case SAC_BOOL: return PyBool_FromLong(*(const bool *)place);
    case SAC_I8: return PyLong_FromLongLong(*(const int8_t *)place);
    case SAC_I16: return PyLong_FromLongLong(*(const int16_t *)place);
    case SAC_I32: return PyLong_FromLongLong(*(const int32_t *)place);
    case SAC_I64: return PyLong_FromLongLong(*(const int64_t *)place);
    case SAC_U8: return PyLong_FromLongLong(*(const uint8_t *)place);
    case SAC_U16: return PyLong_FromLongLong(*(const uint16_t *)place);
    case SAC_U32: return PyLong_FromLongLong(*(const uint32_t *)place);
    case SAC_U64: return PyLong_FromUnsignedLongLong(*(const uint64_t *)place);
    case SAC_F32: return PyFloat_FromDouble(*(const float *)place);
    default: return PyFloat_FromDouble(*(const double *)place);
    }
}

/* Takes a reference of its own to an array. Gives NULL with an exception. */
static PyObject *sac_result(const sac_output *output, const sac_port *port) {
    if (port->most_rank == 0) return sac_number(&output->scalar, port->kind);
    if (output->rank == 0) return sac_number(output->array.data, port->kind);
    sac_storage *storage = (sac_storage *)PyType_GenericAlloc(sac_numpy.storage, 0);
    if (!storage) return NULL;
    storage->array = sac_share(output->array);
    storage->bytes = output->count * sac_dtypes[port->kind].size;
    PyObject *shape = PyTuple_New(output->rank);
    for (int64_t axis = 0; shape && axis < output->rank; axis++)
        PyTuple_SetItem(shape, axis, PyLong_FromLongLong(output->shape[axis]));
    PyObject *array = NULL;
    if (!PyErr_Occurred())
        array = PyObject_CallFunctionObjArgs(sac_numpy.ndarray, shape, sac_numpy.dtypes[port->kind], storage, NULL);
    Py_DecRef(shape);
    Py_DecRef(&storage->base);
    return array;
}

#endif
