//! Which types have derivatives, and whether a program can ask for any.

use saccade_syntax::ast::TypeBound;

use super::{Definitions, Elem};
use crate::load::ModuleId;

const DERIVATIVE_MODULE: &str = "Derivative";

impl Definitions<'_> {
    /// Whether it is a real, or a struct or typedef with a real somewhere in it.
    pub fn has_reals(&self, elem: Elem) -> bool {
        let (elem, _) = self.unfolded(elem);
        match self.fields(elem) {
            Some(fields) => fields.iter().any(|(_, field)| self.has_reals(field.elem)),
            None => elem.satisfies(TypeBound::Real),
        }
    }

    pub fn is_derivative_module(&self, module: ModuleId) -> bool {
        self.in_library(module) && self.modules[module.index()].name == DERIVATIVE_MODULE
    }

    pub fn has_derivatives(&self) -> bool {
        (0..self.modules.len()).any(|module| self.is_derivative_module(ModuleId::new(module)))
    }
}
