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
    pub parameters: Vec<(String, Crossing)>,
    pub results: Vec<Crossing>,
    /// Its signature names no struct, typedef or string.
    pub has_only_numbers: bool,
}

impl Export {
    /// The ports of all parameters, each with a name such as `body.mass`.
    pub fn inputs(&self) -> Vec<(String, &Port)> {
        self.parameters
            .iter()
            .flat_map(|(name, crossing)| crossing.ports(name))
            .collect()
    }

    pub fn outputs(&self) -> Vec<(String, &Port)> {
        let name = |at: usize| {
            if self.results.len() == 1 {
                "result".to_owned()
            } else {
                format!("result{}", at + 1)
            }
        };
        self.results
            .iter()
            .enumerate()
            .flat_map(|(at, crossing)| crossing.ports(&name(at)))
            .collect()
    }
}

/// An argument or a result. A typedef crosses as what it stands for.
#[derive(Clone, Debug)]
pub enum Crossing {
    Port(Port),
    /// Each field of an array of structs is an array.
    Struct {
        name: String,
        is_array: bool,
        fields: Vec<(String, Crossing)>,
    },
}

impl Crossing {
    pub fn ports(&self, name: &str) -> Vec<(String, &Port)> {
        match self {
            Crossing::Port(port) => vec![(name.to_owned(), port)],
            Crossing::Struct { fields, .. } => fields
                .iter()
                .flat_map(|(field, inner)| inner.ports(&format!("{name}.{field}")))
                .collect(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum PortElement {
    Number(Scalar),
    /// Two `F64`: two scalars, or a last axis of the array whose extent does not cross.
    Complex,
    /// A string, which is always a scalar.
    Text,
}

/// A scalar or an array.
///
/// A scalar crosses as itself, and an array of known rank as its extents and then the array. Any other crosses as two
/// vectors, each after its length: the shape, in `I32`, and the elements.
#[derive(Clone, Debug)]
pub struct Port {
    pub element: PortElement,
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
