//! Simple statements, which the grammar reads as expressions until it meets `=` or the end.

use super::{Builder, Built, refuse};
use crate::ast::{Access, AccessKind, Expr, ExprKind, Ident, Name, Place, Stmt, StmtKind};
use crate::lexer::Token;

/// What stands between the commas of `a, b = f()` or `i = 0, j++`.
pub enum Clause {
    Bare(Expr),
    Postfix(Expr, Ident),
    Assign(Expr, Expr),
    Compound(Expr, Ident, Expr),
}

pub enum LoopHead {
    While(Expr),
    For(Vec<Stmt>, Expr, Vec<Stmt>),
}

impl LoopHead {
    pub fn around(self, body: Vec<Stmt>) -> StmtKind {
        match self {
            LoopHead::While(condition) => StmtKind::While { condition, body },
            LoopHead::For(start, condition, step) => StmtKind::For {
                start,
                condition,
                step,
                body,
            },
        }
    }
}

impl Builder<'_> {
    pub fn statement(&mut self, start: u32, kind: StmtKind, end: u32) -> Built<Stmt> {
        self.nest(start, 1)?;
        Ok(Stmt {
            kind,
            span: self.span(start, end),
        })
    }

    pub fn compound(&self, target: Expr, token: Token, value: Expr) -> Clause {
        let mut operator = self.ident(token);
        operator.text.pop();
        Clause::Compound(target, operator, value)
    }

    pub fn simple_statement(&mut self, start: u32, clauses: Vec<Clause>, end: u32) -> Built<Stmt> {
        if let [
            Clause::Bare(Expr {
                kind:
                    ExprKind::Variable(Name {
                        module: None,
                        ident,
                    }),
                ..
            }),
        ] = &clauses[..]
        {
            match ident.text.as_str() {
                "break" => return self.statement(start, StmtKind::Break, end),
                "continue" => return self.statement(start, StmtKind::Continue, end),
                _ => {}
            }
        }
        let mut statements = statements(clauses)?;
        if let Some(second) = statements.get(1) {
            return refuse(
                "statements are separated by `;`",
                second.span,
                "this one follows a `,`",
            );
        }
        self.statement(start, statements.remove(0).kind, end)
    }
}

pub fn for_head(start: Vec<Clause>, condition: Expr, step: Vec<Clause>) -> Built<LoopHead> {
    Ok(LoopHead::For(
        statements(start)?,
        condition,
        statements(step)?,
    ))
}

fn statements(clauses: Vec<Clause>) -> Built<Vec<Stmt>> {
    let mut statements = Vec::with_capacity(1);
    let mut targets = Vec::new();
    for clause in clauses {
        statements.push(match clause {
            Clause::Bare(target)
                if matches!(
                    target.kind,
                    ExprKind::Variable(_)
                        | ExprKind::Select { .. }
                        | ExprKind::Section { .. }
                        | ExprKind::Field { .. }
                ) =>
            {
                targets.push(target);
                continue;
            }
            Clause::Assign(last, value) => {
                targets.push(last);
                assignment(std::mem::take(&mut targets), value)?
            }
            _ if !targets.is_empty() => break,
            Clause::Bare(expr) => effect(expr)?,
            Clause::Postfix(target, operator) if is_step(&operator) => Stmt {
                span: target.span.to(operator.span),
                kind: StmtKind::Step {
                    target: place(target)?,
                    operator,
                },
            },
            Clause::Postfix(_, operator) => {
                return refuse(
                    format!("expected an expression after `{}`", operator.text),
                    operator.span,
                    "",
                );
            }
            Clause::Compound(target, operator, value) => Stmt {
                span: target.span.to(value.span),
                kind: StmtKind::CompoundAssign {
                    target: place(target)?,
                    operator,
                    value,
                },
            },
        });
    }
    targets.first().map_or(Ok(statements), not_a_statement)
}

fn is_step(operator: &Ident) -> bool {
    matches!(operator.text.as_str(), "++" | "--")
}

fn assignment(targets: Vec<Expr>, value: Expr) -> Built<Stmt> {
    let span = targets[0].span.to(value.span);
    let targets: Vec<Place> = targets.into_iter().map(place).collect::<Built<_>>()?;
    Ok(Stmt {
        kind: StmtKind::Assign { targets, value },
        span,
    })
}

fn effect(expr: Expr) -> Built<Stmt> {
    let span = expr.span;
    let kind = match expr.kind {
        ExprKind::Call {
            function,
            mut arguments,
        } if function.module.is_none() && is_step(&function.ident) && arguments.len() == 1 => {
            StmtKind::Step {
                target: place(arguments.remove(0))?,
                operator: function.ident,
            }
        }
        ExprKind::Call { .. } | ExprKind::With(_) | ExprKind::Comprehension(_) => {
            StmtKind::Expr(expr)
        }
        _ => return not_a_statement(&expr),
    };
    Ok(Stmt { kind, span })
}

fn not_a_statement<T>(expr: &Expr) -> Built<T> {
    refuse(
        "expected an assignment or a call",
        expr.span,
        "this value is not used",
    )
}

fn place(mut target: Expr) -> Built<Place> {
    let span = target.span;
    let mut accesses = Vec::new();
    loop {
        let (inner, kind) = match target.kind {
            ExprKind::Variable(Name {
                module: None,
                ident,
            }) => {
                accesses.reverse();
                return Ok(Place {
                    variable: ident,
                    accesses,
                    span,
                });
            }
            ExprKind::Select { array, index } => (array, AccessKind::Index(*index)),
            ExprKind::Field { value, field } => (value, AccessKind::Field(field)),
            ExprKind::Section { array, subscripts } => (array, AccessKind::Section(subscripts)),
            // Without its `;`, `i++` joins the next statement's target as a concatenation.
            ExprKind::Call {
                function,
                arguments,
            } if is_step(&function.ident) && arguments.len() == 2 => {
                return refuse(
                    format!("expected `;` after `{function}`"),
                    function.span(),
                    "add `;` after this",
                );
            }
            _ => {
                return refuse(
                    "cannot assign to this",
                    target.span,
                    "not a variable, an element or a field",
                );
            }
        };
        accesses.push(Access {
            kind,
            span: target.span,
        });
        target = *inner;
    }
}
