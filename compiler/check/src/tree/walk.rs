//! A walk over every expression of a routine.

use super::{Expr, ExprKind, Operation, Routine, Stmt, WithLoop};

impl Routine {
    /// Visits each expression, parents first.
    pub fn walk<'t>(&'t self, visit: &mut dyn FnMut(&'t Expr)) {
        all(self.preconditions.iter().chain(&self.postconditions), visit);
        block(self.body.as_deref().unwrap_or_default(), visit);
    }
}

fn block<'t>(statements: &'t [Stmt], visit: &mut dyn FnMut(&'t Expr)) {
    for statement in statements {
        match statement {
            Stmt::Assign { value, .. } | Stmt::Unused { value, .. } => expression(value, visit),
            Stmt::If {
                condition,
                then,
                otherwise,
                ..
            } => {
                expression(condition, visit);
                block(then, visit);
                block(otherwise, visit);
            }
            Stmt::Loop(repetition) => {
                expression(&repetition.condition, visit);
                block(&repetition.body, visit);
            }
        }
    }
}

fn all<'t>(exprs: impl IntoIterator<Item = &'t Expr>, visit: &mut dyn FnMut(&'t Expr)) {
    for expr in exprs {
        expression(expr, visit);
    }
}

fn expression<'t>(expr: &'t Expr, visit: &mut dyn FnMut(&'t Expr)) {
    visit(expr);
    match &expr.kind {
        ExprKind::Invalid
        | ExprKind::Literal(_)
        | ExprKind::Number(_)
        | ExprKind::Variable(_)
        | ExprKind::Object(_)
        | ExprKind::Constant(_)
        | ExprKind::EmptyArray(..) => {}
        ExprKind::Call(call) => all(&call.arguments, visit),
        ExprKind::Primitive(_, operands)
        | ExprKind::Array(operands)
        | ExprKind::Tuple(operands)
        | ExprKind::Least(operands) => all(operands, visit),
        ExprKind::Check {
            condition: first,
            values: rest,
            ..
        }
        | ExprKind::Assert {
            condition: first,
            message: rest,
        }
        | ExprKind::Section {
            array: first,
            operands: rest,
            ..
        } => all([&**first].into_iter().chain(rest), visit),
        ExprKind::SetSection {
            array,
            operands,
            value,
            ..
        } => all([&**array, value].into_iter().chain(operands), visit),
        ExprKind::Conditional { operands, .. } => all(operands.iter(), visit),
        ExprKind::Let(statements, value) => {
            block(statements, visit);
            expression(value, visit);
        }
        ExprKind::Cast(value, ..)
        | ExprKind::Wrap(value, _)
        | ExprKind::Field(value, _)
        | ExprKind::Arrange(value, _)
        | ExprKind::Extent(value, _) => expression(value, visit),
        ExprKind::SetField { record, value, .. } => all([&**record, value], visit),
        ExprKind::Construct(_, fields) => all(fields.iter().flatten(), visit),
        ExprKind::With(with) => with_loop(with, visit),
    }
}

fn with_loop<'t>(with: &'t WithLoop, visit: &mut dyn FnMut(&'t Expr)) {
    for partition in &with.partitions {
        all(
            [
                &partition.lower,
                &partition.upper,
                &partition.step,
                &partition.width,
            ]
            .into_iter()
            .flatten(),
            visit,
        );
        block(&partition.statements, visit);
        all(&partition.values, visit);
    }
    for operation in &with.operations {
        match operation {
            Operation::Genarray { shape, default, .. } => {
                all([shape].into_iter().chain(default), visit)
            }
            Operation::Modarray(value) | Operation::Propagate(value, _) => expression(value, visit),
            Operation::Fold(fold) => {
                all(
                    [&fold.start, &fold.combine.call]
                        .into_iter()
                        .chain(&fold.stop),
                    visit,
                );
                all(fold.merge.iter().map(|merge| &merge.call), visit);
            }
        }
    }
}
