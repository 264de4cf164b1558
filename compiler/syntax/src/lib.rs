//! SaC text to syntax tree.
