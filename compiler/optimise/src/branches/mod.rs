//! Rules that move code into the branches that need it.

pub mod sinking;
pub mod threading;
