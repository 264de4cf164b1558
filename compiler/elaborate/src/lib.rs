//! Syntax tree to with-loop IR: names, types and shapes.
