//! Rules that move code into branches, and out of them.

pub mod flattening;
pub mod masking;
pub mod merging;
pub mod sinking;
pub mod threading;
