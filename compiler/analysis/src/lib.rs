//! What passes may ask about loops. Nothing here changes a program.
//!
//! A loop carries its arrays as values. Where an array is only ever read and updated in its latest version, it behaves
//! as a variable in memory does, and its subscripts say which iterations depend on each other.
//!
//! | Question | Answered by |
//! |---|---|
//! | Which elements does a loop read and write? | [`Accesses`] |
//! | May that read meet this write, and in which iterations? | [`Dependences`] |
//! | Is each element written before it is read? | [`Dependences::is_scratch`] |
//! | Is this a reduction? | [`reduction`], and [`Access::reduction`] |
//! | May the iterations run in any order? | [`Dependences::roles`] |
//! | Is this a scan, or an append at a counter? | [`Dependences::scans`] |
//! | What must wait for the iteration before? | [`Dependents`] |
//! | Which element does an iteration hand to the next? | [`handovers`] |
//! | Which folds read what the iteration before wrote? | [`trailing_folds`] |
//! | Which rows of other arrays does a row of a with-loop read? | [`Selections`] |
//! | Which arrays does nothing use after this with-loop? | [`dying_arrays`] |
//! | Do these statements compute the same? | [`Twins`] |
//! | On which indices does a value depend, and how does a subscript move? | [`Variance`] |
//!
//! An answer of "may" is safe to give when the truth is unknown; every other answer is proved.

mod accesses;
mod dependences;
mod dependents;
mod facts;
mod handovers;
mod last_uses;
mod loops;
pub mod polyhedra;
mod reductions;
mod regions;
mod roles;
mod scans;
mod scratch;
mod trailing;
mod twins;
mod variance;

pub use accesses::{Access, Accesses};
pub use dependences::{Dependences, shadow};
pub use dependents::Dependents;
pub use facts::{Context, Contexts, bounds, condition_facts, exclusion};
pub use handovers::{Handover, handovers};
pub use last_uses::dying_arrays;
pub use loops::Loop;
pub use reductions::{reduction, reduction_between};
pub use regions::{Reach, Selection, Selections, overwritten_selections};
pub use roles::{Obstacle, Role};
pub use scans::{Append, Scans};
pub use trailing::{End, trailing_folds};
pub use twins::Twins;
pub use variance::{Stride, Variance};
