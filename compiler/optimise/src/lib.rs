//! The passes over the with-loop IR. Each file opens with what its pass does in SaC, and the `.ir` file beside it has
//! a case that the pass takes and one that it refuses.

mod batching;
mod branches;
#[cfg(test)]
mod cases;
mod clipping;
mod collapse;
mod column_cells;
mod column_folds;
mod column_triangles;
mod components;
mod copies;
mod distribution;
mod early;
mod epilogues;
mod folding;
mod forwarding;
mod fusion;
mod hoisting;
mod inlining;
mod known_arguments;
mod line_updates;
mod loops;
mod multiply_add;
mod narrow_sums;
mod nested_folds;
mod partial_updates;
mod pass;
mod planes;
mod private_rows;
mod reachable;
mod repeats;
mod rerolling;
mod resizing;
mod row_fusion;
mod scalarise;
mod staging;
mod striding;
mod tables;
mod tail_calls;
mod timeline;
pub mod transformations;
mod transposed_copy;
mod views;
mod whole_updates;
mod windows;
