//! The functions that a host program may call.

use crate::{FunctionId, Scalar};

/// One instance of an exported function. Its function of the IR first creates the global objects that it needs.
#[derive(Clone, Debug)]
pub struct Export {
    pub name: String,
    /// The signature, as SaC spells it.
    pub declaration: String,
    /// The lines of the comment above it.
    pub comment: Vec<String>,
    pub function: FunctionId,
    pub parameters: Vec<(String, Port)>,
    pub results: Vec<Port>,
}

/// An argument or a result.
///
/// A scalar crosses as itself, and an array of known rank as its extents and then the array. Any other crosses as two
/// vectors, each after its length: the shape, in `I32`, and the elements.
#[derive(Clone, Debug)]
pub struct Port {
    pub element: Scalar,
    pub shape: PortShape,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PortShape {
    Exact(Vec<i32>),
    Rank(usize),
    NonScalar,
    Any,
}

impl Port {
    pub fn rank(&self) -> Option<usize> {
        match &self.shape {
            PortShape::Exact(extents) => Some(extents.len()),
            PortShape::Rank(rank) => Some(*rank),
            PortShape::NonScalar | PortShape::Any => None,
        }
    }
}
