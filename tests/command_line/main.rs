//! The `saccade` binary as a user meets it.

mod bad_input;
mod cache;
mod clusters;
mod commands;
mod data_files;
mod debugging;
mod explain;
mod externals;
mod formatting;
mod libraries;
mod machines;
mod profile;
mod project;
mod sac2c;
mod testing;
mod transform;
mod tune;
