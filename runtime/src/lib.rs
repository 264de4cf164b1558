//! What compiled SaC programs link with: array heap, thread pool, errors and I/O.
