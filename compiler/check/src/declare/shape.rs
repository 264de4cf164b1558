//! The tree of shapes above each element type.

use std::fmt;

use itertools::Itertools;
use saccade_syntax::ast::{self, FeatureKind};

/// What a plain type says about shape.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    Exact(Vec<i32>),
    Rank(usize),
    NonScalar,
    Any,
}

impl Shape {
    pub const SCALAR: Shape = Shape::Exact(Vec::new());

    /// The least plain shape that covers a pattern. `constants` has the value of each feature's constant, if it has one.
    pub(super) fn covering(features: &[ast::Feature], constants: &[Option<i32>]) -> Shape {
        let mut extents = Some(Vec::new());
        let (mut rank, mut open) = (0, false);
        for (feature, constant) in features.iter().zip(constants) {
            let (axes, more) = match (&feature.kind, constant) {
                (FeatureKind::Extent(extent), _)
                | (FeatureKind::Named(_) | FeatureKind::Qualified(_), Some(extent)) => {
                    extents.iter_mut().for_each(|extents| extents.push(*extent));
                    rank += 1;
                    continue;
                }
                (FeatureKind::Dot | FeatureKind::Named(_) | FeatureKind::Qualified(_), _) => {
                    (1, false)
                }
                (FeatureKind::FixedRank { rank, .. }, _)
                | (FeatureKind::NamedRank { .. }, Some(rank)) => (*rank as usize, false),
                (FeatureKind::Star, _) => (0, true),
                (FeatureKind::Plus, _) => (1, true),
                (FeatureKind::NamedRank { positive, .. }, None) => (usize::from(*positive), true),
            };
            (extents, rank, open) = (None, rank + axes, open || more);
        }
        match (extents, rank, open) {
            (Some(extents), _, _) => Shape::Exact(extents),
            (None, 0, false) => Shape::SCALAR,
            (None, rank, false) => Shape::Rank(rank),
            (None, 0, true) => Shape::Any,
            (None, _, true) => Shape::NonScalar,
        }
    }

    pub fn rank(&self) -> Option<usize> {
        match self {
            Shape::Exact(extents) => Some(extents.len()),
            Shape::Rank(rank) => Some(*rank),
            Shape::NonScalar | Shape::Any => None,
        }
    }

    /// Whether every array of this shape also has the other.
    pub fn is_within(&self, other: &Shape) -> bool {
        match other {
            Shape::Any => true,
            Shape::NonScalar => *self != Shape::Any && self.rank() != Some(0),
            Shape::Rank(rank) => self.rank() == Some(*rank),
            Shape::Exact(_) => self == other,
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Shape::Exact(extents) if extents.is_empty() => Ok(()),
            Shape::Exact(extents) => write!(f, "[{}]", extents.iter().format(",")),
            Shape::Rank(rank) => write!(f, "[{}]", vec!["."; *rank].join(",")),
            Shape::NonScalar => f.write_str("[+]"),
            Shape::Any => f.write_str("[*]"),
        }
    }
}
