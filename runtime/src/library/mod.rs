//! The externals of the standard library.
