/* The part of CPython's stable ABI (3.11 and later) that modules use. It is declared here, so that building one needs
   no Python headers. */
#ifndef SACCADE_CPYTHON_H
#define SACCADE_CPYTHON_H

#include <stddef.h>

/* Weak, so that the linker still refuses every other undefined symbol. */
#define SAC_PYTHON extern __attribute__((weak))

typedef ptrdiff_t Py_ssize_t;
typedef struct PyObject { Py_ssize_t references; struct PyObject *type; } PyObject;

typedef struct {
    void *buf;
    PyObject *obj;
    Py_ssize_t len, itemsize;
    int readonly, ndim;
    char *format;
    Py_ssize_t *shape, *strides, *suboffsets;
    void *internal;
} Py_buffer;

typedef struct {
    const char *name;
    /* It takes the object and a tuple of arguments. */
    void *call;
    int flags;
    const char *doc;
} PyMethodDef;

/* Slots of types and of modules are alike. */
typedef struct { int slot; void *value; } Py_slot;

typedef struct {
    const char *name;
    int basicsize, itemsize;
    unsigned flags;
    Py_slot *slots;
} PyType_Spec;

typedef struct {
    PyObject base;
    void *init;
    Py_ssize_t index;
    PyObject *copy;
    const char *name, *doc;
    Py_ssize_t size;
    PyMethodDef *methods;
    Py_slot *slots;
    void *traverse, *clear, *free;
} PyModuleDef;

enum {
    METH_VARARGS = 1,
    PyBUF_RECORDS_RO = 0x1c,
    Py_bf_getbuffer = 1,
    Py_tp_call = 50,
    Py_tp_dealloc = 52,
    Py_tp_methods = 64,
    Py_mod_exec = 2,
    Py_file_input = 257,
    Py_TPFLAGS_DISALLOW_INSTANTIATION = 1 << 7,
    Py_TPFLAGS_BASETYPE = 1 << 10,
};

SAC_PYTHON PyObject PyBool_Type, PyLong_Type, PyFloat_Type, PyComplex_Type, PyUnicode_Type;
SAC_PYTHON PyObject *PyExc_ImportError;

SAC_PYTHON void Py_IncRef(PyObject *);
SAC_PYTHON void Py_DecRef(PyObject *);
SAC_PYTHON PyObject *Py_BuildValue(const char *format, ...);
SAC_PYTHON int PyArg_ParseTuple(PyObject *arguments, const char *format, ...);
SAC_PYTHON PyObject *Py_CompileString(const char *text, const char *file, int start);
SAC_PYTHON PyObject *PyEval_EvalCode(PyObject *code, PyObject *globals, PyObject *locals);
SAC_PYTHON PyObject *PyEval_GetBuiltins(void);
SAC_PYTHON void *PyEval_SaveThread(void);
SAC_PYTHON void PyEval_RestoreThread(void *);

SAC_PYTHON void PyErr_Clear(void);
SAC_PYTHON PyObject *PyErr_Occurred(void);
SAC_PYTHON PyObject *PyErr_Format(PyObject *type, const char *format, ...);

SAC_PYTHON PyObject *PyModuleDef_Init(PyModuleDef *);
SAC_PYTHON PyObject *PyType_FromSpec(PyType_Spec *);
SAC_PYTHON PyObject *PyType_GenericAlloc(PyObject *type, Py_ssize_t items);
SAC_PYTHON int PyType_IsSubtype(PyObject *type, PyObject *base);
SAC_PYTHON void *PyCapsule_GetPointer(PyObject *capsule, const char *name);

SAC_PYTHON PyObject *PyObject_GetAttrString(PyObject *, const char *name);
SAC_PYTHON int PyObject_HasAttrString(PyObject *, const char *name);
SAC_PYTHON PyObject *PyObject_CallFunction(PyObject *, const char *format, ...);
SAC_PYTHON PyObject *PyObject_CallMethod(PyObject *, const char *name, const char *format, ...);
SAC_PYTHON int PyObject_IsTrue(PyObject *);
SAC_PYTHON void PyObject_Free(void *);

SAC_PYTHON int PyObject_GetBuffer(PyObject *, Py_buffer *, int flags);
SAC_PYTHON int PyBuffer_FillInfo(Py_buffer *, PyObject *, void *data, Py_ssize_t bytes, int readonly, int flags);
SAC_PYTHON int PyBuffer_IsContiguous(const Py_buffer *, char order);
SAC_PYTHON void PyBuffer_Release(Py_buffer *);

SAC_PYTHON PyObject *PyBool_FromLong(long);
SAC_PYTHON PyObject *PyLong_FromLongLong(long long);
SAC_PYTHON PyObject *PyLong_FromUnsignedLongLong(unsigned long long);
SAC_PYTHON long long PyLong_AsLongLongAndOverflow(PyObject *, int *overflow);
SAC_PYTHON unsigned long long PyLong_AsUnsignedLongLong(PyObject *);
SAC_PYTHON PyObject *PyFloat_FromDouble(double);
SAC_PYTHON double PyFloat_AsDouble(PyObject *);
SAC_PYTHON PyObject *PyComplex_FromDoubles(double real, double imaginary);
SAC_PYTHON double PyComplex_RealAsDouble(PyObject *);
SAC_PYTHON double PyComplex_ImagAsDouble(PyObject *);

SAC_PYTHON PyObject *PyTuple_New(Py_ssize_t length);
SAC_PYTHON Py_ssize_t PyTuple_Size(PyObject *tuple);
SAC_PYTHON PyObject *PyTuple_GetItem(PyObject *tuple, Py_ssize_t position);
SAC_PYTHON int PyTuple_SetItem(PyObject *tuple, Py_ssize_t position, PyObject *item);
SAC_PYTHON Py_ssize_t PyDict_Size(PyObject *);
SAC_PYTHON int PyDict_Next(PyObject *, Py_ssize_t *position, PyObject **key, PyObject **value);
SAC_PYTHON PyObject *PyDict_GetItemString(PyObject *, const char *key);
SAC_PYTHON char *PyBytes_AsString(PyObject *);
SAC_PYTHON int PyBytes_AsStringAndSize(PyObject *, char **bytes, Py_ssize_t *length);
SAC_PYTHON PyObject *PyUnicode_AsEncodedString(PyObject *, const char *encoding, const char *errors);
SAC_PYTHON int PyUnicode_CompareWithASCIIString(PyObject *, const char *text);
SAC_PYTHON PyObject *PyUnicode_DecodeUTF8(const char *bytes, Py_ssize_t length, const char *errors);

#endif
