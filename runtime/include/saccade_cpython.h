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
    PyObject *(*call)(PyObject *module, PyObject *const *arguments, Py_ssize_t count);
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
    METH_FASTCALL = 0x80,
    PyBUF_RECORDS_RO = 0x1c,
    Py_bf_getbuffer = 1,
    Py_tp_dealloc = 52,
    Py_mod_exec = 2,
    Py_TPFLAGS_DISALLOW_INSTANTIATION = 1 << 7,
};

SAC_PYTHON PyObject PyBool_Type, PyLong_Type, PyFloat_Type;
SAC_PYTHON PyObject *PyExc_RuntimeError, *PyExc_TypeError;

SAC_PYTHON void Py_DecRef(PyObject *);
SAC_PYTHON PyObject *Py_BuildValue(const char *format, ...);
SAC_PYTHON void *PyEval_SaveThread(void);
SAC_PYTHON void PyEval_RestoreThread(void *);

SAC_PYTHON void PyErr_Clear(void);
SAC_PYTHON PyObject *PyErr_Occurred(void);
SAC_PYTHON PyObject *PyErr_Format(PyObject *type, const char *format, ...);
SAC_PYTHON PyObject *PyErr_NewExceptionWithDoc(const char *name, const char *doc, PyObject *base, PyObject *members);

SAC_PYTHON PyObject *PyImport_ImportModule(const char *name);
SAC_PYTHON PyObject *PyModuleDef_Init(PyModuleDef *);
SAC_PYTHON int PyModule_AddObjectRef(PyObject *module, const char *name, PyObject *value);
SAC_PYTHON PyObject *PyType_FromSpec(PyType_Spec *);
SAC_PYTHON PyObject *PyType_GenericAlloc(PyObject *type, Py_ssize_t items);
SAC_PYTHON PyObject *PyType_GetName(PyObject *type);

SAC_PYTHON PyObject *PyObject_GetAttrString(PyObject *, const char *name);
SAC_PYTHON int PyObject_HasAttrString(PyObject *, const char *name);
SAC_PYTHON PyObject *PyObject_CallFunction(PyObject *, const char *format, ...);
SAC_PYTHON PyObject *PyObject_CallFunctionObjArgs(PyObject *, ...);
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
SAC_PYTHON PyObject *PyTuple_New(Py_ssize_t length);
SAC_PYTHON int PyTuple_SetItem(PyObject *tuple, Py_ssize_t position, PyObject *item);
SAC_PYTHON PyObject *PyUnicode_FromFormat(const char *format, ...);
SAC_PYTHON void PyUnicode_AppendAndDel(PyObject **text, PyObject *more);

#endif
