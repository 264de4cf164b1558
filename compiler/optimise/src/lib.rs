//! The passes over the with-loop IR.
