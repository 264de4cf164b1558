//! Constants, and their use as extents in types.
//!
//! Types are needed to check a constant, and its value may be needed for a type. So an extent that is not a literal is
//! taken to be 1 at first. Elaboration computes it, and collects the definitions again until the extents stay the same.

use rustc_hash::FxHashMap;
use saccade_syntax::ast::{
    self, BaseType, ElementType, ExprKind, FeatureKind, Item, Literal, Name, Number,
};
use saccade_syntax::{Diagnostic, error};

use super::{ConstantId, Definitions, Elem, Plain, Shape, Symbol};
use crate::load::ModuleId;

pub type Extents = FxHashMap<ConstantId, i32>;

pub struct Constant<'a> {
    pub module: ModuleId,
    pub syntax: &'a ast::Constant,
    pub plain: Plain,
}

impl<'a> Definitions<'a> {
    pub(super) fn name_constants(&mut self, errors: &mut Vec<Diagnostic>) {
        for (id, module) in self.modules.iter().enumerate() {
            for item in &module.file.items {
                let Item::Constant(syntax) = item else {
                    continue;
                };
                let symbol = Symbol::Constant(ConstantId::new(self.constants.len()));
                let plain = Plain {
                    elem: Elem::Unknown,
                    shape: Shape::Any,
                };
                self.constants.push(Constant {
                    module: ModuleId::new(id),
                    syntax,
                    plain,
                });
                self.constant_names.insert(&syntax.name.text);
                self.define_once(ModuleId::new(id), &syntax.name, symbol, errors);
            }
        }
    }

    pub(super) fn type_constants(&mut self, errors: &mut Vec<Diagnostic>) {
        for at in 0..self.constants.len() {
            let Constant { module, syntax, .. } = self.constants[at];
            let plain = self.plain_type(module, &syntax.ty, &FxHashMap::default(), errors);
            if self.is_unique(plain.elem) {
                errors.push(error(
                    "a constant cannot have a unique type",
                    syntax.ty.span,
                    "use `objdef` for this",
                ));
            }
            self.constants[at].plain = plain;
        }
    }

    pub fn constant(&self, id: ConstantId) -> &Constant<'a> {
        &self.constants[id.index()]
    }

    pub fn may_be_constant(&self, name: &str) -> bool {
        self.constant_names.contains(name)
    }

    /// The constant that `name` means in `module`. It is an error if two users' modules have an equal claim.
    pub fn constant_named(
        &self,
        module: ModuleId,
        name: &Name,
        errors: &mut Vec<Diagnostic>,
    ) -> Option<ConstantId> {
        if !self.may_be_constant(&name.ident.text) {
            return None;
        }
        let found = self
            .lookup(module, name)
            .into_iter()
            .filter_map(|(symbol, _)| match symbol {
                Symbol::Constant(id) => Some((id, self.constant(id))),
                _ => None,
            });
        let all: Vec<_> = found.collect();
        let &(id, first) = all
            .iter()
            .find(|(_, constant)| constant.module == module)
            .or(all.first())?;
        let is_rival =
            |other: &Constant| other.module != first.module && !self.in_library(other.module);
        if let Some((_, rival)) = all
            .iter()
            .find(|(_, other)| first.module != module && is_rival(other))
        {
            let places = [first, rival]
                .map(|constant| constant.syntax.name.span.secondary("it may mean this"));
            let help = format!(
                "help: name the module, as in `{}::{name}`",
                self.modules[first.module.index()].name
            );
            let diagnostic = error(
                format!("the constant `{name}` is ambiguous"),
                name.span(),
                "two modules offer it",
            );
            errors.push(diagnostic.with_labels(places.into()).with_note(help));
        }
        Some(id)
    }

    /// The constants that types have used so far as extents, and whose values are not literals.
    pub fn computed_extents(&self) -> Vec<ConstantId> {
        self.computed_extents.borrow().clone()
    }

    /// The value of the `int` constant that stands for a feature's extent or rank, if one does. The names of
    /// `parameters` are not constants.
    pub(super) fn constant_in(
        &self,
        module: ModuleId,
        feature: &ast::Feature,
        parameters: &[ast::Parameter],
        errors: &mut Vec<Diagnostic>,
    ) -> Option<i32> {
        let name = match &feature.kind {
            FeatureKind::Qualified(name) => (**name).clone(),
            FeatureKind::Named(ident) | FeatureKind::NamedRank { rank: ident, .. }
                if self.may_be_constant(&ident.text)
                    && parameters
                        .iter()
                        .all(|parameter| parameter.name.text != ident.text) =>
            {
                ident.clone().into()
            }
            _ => return None,
        };
        let Some(id) = self
            .constant_named(module, &name, errors)
            .filter(|&id| self.is_int(id))
        else {
            if name.module.is_some() {
                errors.push(self.unknown_name(module, &name, "`int` constant"));
            }
            return None;
        };
        let extent = self.extent(id);
        if extent < 0 {
            errors.push(error(
                "an extent cannot be negative",
                name.span(),
                format!("this is {extent}"),
            ));
        }
        Some(extent.max(0))
    }

    fn is_int(&self, id: ConstantId) -> bool {
        let ty = &self.constant(id).syntax.ty;
        matches!(ty.element, ElementType::Base(BaseType::Int)) && ty.features.is_empty()
    }

    fn extent(&self, id: ConstantId) -> i32 {
        if let ExprKind::Literal(Literal::Number(Number::Integer { value, .. })) =
            self.constant(id).syntax.value.kind
        {
            return value as i32;
        }
        let mut computed = self.computed_extents.borrow_mut();
        if !computed.contains(&id) {
            computed.push(id);
        }
        self.extents.get(&id).copied().unwrap_or(1)
    }
}
