//! The derivatives that a program asks for, and the rules that its functions have. Differentiation uses both up.
//!
//! A function's *inputs* are the positions of the real parameters that may be perturbed. Its *outputs* are all its real
//! results.

use crate::{FunctionId, Site};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    /// From a tangent of each input to one of each output.
    Forward,
    /// From an adjoint of each output to one of each input.
    Reverse,
}

#[derive(Clone, Debug)]
pub struct Derivative {
    /// It is empty until it is built. It takes the arguments of `of` and then the direction, in which each array of
    /// adjoints follows its own extents. It gives the results of `of` and then their derivative.
    pub function: FunctionId,
    pub of: FunctionId,
    pub mode: Mode,
    pub inputs: Vec<usize>,
    /// The call that asks for it.
    pub site: Site,
}

/// What stands for a function's body in a derivative. Without `tangent` and `adjoint`, its slope is 0.
#[derive(Clone, Debug)]
pub struct DerivativeRule {
    pub of: FunctionId,
    pub inputs: Vec<usize>,
    /// Takes the arguments, the results and the inputs' tangents, and gives the outputs' tangents.
    pub tangent: Option<FunctionId>,
    /// Takes the arguments, the results and the outputs' adjoints, and gives the inputs' adjoints.
    pub adjoint: Option<FunctionId>,
}
