/* Python's objects as the inputs of an exported function, and its outputs as Python's objects. Arrays come in by the
   buffer protocol. What is SAC_UNUSABLE here is left to the module's Python code, which may convert it. */
#ifndef SACCADE_NUMPY_H
#define SACCADE_NUMPY_H

#include <string.h>

#include "saccade_cpython.h"
#include "saccade_module.h"

_Static_assert(sizeof(Py_ssize_t) == sizeof(int64_t), "a buffer's shape is used as it is");

/* Costs, by which an instance is chosen: that of a NumPy scalar in another type than its own, and that of no fit. */
enum { SAC_RETYPED = 10, SAC_MISFIT = 1 << 20 };

static const struct { const char *name; int size; } sac_dtypes[] = {
    [SAC_BOOL] = {"bool", 1},   [SAC_I8] = {"int8", 1},     [SAC_I16] = {"int16", 2},   [SAC_I32] = {"int32", 4},
    [SAC_I64] = {"int64", 8},   [SAC_U8] = {"uint8", 1},    [SAC_U16] = {"uint16", 2},  [SAC_U32] = {"uint32", 4},
    [SAC_U64] = {"uint64", 8},  [SAC_F32] = {"float32", 4}, [SAC_F64] = {"float64", 8}, [SAC_COMPLEX] = {"complex128", 16},
};

/* The two functions are PyArray_NewFromDescr and PyArray_SetBaseObject, which take over a reference each. */
static struct {
    PyObject *ndarray, *generic, *storage, *dtypes[SAC_COMPLEX + 1];
    PyObject *(*new_array)(PyObject *type, PyObject *dtype, int rank, const int64_t *shape, const int64_t *strides,
                           void *data, int flags, PyObject *parent);
    int (*set_base)(PyObject *array, PyObject *base);
} sac_numpy;

typedef union {
    int8_t i8; int16_t i16; int32_t i32; int64_t i64;
    uint8_t u8; uint16_t u16; uint32_t u32; uint64_t u64;
    float f32; double f64, complex[2];
} sac_scalar;

typedef struct {
    int kind;
    /* `obj` is NULL, and `ndim` 0, for one of Python's own numbers. A dense ndarray has no `obj` or `strides`. */
    Py_buffer view;
    /* One of Python's or NumPy's scalars. Its value is in `integer`, or in `real` and `imaginary`. */
    bool is_number;
    __int128 integer;
    double real, imaginary;
    sac_scalar scalar;
} sac_argument;

static bool sac_is_integer(int kind) {
    return kind == SAC_PYTHON_INT || (SAC_I8 <= kind && kind <= SAC_U64);
}

static int sac_kind_of_buffer(const Py_buffer *view) {
    const char *format = view->format ? view->format : "B";
    if (*format == '@' || *format == '=' || *format == '^' || *format == '<') format++;
    if (strcmp(format, "Zd") == 0) return SAC_COMPLEX;
    if (!format[0] || format[1]) return SAC_UNUSABLE;
    switch (*format) {
    case 'd': return SAC_F64;
    case 'f': return SAC_F32;
    case '?': return SAC_BOOL;
    case 'b': case 'h': case 'i': case 'l': case 'q': case 'n': return SAC_I8 + __builtin_ctzl(view->itemsize);
    case 'B': case 'H': case 'I': case 'L': case 'Q': case 'N': return SAC_U8 + __builtin_ctzl(view->itemsize);
    default: return SAC_UNUSABLE;
    }
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "'<' is read as the machine's order");

static __int128 sac_integer_of(const sac_scalar *scalar, int kind) {
    switch (kind) {
    case SAC_I8: return scalar->i8;
    case SAC_I16: return scalar->i16;
    case SAC_I32: return scalar->i32;
    case SAC_I64: return scalar->i64;
    case SAC_U16: return scalar->u16;
    case SAC_U32: return scalar->u32;
    case SAC_U64: return scalar->u64;
    default: return scalar->u8;
    }
}

static void sac_read_buffer(sac_argument *argument, PyObject *object) {
    bool is_plain = object->type == sac_numpy.ndarray;
    argument->is_number = !is_plain && PyType_IsSubtype(object->type, sac_numpy.generic);
    /* A masked array's buffer holds the values that the mask hides. */
    if (!is_plain && !argument->is_number && PyObject_HasAttrString(object, "mask")) return;
    /* Dates and strings show their bytes. */
    if (argument->is_number && argument->view.ndim > 0) return;
    argument->kind = sac_kind_of_buffer(&argument->view);
    if (!argument->is_number || argument->kind == SAC_UNUSABLE) return;
    sac_scalar *scalar = memcpy(&argument->scalar, argument->view.buf, argument->view.itemsize);
    argument->integer = sac_integer_of(scalar, argument->kind);
    argument->real = argument->kind == SAC_F32 ? scalar->f32 : scalar->f64;
    argument->imaginary = scalar->complex[1];
}

static void sac_read_integer(sac_argument *argument, PyObject *object) {
    int overflow;
    argument->integer = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow) argument->integer = PyLong_AsUnsignedLongLong(object);
    if (overflow && PyErr_Occurred()) PyErr_Clear();
    else argument->kind = SAC_PYTHON_INT;
}

/* The start of NumPy's PyArrayObject, which is the same in its versions 1 and 2. */
typedef struct {
    PyObject head;
    void *data;
    int rank;
    Py_ssize_t *shape, *strides;
    PyObject *base, *dtype;
    int flags;
} sac_ndarray;

/* Takes the usual ndarray from its fields. The buffer protocol would cost a third of a small call. */
static bool sac_read_dense_ndarray(sac_argument *argument, PyObject *object) {
    enum { DENSE_AND_ALIGNED = 0x101 };
    const sac_ndarray *array = (const sac_ndarray *)object;
    if (object->type != sac_numpy.ndarray || (array->flags & DENSE_AND_ALIGNED) != DENSE_AND_ALIGNED) return false;
    for (int kind = SAC_COMPLEX; kind >= SAC_BOOL; kind--) {
        if (array->dtype != sac_numpy.dtypes[kind]) continue;
        Py_buffer view = {array->data, .itemsize = sac_dtypes[kind].size, .ndim = array->rank, .shape = array->shape};
        *argument = (sac_argument){kind, view};
        return true;
    }
    return false;
}

/* Never raises: what cannot be read is SAC_UNUSABLE, and fits no port. The view must be released. */
static void sac_read_argument(sac_argument *argument, PyObject *object) {
    if (sac_read_dense_ndarray(argument, object)) return;
    *argument = (sac_argument){.kind = SAC_UNUSABLE, .is_number = true};
    if (object->type == &PyBool_Type) {
        argument->kind = SAC_BOOL;
        argument->integer = PyObject_IsTrue(object);
    } else if (object->type == &PyLong_Type) {
        sac_read_integer(argument, object);
    } else if (object->type == &PyFloat_Type) {
        argument->kind = SAC_PYTHON_FLOAT;
        argument->real = PyFloat_AsDouble(object);
    } else if (object->type == &PyComplex_Type) {
        argument->kind = SAC_COMPLEX;
        argument->real = PyComplex_RealAsDouble(object);
        argument->imaginary = PyComplex_ImagAsDouble(object);
    } else if (object->type == &PyUnicode_Type) {
        *argument = (sac_argument){.kind = SAC_STRING};
    } else if (PyObject_GetBuffer(object, &argument->view, PyBUF_RECORDS_RO) == 0) {
        sac_read_buffer(argument, object);
    } else {
        PyErr_Clear();
    }
}

/* An integer goes only to a type that holds it exactly. */
static int sac_integer_cost(__int128 integer, int kind) {
    __int128 half = (__int128)1 << (8 * (sac_is_integer(kind) ? sac_dtypes[kind].size : 1) - 1);
    switch (kind) {
    case SAC_I8 ... SAC_I64: return -half <= integer && integer < half ? SAC_I64 - kind : SAC_MISFIT;
    case SAC_U8 ... SAC_U64: return 0 <= integer && integer < 2 * half ? 4 : SAC_MISFIT;
    case SAC_F64: return (__int128)(double)integer == integer ? 5 : SAC_MISFIT;
    case SAC_F32: return (__int128)(float)integer == integer ? 6 : SAC_MISFIT;
    case SAC_COMPLEX: return (__int128)(double)integer == integer ? 7 : SAC_MISFIT;
    default: return SAC_MISFIT;
    }
}

/* Python's floats may be rounded, as its literals are. NumPy's must stay exact. */
static int sac_real_cost(double real, bool is_pythons, int kind) {
    bool overflows = __builtin_isinf((float)real) && !__builtin_isinf(real);
    bool is_whole = __builtin_fabs(real) < 0x1p64 && (double)(__int128)real == real;
    switch (kind) {
    case SAC_F64: return 0;
    case SAC_F32: return (is_pythons ? !overflows : (float)real == real || real != real) ? 1 : SAC_MISFIT;
    case SAC_COMPLEX: return 2;
    default: return !is_pythons && is_whole ? 3 + sac_integer_cost((__int128)real, kind) : SAC_MISFIT;
    }
}

/* 0 for a perfect fit, more for a number that needs a less natural type, and at least SAC_MISFIT for none. */
static int sac_element_cost(const sac_argument *argument, int kind) {
    if (argument->kind == kind) return 0;
    if (!argument->is_number) return SAC_MISFIT;
    switch (argument->kind) {
    case SAC_PYTHON_INT: return sac_integer_cost(argument->integer, kind);
    case SAC_PYTHON_FLOAT: return sac_real_cost(argument->real, true, kind);
    case SAC_I8 ... SAC_U64: return SAC_RETYPED + sac_integer_cost(argument->integer, kind);
    case SAC_F32: case SAC_F64: return SAC_RETYPED + sac_real_cost(argument->real, false, kind);
    default: return SAC_MISFIT;
    }
}

static int sac_cost(const sac_argument *argument, const sac_port *port) {
    if (argument->view.ndim < port->least_rank || argument->view.ndim > port->most_rank) return SAC_MISFIT;
    for (int axis = 0; port->extents && axis < argument->view.ndim; axis++)
        if (argument->view.shape[axis] != port->extents[axis]) return SAC_MISFIT;
    return sac_element_cost(argument, port->kind);
}

static void sac_convert_number(sac_argument *argument, int kind) {
    bool was_integer = sac_is_integer(argument->kind) || argument->kind == SAC_BOOL;
    double real = was_integer ? (double)argument->integer : argument->real;
    if (kind == SAC_F32) argument->scalar.f32 = (float)real;
    else if (kind == SAC_F64 || kind == SAC_COMPLEX) argument->scalar = (sac_scalar){.complex = {real, argument->imaginary}};
    /* The low bytes come first, so they are the value in any narrower type. */
    else argument->scalar.u64 = (uint64_t)(was_integer ? argument->integer : (__int128)real);
}

/* Gives false with an exception. */
static bool sac_prepare_text(sac_input *input, sac_argument *argument, PyObject *object) {
    char *text;
    PyObject *bytes = PyUnicode_AsEncodedString(object, "utf-8", "surrogateescape");
    /* Without a place for the length, this refuses a NUL within the text. The view keeps the bytes alive. */
    bool is_ready = bytes && PyBytes_AsStringAndSize(bytes, &text, NULL) == 0
                    && PyObject_GetBuffer(bytes, &argument->view, PyBUF_RECORDS_RO) == 0;
    Py_DecRef(bytes);
    *input = (sac_input){.data = argument->view.buf};
    return is_ready;
}

/* Gives false with an exception. */
static bool sac_prepare_input(sac_input *input, sac_argument *argument, PyObject *object, int kind) {
    Py_buffer *view = &argument->view;
    if (kind == SAC_STRING) return sac_prepare_text(input, argument, object);
    if (view->ndim == 0) {
        if (argument->is_number) sac_convert_number(argument, kind);
        else memcpy(&argument->scalar, view->buf, view->itemsize);
        *input = (sac_input){.data = &argument->scalar};
        return true;
    }
    bool is_ours = (uintptr_t)view->buf % (view->itemsize < 8 ? view->itemsize : 8) == 0 && PyBuffer_IsContiguous(view, 'C');
    *input = (sac_input){view->buf, view->ndim, (const int64_t *)view->shape, is_ours ? NULL : (const int64_t *)view->strides};
    return true;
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

/* `capsule` holds NumPy's table of C functions, whose rows are the same in versions 1 and 2. Calling `ndarray` instead
   would double the time of a small call. Gives false with an exception. */
static bool sac_import_numpy(PyObject *capsule) {
    static Py_slot slots[] = {{Py_bf_getbuffer, sac_storage_view}, {Py_tp_dealloc, sac_storage_free}, {0}};
    static PyType_Spec storage = {"saccade.Storage", sizeof(sac_storage), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    void **table = PyCapsule_GetPointer(capsule, NULL);
    if (!table) return false;
    if (((unsigned (*)(void))table[0])() >> 24 > 2) {
        PyErr_Format(PyExc_ImportError, "this module needs NumPy 1 or 2: build it with a newer Saccade");
        return false;
    }
    sac_numpy.ndarray = table[2];
    sac_numpy.generic = table[10];
    sac_numpy.new_array = table[94];
    sac_numpy.set_base = table[282];
    for (int kind = SAC_BOOL; kind <= SAC_COMPLEX; kind++)
        if (sac_dtypes[kind].name && !(sac_numpy.dtypes[kind] = PyObject_CallFunction(table[3], "s", sac_dtypes[kind].name)))
            return false;
    return (sac_numpy.storage = PyType_FromSpec(&storage));
}

static PyObject *sac_number(const void *place, int kind) {
    sac_scalar scalar;
    memcpy(&scalar, place, sac_dtypes[kind].size);
    switch (kind) {
    case SAC_BOOL: return PyBool_FromLong(scalar.u8);
    case SAC_U64: return PyLong_FromUnsignedLongLong(scalar.u64);
    case SAC_F32: return PyFloat_FromDouble(scalar.f32);
    case SAC_F64: return PyFloat_FromDouble(scalar.f64);
    case SAC_COMPLEX: return PyComplex_FromDoubles(scalar.complex[0], scalar.complex[1]);
    default: return PyLong_FromLongLong((long long)sac_integer_of(&scalar, kind));
    }
}

static bool sac_has_array(const sac_port *port) {
    return port->most_rank > 0 || port->kind == SAC_STRING;
}

/* Takes a reference of its own to an array. Gives NULL with an exception. */
static PyObject *sac_result(const sac_output *output, const sac_port *port) {
    enum { DENSE_ALIGNED_AND_WRITABLE = 0x501 };
    if (!sac_has_array(port)) return sac_number(output->scalar, port->kind);
    if (port->kind == SAC_STRING) return PyUnicode_DecodeUTF8(output->array.data, output->count, "surrogateescape");
    if (output->rank == 0) return sac_number(output->array.data, port->kind);
    sac_storage *storage = (sac_storage *)PyType_GenericAlloc(sac_numpy.storage, 0);
    if (!storage) return NULL;
    storage->array = sac_share(output->array);
    storage->bytes = output->count * sac_dtypes[port->kind].size;
    Py_IncRef(sac_numpy.dtypes[port->kind]);
    PyObject *array = sac_numpy.new_array(sac_numpy.ndarray, sac_numpy.dtypes[port->kind], (int)output->rank,
                                          output->shape, NULL, output->array.data, DENSE_ALIGNED_AND_WRITABLE, NULL);
    if (!array) return Py_DecRef(&storage->base), NULL;
    if (sac_numpy.set_base(array, &storage->base) != 0) return Py_DecRef(array), NULL;
    return array;
}

#endif
