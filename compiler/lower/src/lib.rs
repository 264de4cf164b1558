//! With-loop IR to loop IR: each with-loop gets a schedule and becomes loops over buffers. Passes over the loop IR then
//! lay out the lanes, count references and keep spare buffers.

mod blocks;
mod contraction;
mod counts;
mod directing;
mod exclusive;
mod grouping;
mod independent;
mod indirect;
mod interior;
mod interleaving;
mod lists;
mod lowering;
mod narrow_indices;
mod nest;
mod networks;
mod ownership;
mod periods;
mod pipelines;
mod pivot_tiles;
mod placement;
mod processes;
mod range_checks;
mod reuse;
mod row_tiles;
pub mod schedule;
mod short_folds;
mod spares;
mod streams;
mod tiles;
pub mod transformations;
mod vectorise;
mod work;
