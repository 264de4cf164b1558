//! The transformations of `for` nests that the compiler has of its own.

mod fuse;
mod interchange;
mod skew;
mod split;
mod tile;
mod unroll;

use saccade_schedule::Parameters;
pub(crate) use split::legal_cuts;

use crate::Transformation;

pub const BUILT_IN: &[&dyn Transformation] = &[
    &interchange::Interchange,
    &tile::Tile,
    &split::Split,
    &fuse::Fuse,
    &skew::Skew,
    &unroll::Unroll,
    &unroll::UnrollAndJam,
];

/// One set of parameters for each number.
fn each_of(parameter: &str, numbers: impl IntoIterator<Item = i64>) -> Vec<Parameters> {
    numbers
        .into_iter()
        .map(|number| vec![(parameter.to_owned(), vec![number])])
        .collect()
}
