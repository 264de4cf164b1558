//! From a program's files to the typed [`tree`]: modules, names, element types and overloads.
//!
//! [`load()`] parses the files, [`Definitions::collect`] gathers what they define, and [`check`] checks the functions.
//! The last two go on after an error, so an editor can read the tree of a broken program. Shapes are left to
//! elaboration.
//!
//! All of it recurses on the program's structure, so it needs a large stack.

macro_rules! define_id {
    ($name:ident) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name(u32);

        impl $name {
            pub const fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

mod checker;
pub mod declare;
mod habits;
mod hints;
pub mod load;
pub mod tree;
pub mod visit;

use itertools::Itertools;
use saccade_syntax::Diagnostic;

pub use checker::{Hidden, Instance, Operator, Primitive, check, check_constant};
pub use declare::Definitions;
pub use hints::usual_module;
pub use load::{FindModule, Request, load};

/// The most axes that an array may be known to have at compile time.
pub const MAX_RANK: usize = 32;

/// The name and text of each module of the standard library.
pub fn library() -> &'static [(&'static str, &'static str)] {
    include!(concat!(env!("OUT_DIR"), "/library.rs"))
}

/// Sorts messages and drops repeated ones: a generic function, a loop or a macro's argument may be checked again.
pub fn in_reading_order(messages: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let place = |message: &Diagnostic| {
        message
            .labels
            .first()
            .map(|label| (label.file_id, label.range.start))
    };
    messages
        .into_iter()
        .unique_by(|message| (place(message), message.message.clone()))
        .sorted_by_key(place)
        .collect()
}
