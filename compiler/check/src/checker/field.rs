//! The fields of structs.
//!
//! An array of structs is held as one array for each field. So `a[i].f` is read and assigned as `a.f[i]`, which takes
//! the same code however many other fields there are.

use itertools::Itertools;
use saccade_syntax::ast::Ident;
use saccade_syntax::{Span, error};

use super::Primitive;
use super::routine::{Body, Typed};
use crate::declare::Elem;
use crate::habits;
use crate::hints::nearest;
use crate::tree::{Expr, ExprKind, Meaning, OverloadsId};

/// A second copy of an expression that takes no work: a variable, a constant, or a field of one.
fn repeated(expr: &Expr) -> Option<Expr> {
    let kind = match &expr.kind {
        ExprKind::Variable(slot) => ExprKind::Variable(*slot),
        ExprKind::Constant(constant) => ExprKind::Constant(*constant),
        ExprKind::Field(record, position) => {
            ExprKind::Field(Box::new(repeated(record)?), *position)
        }
        _ => return None,
    };
    Some(Expr {
        kind,
        span: expr.span,
    })
}

impl Body<'_, '_, '_> {
    pub fn field_of(&mut self, elem: Elem, name: &Ident) -> Option<(usize, Elem)> {
        let fields = self.definitions.fields(elem).unwrap_or_default();
        let found = fields
            .iter()
            .find_position(|(field, _)| *field == name.text);
        if found.is_none() && elem != Elem::Unknown {
            let names = || fields.iter().map(|(field, _)| *field);
            let listed = (!fields.is_empty())
                .then(|| format!("its fields are `{}`", names().format("`, `")));
            let listed = listed.or_else(|| habits::for_attribute(&name.text));
            let message = format!("`{}` has no field `{}`", self.type_name(elem), name.text);
            self.report(
                error(message, name.span, "not found")
                    .with_notes_iter(nearest(&name.text, names()).or(listed)),
            );
        }
        let (position, (_, plain)) = found?;
        self.mention(name.span, Meaning::Field(elem, position));
        Some((position, plain.elem))
    }

    pub fn field(&mut self, mut record: Typed, name: &Ident, span: Span) -> Typed {
        let Some((position, elem)) = self.field_of(record.elem, name) else {
            return Typed::unknown(span);
        };
        let field = |record| Expr {
            kind: ExprKind::Field(Box::new(record), position),
            span,
        };
        let operands = match &mut record.expr.kind {
            ExprKind::Call(call) if self.is_basic(call.overloads, "sel") => {
                Some(&mut call.arguments)
            }
            ExprKind::Primitive(Primitive::Sel, operands) => Some(operands),
            _ => None,
        };
        let Some((array, operands)) =
            operands.and_then(|operands| Some((repeated(&operands[1])?, operands)))
        else {
            return Typed {
                expr: field(record.expr),
                elem,
            };
        };
        let index = Expr {
            kind: ExprKind::Primitive(Primitive::IndexInto, std::mem::take(operands)),
            span: record.expr.span,
        };
        Typed::new(
            ExprKind::Primitive(Primitive::Sel, vec![index, field(array)]),
            elem,
            span,
        )
    }

    /// Whether a call means the library's own `sel` or `modarray`, which do just what their primitives do.
    pub fn is_basic(&self, overloads: OverloadsId, name: &str) -> bool {
        let overloads = self.checker.tree.overloads(overloads);
        overloads.name == name
            && overloads.candidates.iter().all(|candidate| {
                let module = &self.definitions.modules
                    [self.definitions.function(candidate.function).module.index()];
                module.in_library && module.name == "ArrayBasics"
            })
    }
}
